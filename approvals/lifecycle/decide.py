"""A person's decision on one digest, or on a batch of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast
from uuid import UUID

from approvals import passkeys, quorum, registry
from approvals.actors import Actor
from approvals.clock import iso
from approvals.errors import Refusal, outcome_of, unwrap
from approvals.lifecycle import access, cancel, fields, guards, hooks, revise, store, tally, votes
from approvals.lifecycle.case import Case
from approvals.models import Decision, Status
from approvals.models.proposals import UNSENT


@dataclass(frozen=True)
class Ballot:
    """`digest` is the one that was on the screen. `assertion` is the browser's passkey signature, if any."""

    proposal_id: UUID
    digest: str
    assertion: Any = None


@dataclass(frozen=True)
class Decided:
    case: Case
    recorded: bool
    """False when there was nothing to do, such as for a second click."""


def decide(ballot: Ballot, decision: Decision, *, actor: Actor, comment: str = "") -> Decided:
    return unwrap(decide_many([ballot], decision, actor=actor, comment=comment)[0])


def decide_many(
    ballots: Sequence[Ballot], decision: Decision, *, actor: Actor, comment: str = ""
) -> list[Decided | Refusal]:
    """Each ballot binds its own digest and has its own result."""
    if actor.user_id is None:
        raise Refusal("role-not-allowed", "Only a signed-in person decides.")
    comment = fields.text(comment, "comment", required=decision == Decision.REQUEST_CHANGES)
    if len(ballots) > registry.MAX_BATCH:
        raise Refusal("batch-too-large", f"One click decides at most {registry.MAX_BATCH} proposals.")
    results = _record(ballots, decision, actor, comment, checked={})
    # A deciding vote waits for `validate`, which may call the provider and so cannot run under the lock.
    waiting = [(ballot, case) for ballot, case in zip(ballots, results, strict=True) if isinstance(case, Case)]
    checked = _check_again([case for _, case in waiting])
    later = iter(_record([ballot for ballot, _ in waiting], decision, actor, comment, checked) if waiting else ())
    return cast(list[Decided | Refusal], [next(later) if isinstance(each, Case) else each for each in results])


def against_voting(case: Case, decision: Decision, actor: Actor) -> Refusal | None:
    """Why this person cannot give this decision now. The console asks too, to offer only what would work."""
    if refusal := access.against_deciding(case, actor):
        return refusal
    if case.execution:
        return None if decision == Decision.REJECT and cancel.can_still_stop(case) else guards.consumed()
    if case.status not in UNSENT:
        return revise.closed(case)
    if refusal := guards.against_trusting(case):
        return refusal
    if decision != Decision.REJECT and case.status == Status.CHANGES_REQUESTED:
        return Refusal("changes-requested", "Changes were asked for. Votes resume with the next revision.")
    if decision != Decision.APPROVE:
        return None
    if refusal := access.against_approving(case, actor) or guards.against_following(case):
        return refusal
    if case.now < (earliest := case.approvable_from):
        message = f"An approval given now would lapse before the window opens. It can be given from {iso(earliest)}."
        return Refusal("approval-would-expire", message, approvable_from=earliest)
    return None


def has_voted(case: Case, actor: Actor) -> bool:
    return any(vote.user_id == actor.user_id for vote in tally.good(case))


def _record(
    ballots: Sequence[Ballot], decision: Decision, actor: Actor, comment: str, checked: Mapping[UUID, Refusal | None]
) -> list[Decided | Refusal | Case]:
    """A bare case among the results is one whose deciding vote must be checked first."""
    with store.locked({ballot.proposal_id for ballot in ballots}, people=[actor.user_id]) as cases:
        if decision == Decision.APPROVE and cases:
            _check_batch(list(cases.values()))
        return [
            outcome_of(_vote, case, ballot, decision, actor, comment, checked)
            if (case := cases.get(ballot.proposal_id))
            else store.unknown(ballot.proposal_id)
            for ballot in ballots
        ]


def _check_batch(cases: Sequence[Case]) -> None:
    strictest = min(cases, key=lambda case: case.policy.max_batch)
    if len(cases) > (most := strictest.policy.max_batch):
        raise Refusal(
            "batch-too-large", f"One click may approve at most {most} of {strictest.type.name}.", max_batch=most
        )


def _vote(
    case: Case, ballot: Ballot, decision: Decision, actor: Actor, comment: str, checked: Mapping[UUID, Refusal | None]
) -> Decided | Case:
    if refusal := access.against_deciding(case, actor):
        raise refusal
    if ballot.digest != case.revision.digest:
        raise revise.stale(case)
    if _changes_nothing(case, decision, actor):
        return Decided(case, recorded=False)
    if refusal := against_voting(case, decision, actor):
        raise refusal
    roles = access.approving_roles(case, actor)
    if decision == Decision.APPROVE and _needs_checking(case, roles):
        if case.id not in checked:
            return case
        if refusal := checked[case.id]:
            raise refusal
    assertion = passkeys.check(case, ballot.assertion, decision, actor) if case.rules["require_passkey"] else None
    if decision == Decision.REQUEST_CHANGES:
        case.proposal.standing = []
        case.move(Status.CHANGES_REQUESTED)
    elif decision == Decision.REJECT:
        cancel.stop(case, Status.REJECTED)
    votes.cast(case, decision, actor=actor, roles=roles, comment=comment, assertion=assertion)
    return Decided(case, recorded=True)


def _changes_nothing(case: Case, decision: Decision, actor: Actor) -> bool:
    if decision == Decision.APPROVE:
        return case.execution is not None or (case.status in UNSENT and case.intact and has_voted(case, actor))
    if decision == Decision.REJECT:
        return case.status == Status.REJECTED
    return case.status == Status.CHANGES_REQUESTED and case.votes[-1].user_id == actor.user_id


def _needs_checking(case: Case, roles: frozenset[str]) -> bool:
    if case.status != Status.PENDING or not case.defined.adapter.has("validate"):
        return False
    return not quorum.open_seats(case.quorum, [roles, *(tally.present_roles(case, vote) for vote in tally.good(case))])


def _check_again(cases: Sequence[Case]) -> dict[UUID, Refusal | None]:
    def check(case: Case) -> Refusal | None:
        if not case.draft_intact:
            return guards.tampered()
        return outcome_of(hooks.validate, case.defined.adapter, case.action())

    store.fetch_content(cases, payload=False)
    slow = any(hooks.asks_the_provider(case.defined.adapter) for case in cases)
    return dict(zip((case.id for case in cases), hooks.each(check, cases, slow=slow), strict=True))
