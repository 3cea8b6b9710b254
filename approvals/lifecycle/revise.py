"""Appending a revision. It starts with no votes, and votes on earlier ones can no longer fire."""

from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from adapters import jsontext
from approvals.actors import Actor
from approvals.clock import ms
from approvals.errors import Refusal
from approvals.lifecycle import access, drafting, fields, guards, store, upkeep, window
from approvals.lifecycle.case import Case
from approvals.models import Status
from approvals.models.proposals import UNSENT

FIELDS = ("target", "draft", "window")
MAX_REVISIONS = 50


@dataclass(frozen=True)
class Revised:
    case: Case
    changed: bool


def revise(proposal_id: UUID, changes: Any, *, actor: Actor, seen_digest: str | None = None) -> Revised:
    """`changes` holds any of `FIELDS`. A person passes the digest of the revision that they were editing."""
    while True:
        seen = access.get_to_change(proposal_id, actor)
        if seen_digest is not None and seen_digest != seen.revision.digest:
            raise stale(seen)
        upkeep.catch_up(seen)  # On this copy only, to refuse before the work of rendering.
        _check_open(seen)
        if (drafted := _redraft(seen, fields.only(changes, FIELDS), actor)) is None:
            return Revised(access.get(proposal_id, actor), changed=False)
        with store.locked([proposal_id], people=[actor.user_id]) as cases:
            case = access.pick(cases, proposal_id, actor)
            _check_open(case)
            if case.revision.number == seen.revision.number:
                _append(case, drafted, actor)
                return Revised(case, changed=True)
        # Another revision landed while this one was rendered, and the number is inside the digest.


def stale(case: Case) -> Refusal:
    message = f"The proposal has changed since you saw it. Look at revision {case.revision.number} and decide again."
    return Refusal("stale-digest", message, path="digest", revision=case.revision.number)


def closed(case: Case) -> Refusal:
    return Refusal("proposal-closed", f"This proposal has ended: {case.proposal.get_status_display().lower()}.")


def against_revising(case: Case) -> Refusal | None:
    if case.execution:
        return guards.consumed()
    return guards.against_trusting(case) if case.status in UNSENT else closed(case)


def _check_open(case: Case) -> None:
    if refusal := against_revising(case):
        raise refusal


def _redraft(case: Case, changes: Any, actor: Actor) -> drafting.Drafted | None:
    definition, terms = case.defined, case.revision.terms
    store.fetch_content([case], payload=False)
    if not case.draft_intact:
        raise guards.tampered()
    before = case.action()
    action = replace(
        before,
        target=fields.text(changes.get("target", before.target), "target", required=True),
        draft=fields.draft(changes["draft"]) if "draft" in changes else before.draft,
        drafted_at=case.now,
    )
    bounds = window.parse(changes.get("window", terms["window"]), now=case.now, widest=ms(definition.max_window))
    if (
        (action.target, bounds) == (before.target, terms["window"])
        and jsontext.dumps(action.draft, sort_keys=True) == jsontext.dumps(before.draft, sort_keys=True)
        # Once the definition has moved on, the same draft rendered anew is the way forward.
        and not drafting.against_the_definition(case, before)
    ):
        return None
    if case.revision.number >= MAX_REVISIONS:
        raise Refusal("too-many-revisions", f"A proposal takes at most {MAX_REVISIONS} revisions. Start a new one.")
    number = case.revision.number + 1
    return drafting.draft_revision(definition, action, bounds, proposal_id=case.id, number=number, author=actor)


def _append(case: Case, drafted: drafting.Drafted, actor: Actor) -> None:
    row, voided = case.proposal, case.proposal.standing
    if actor.user_id is not None:
        row.editors = sorted({*row.editors, str(actor.user_id)})
    if actor.token:
        row.token = actor.token
    case.move(Status.PENDING)
    user = None if actor.user_id is None else str(actor.user_id)
    case.record("approval.revised", actor=actor, user=user, voided=voided, **drafting.adopt(case, drafted))
