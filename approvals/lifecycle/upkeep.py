"""What the clock and the world do to a proposal. It is applied under every lock, so nothing waits on the sweep."""

from approvals.clock import iso
from approvals.errors import Refusal
from approvals.lifecycle import guards, outcomes, tally
from approvals.lifecycle.case import Case
from approvals.models import Attention, Status
from approvals.models.proposals import CLOSED, UNDECIDED, UNSENT

LONGEST_UNVERIFIED = 15 * 60_000
_LOOK_AGAIN = 60_000


def catch_up(case: Case) -> None:
    if case.foreign:
        return
    if case.execution and case.execution.open_until is not None:
        if case.now > case.execution.open_until:
            outcomes.abandon(case)
    elif case.status in UNSENT:
        _catch_up_unsent(case)
    elif case.status == Status.DISPATCHING:
        _catch_up_between_attempts(case)
    elif (due := _escalates_at(case)) is not None and case.now >= due:
        case.proposal.attention = Attention.UNVERIFIED.value
        case.record("execution.unverified")


def _catch_up_unsent(case: Case) -> None:
    if not case.intact:
        outcomes.fail(case, guards.tampered())
        return
    if case.now <= case.not_after:
        _drop_spoilt_votes(case)
    if case.now > case.not_after:
        _expire(case, f"The window closed at {iso(case.not_after)}.")
    elif case.status in UNDECIDED and case.now > _undecided_until(case):
        _expire(case, f"It was still undecided at {iso(_undecided_until(case))}.")
    elif case.proposer_revoked:
        outcomes.end(case, Status.CANCELED, guards.proposer_revoked())
    elif refusal := guards.against_following(case):
        outcomes.fail(case, refusal)


def _drop_spoilt_votes(case: Case) -> None:
    row = case.proposal
    kept = [str(vote.id) for vote in tally.good(case)] if row.standing else []
    if dropped := [vote_id for vote_id in row.standing if vote_id not in kept]:
        votes = [vote for vote in case.votes if str(vote.id) in dropped]
        on_time = any(case.now <= tally.expires_at(case, vote) for vote in votes)
        code, why = ("approver-revoked", "lost its authority") if on_time else ("approval-expired", "ran out of time")
        row.standing = kept
        if not tally.has_quorum(case):
            case.move(Status.PENDING)
        names = ", ".join(vote.approver for vote in votes)
        case.record("approval.lapsed", votes=dropped, code=code, note=f"The approval by {names} {why}.")


def _undecided_until(case: Case) -> int:
    life = case.rules["expire_after"]
    return case.not_after if life is None else min(case.not_after, int(case.proposal.created_at + life))


def _expire(case: Case, why: str) -> None:
    was_approved = case.status == Status.APPROVED
    case.move(Status.EXPIRED)
    case.proposal.detail = why
    if was_approved:
        case.proposal.attention = Attention.MISSED.value  # Its approvers believe that it went out.
    case.record("approval.expired", note=why)


def _catch_up_between_attempts(case: Case) -> None:
    """Every attempt so far is proved unsent. It ends here if no further one can ever start."""
    if (refusal := guards.against_sending(case)) and guards.is_for_good(refusal):
        if refusal.code == "proposer-revoked":
            outcomes.end(case, Status.CANCELED, refusal)
        else:
            outcomes.fail(case, Refusal(refusal.code, f"{refusal.message} {case.proposal.detail}".strip()))


def _escalates_at(case: Case) -> int | None:
    if case.status != Status.VERIFYING or case.proposal.attention or not case.execution:
        return None
    return (case.execution.accepted_at or 0) + LONGEST_UNVERIFIED


def schedule(case: Case) -> None:
    """Work out when a worker, and when the sweep, must next look at the proposal."""
    row, execution = case.proposal, case.execution
    if case.foreign:
        row.check_at = case.now + _LOOK_AGAIN
        return
    if case.status in CLOSED or case.status in UNDECIDED:
        row.due_at = None
    if case.status in UNSENT:
        votes = tally.good(case)
        row.closes_at = tally.closes_at(case, votes) or _undecided_until(case)
        row.check_at = min([row.closes_at, *(tally.expires_at(case, vote) for vote in votes)]) + 1
        row.wanted_roles = "".join(f"\n{role}\n" for role in tally.wanted_roles(case) or ())
        if case.status == Status.APPROVED and row.due_at is None:
            row.due_at = max(case.now, case.not_before)
    elif execution and execution.open_until is not None:
        row.check_at = execution.open_until + 1
    elif case.status == Status.DISPATCHING:
        row.check_at = (tally.closes_at(case) or case.now) + 1
    else:
        row.check_at = _escalates_at(case)
