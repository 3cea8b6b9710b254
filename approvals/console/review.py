"""The review page, and the decision that it posts."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.urls import reverse

from approvals import links
from approvals.console import frame, history, listing, offers, showing, standing, stream, viewer
from approvals.errors import Refusal
from approvals.inspection import diffs, previews
from approvals.inspection import review as inspection
from approvals.lifecycle import access, content, decide
from approvals.lifecycle.case import Case
from approvals.models import Attempt, Attention, Decision, Revision, Status

_DECISIONS = {decision.value: decision for decision in Decision}
_MOVING = (Status.APPROVED, Status.DISPATCHING, Status.VERIFYING)
_LOOK_AHEAD = 50
_MOST_ATTEMPTS = 50


def review(request: HttpRequest, proposal_id: UUID) -> HttpResponseBase:
    if request.method != "POST":
        return page(request, proposal_id)
    # Every approval comes this way, so nothing is loaded or rendered beyond the decision itself.
    posted = request.POST
    try:
        ballot = decide.Ballot(proposal_id, posted.get("digest", ""), posted.get("assertion") or None)
        decided = decide.decide(
            ballot, decision(request), actor=frame.actor(request), comment=posted.get("comment", "")
        )
    except Refusal as refusal:
        return page(request, proposal_id, refusal)
    if request.GET.get("then") == "next":
        return _to_next(request, decided)
    return HttpResponseRedirect(request.path)


def decision(request: HttpRequest) -> Decision:
    if chosen := _DECISIONS.get(request.POST.get("decision", "")):
        return chosen
    raise Refusal("invalid-field", "Choose approve, reject or request changes.", path="decision")


def _to_next(request: HttpRequest, done: decide.Decided) -> HttpResponse:
    me = viewer.of(request)
    ahead = showing.cases([each for _, each in listing.waiting(me).places(_LOOK_AHEAD)], me.actor)
    name = done.case.type.name
    notice = f"Your decision on {name} is recorded." if done.recorded else f"That {name} had been decided already."
    if following := next((case for case in ahead if not offers.against_approving(case, me.actor)), None):
        return frame.done(links.review_path(following.id), f"{notice} This is the next request.")
    return frame.done(reverse("admin:approvals_proposal_changelist"), notice)


def page(request: HttpRequest, proposal_id: UUID, refusal: Refusal | None = None) -> HttpResponseBase:
    actor = frame.actor(request)
    try:
        case = showing.case(proposal_id, actor)
    except Refusal as unknown:
        raise refusal or unknown from None
    seen = inspection.of(case)
    trusted = seen.trusted
    offered = offers.of(case, actor, trusted=trusted)
    context = {
        "title": case.type.name,
        "case": case,
        "seen": seen,
        "trusted": trusted,
        "offers": offered,
        # A page with an Approve button never changes under the reader's finger.
        "follows_send": case.status in _MOVING and not (offered.approve or refusal),
        "envelope": previews.envelope_fields(case.envelope) if case.intact else [],
        "timeline": standing.timeline(case, with_my_vote=offered.approve),
        "lapses_at": case.now + case.policy.ttl,
        "votes": standing.votes(case),
        "seats": standing.open_seats(case),
        "history": history.of(case),
        "earlier": range(1, case.revision.number),
        "diff": changes(case.revision) if trusted else None,
        **_outcome(case),
    }
    return stream.page(request, refusal, "approvals/review.html", context)


def progress(request: HttpRequest, proposal_id: UUID) -> HttpResponse:
    """The stored status, for a page that is following a send."""
    return HttpResponse(access.get(proposal_id, frame.actor(request)).status, "text/plain")


def changes(revision: Revision) -> diffs.Diff | None:
    before = content.with_payload(revision.proposal_id, revision.number - 1) if revision.number > 1 else None
    return diffs.between(before, revision) if before else None


def _outcome(case: Case) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if case.execution:
        found["attempts"] = list(Attempt.objects.filter(proposal=case.id).order_by("-number")[:_MOST_ATTEMPTS])[::-1]
        if case.proposal.attention not in ("", Attention.FAILED) and case.definition and case.intact:
            found["where_to_look"] = case.definition.adapter.where_to_look(case.key, case.envelope)
    return found
