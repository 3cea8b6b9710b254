"""The calls. Each one parses, calls the lifecycle and serialises."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.urls import is_valid_path
from rest_framework.request import Request

from adapters import jsontext
from approvals import links, registry
from approvals.api import listing, present, reading, shapes
from approvals.api.base import OpenView, ServiceView, reply
from approvals.audit import receipts
from approvals.errors import Refusal
from approvals.lifecycle import access, advance, cancel, content, fields, propose, revise, store
from approvals.lifecycle.case import Case
from approvals.models import ActionType, AuditEvent, Status

# Seconds between polls: short while a worker is about to act, longer while a person is.
_POLL_AFTER: dict[str, str] = {
    Status.PENDING: "2",
    Status.CHANGES_REQUESTED: "5",
    Status.APPROVED: "1",
    Status.DISPATCHING: "1",
    Status.VERIFYING: "1",
    Status.OUTCOME_UNKNOWN: "2",
}


def proposal_reply(case: Case, status: int = 200, *, known: str = "") -> HttpResponse:
    """The whole proposal, or 304 if its ETag is among those `known`."""
    case = _up_to_date(case)
    shown = present.proposal(case)
    # A hash of the reply itself cannot miss a change. The digest in it stands for the draft.
    headers = {"ETag": f'"{hashlib.blake2b(jsontext.dumps(shown), digest_size=16).hexdigest()}"'}
    if case.status in _POLL_AFTER:
        headers["Retry-After"] = _POLL_AFTER[case.status]
    if headers["ETag"].strip('"') in known or known == "*":
        return HttpResponse(status=304, headers=headers)
    if case.intact:
        store.fetch_content([case], payload=False)
    shown.revision.draft = present.draft(case)
    return reply(shown, status, headers)


def _up_to_date(case: Case) -> Case:
    """Apply a lapse or an expiry that the sweep has yet to. Without the lock it might hide a send just begun."""
    if case.proposal.check_at is None or case.now < case.proposal.check_at:
        return case
    with store.locked([case.id]) as cases:
        return cases[case.id]


class ActionTypes(ServiceView):
    def get(self, request: Request) -> HttpResponse:
        usable = [each for _, each in sorted(registry.definitions.items()) if access.may_use(self.actor, each.name)]
        rows = ActionType.objects.in_bulk([each.name for each in usable])
        shown = [
            present.action_type(each, rows.get(each.name) or ActionType(name=each.name, definition=each.mirror))
            for each in usable
        ]
        return reply(shapes.ActionTypeList(shown))


class Proposals(ServiceView):
    def get(self, request: Request) -> HttpResponse:
        cases, cursor = listing.page(request.query_params, self.actor)
        query = request.query_params.copy()
        query["cursor"] = cursor or ""
        following = request.build_absolute_uri(f"?{query.urlencode()}") if cursor else None
        return reply(shapes.ProposalPage([present.proposal(case) for case in cases], following, cursor))

    def post(self, request: Request) -> HttpResponse:
        key = reading.header_key(request)
        proposed = propose.propose(propose.Submission(reading.json_body(request), key), actor=self.actor)
        response = proposal_reply(proposed.case, 200 if proposed.replayed else 201)
        response["Location"] = links.proposal(proposed.case.id)
        return response


class BulkProposals(ServiceView):
    def post(self, request: Request) -> HttpResponse:
        items = fields.only(reading.json_body(request), ["proposals"]).get("proposals")
        if not isinstance(items, list):
            raise Refusal("invalid-field", "proposals must be a list.", path="proposals")
        if len(items) > registry.MAX_BATCH:
            raise Refusal("too-large", f"One call takes at most {registry.MAX_BATCH} proposals.", path="proposals")
        read = [_submission(item) for item in items]
        outcomes = iter(
            propose.propose_many([each for each in read if not isinstance(each, Refusal)], actor=self.actor)
        )
        results = [each if isinstance(each, Refusal) else next(outcomes) for each in read]
        return reply(shapes.BulkResults([_bulk_result(result) for result in results]))


def _submission(item: Any) -> propose.Submission | Refusal:
    if not isinstance(item, Mapping):
        return Refusal("invalid-field", "Each of the proposals must be an object.")
    try:
        key = reading.key(item.get("key"), path="key")
    except Refusal as refusal:
        return refusal
    return propose.Submission({name: value for name, value in item.items() if name != "key"}, key)


def _bulk_result(result: propose.Proposed | Refusal) -> shapes.BulkResult:
    if isinstance(result, propose.Proposed):
        return shapes.BulkResult(200 if result.replayed else 201, proposal=present.proposal(result.case))
    if result.path == reading.KEY_HEADER:
        result.path = "key"
    return shapes.BulkResult(result.status, problem=present.problem(result))  # type: ignore[arg-type]


class ProposalView(ServiceView):
    """A call about one proposal."""

    id: UUID

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request)
        self.id = reading.proposal_id(kwargs["id"])


class Proposal(ProposalView):
    def get(self, request: Request, **_: str) -> HttpResponse:
        return proposal_reply(access.get(self.id, self.actor), known=request.META.get("HTTP_IF_NONE_MATCH", ""))


class Revisions(ProposalView):
    def post(self, request: Request, **_: str) -> HttpResponse:
        changes = dict(fields.only(reading.json_body(request), [*revise.FIELDS, "digest"]))
        if not isinstance(digest := changes.pop("digest", None), str | None):
            raise Refusal("invalid-field", "digest must be a string.", path="digest")
        revised = revise.revise(self.id, changes, actor=self.actor, seen_digest=digest and digest.strip().lower())
        return proposal_reply(revised.case, 201 if revised.changed else 200)


class Payload(ProposalView):
    def get(self, request: Request, number: str, **_: str) -> HttpResponse:
        is_number = re.fullmatch("[1-9][0-9]{0,8}", number)
        revision = content.checked(access.get(self.id, self.actor), int(number) if is_number else 0)
        # Never the payload's own media type: a browser must not render what a proposer wrote.
        headers = {"Content-Disposition": f'attachment; filename="{self.id}-{number}.bin"'}
        return HttpResponse(revision.payload, "application/octet-stream", headers=headers)


class Cancel(ProposalView):
    def post(self, request: Request, **_: str) -> HttpResponse:
        given = fields.only(reading.json_body(request, optional=True), ["comment"])
        return proposal_reply(cancel.cancel(self.id, actor=self.actor, comment=given.get("comment", "")))


class Execute(ProposalView):
    def post(self, request: Request, **_: str) -> HttpResponse:
        try:
            return proposal_reply(advance.execute_now(self.id, actor=self.actor))
        except Refusal as refusal:
            if refusal.code != "unknown-proposal":
                refusal.status = 409  # Nothing is wrong with the request: the state of the proposal forbids it.
            raise


class Reconcile(ProposalView):
    def post(self, request: Request, **_: str) -> HttpResponse:
        return proposal_reply(advance.reconcile_now(self.id, actor=self.actor))


class Events(ProposalView):
    def get(self, request: Request, **_: str) -> HttpResponse:
        case = _up_to_date(access.get(self.id, self.actor))
        events = AuditEvent.objects.filter(subject=str(case.id)).order_by("position")
        return reply(shapes.EventList([present.event(event) for event in events]))


class Receipt(ProposalView):
    def get(self, request: Request, **_: str) -> HttpResponse:
        access.get(self.id, self.actor)
        headers = {"Content-Disposition": f'attachment; filename="{self.id}.receipt.json"'}
        return HttpResponse(receipts.build(self.id), "application/json", headers=headers)


class Elsewhere(OpenView):
    """Any other address. A redirect to add a slash would turn a POST into a GET in most clients."""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        match = is_valid_path(f"{request.path_info}/")
        if match and getattr(match.func, "cls", None) is not Elsewhere:
            raise Refusal("not-found", f"Add a slash at the end: {fields.printable(request.path)}/")
        raise Refusal("not-found", f"There is no such call. They are listed at {links.reference('calls')}")
