"""Whether a send may start. The answer follows from the votes and the clock, never from the sweep having run."""

from approvals.clock import iso, ms
from approvals.errors import Refusal
from approvals.lifecycle import tally
from approvals.lifecycle.case import Case
from approvals.models import Status
from approvals.models.proposals import SENDING


def tampered() -> Refusal:
    return Refusal("integrity-failed", "What is stored is not what was proposed and approved, so it is not sent.")


def consumed() -> Refusal:
    return Refusal("already-consumed", "The approval has been spent: the send has already begun.")


def against_trusting(case: Case) -> Refusal | None:
    if case.foreign:
        return Refusal("keys-differ", "This proposal was sealed under a key that is not in this host's EXACTSEND_HOME.")
    return None if case.intact else tampered()


def against_attempting(case: Case) -> Refusal | None:
    return against_repeating(case) if case.execution else against_starting(case)


def against_starting(case: Case) -> Refusal | None:
    """Why the first attempt may not start now."""
    row = case.proposal
    if case.execution:
        return consumed()
    if case.status in (Status.FAILED, Status.CANCELED) and row.code:
        return Refusal(row.code, row.detail)
    if case.status in (Status.REJECTED, Status.CANCELED, Status.CHANGES_REQUESTED) or row.erased_at:
        return _not_approved(case)
    return against_sending(case) or (None if case.status == Status.APPROVED else _not_approved(case))


def against_repeating(case: Case) -> Refusal | None:
    """Why a further attempt may not start now. Every repeat is a send."""
    execution, due_at = case.execution, case.proposal.due_at
    if execution is None or case.status not in SENDING or not repeatable(case):
        return consumed()
    if execution.open_until is not None or due_at is None or case.now < due_at:
        return consumed()
    return against_sending(case)


def against_sending(case: Case) -> Refusal | None:
    if refusal := against_trusting(case) or _against_the_votes(case):
        return refusal
    if case.proposer_revoked:
        return proposer_revoked()
    if refusal := against_following(case):
        return refusal
    if case.type.paused:
        return Refusal("paused", f"An administrator has paused {case.type.name}.")
    return None


def against_following(case: Case) -> Refusal | None:
    if not case.original_in_doubt:
        return None
    return Refusal("original-in-doubt", "The proposal that this one follows may have happened after all.")


def proposer_revoked() -> Refusal:
    return Refusal("proposer-revoked", "The proposer's token was revoked, or their account deactivated.")


def _against_the_votes(case: Case) -> Refusal | None:
    # Votes that count are also fresh and cast, so the first two questions arise only when those fall short.
    short = not tally.has_quorum(case)
    if short and tally.open_seats(case, tally.cast(case), as_cast=True):
        return _not_approved(case)
    if short and tally.open_seats(case, tally.fresh(case), as_cast=True):
        return Refusal("approval-expired", "The approval has lapsed, so nothing is sent on it.", now=case.now)
    if not case.not_before <= case.now <= case.not_after:
        bound = f"opens at {iso(case.not_before)}" if case.now < case.not_before else f"closed at {iso(case.not_after)}"
        window = case.revision.terms["window"]
        return Refusal("outside-window", f"The approved window {bound}.", now=case.now, **window)
    if short:
        return Refusal("approver-revoked", "An approver was deactivated, or no longer holds an approving role.")
    return None


def _not_approved(case: Case) -> Refusal:
    state = case.proposal.get_status_display().lower()
    return Refusal("not-approved", f"Revision {case.revision.number} is not approved. Its status is: {state}.")


def repeatable(case: Case) -> bool:
    """Whether a further attempt cannot cause a second effect, and has not been forbidden."""
    if case.execution is None or case.execution.stopped:
        return False
    return not case.execution.doubts or case.now <= last_safe_repeat(case)


def may_ever_repeat(case: Case) -> bool:
    return repeatable(case) and not is_for_good(against_sending(case))


def is_for_good(refusal: Refusal | None) -> bool:
    """Whether a refusal from `against_sending` will stand however long we wait, once votes can no longer be added."""
    if refusal is None or refusal.code in ("paused", "keys-differ"):
        return False
    return bool(refusal.data.get("now", 0) >= refusal.data.get("not_before", 0))


def last_safe_repeat(case: Case) -> int:
    """After doubt, a whole attempt must fit in the time for which the provider deduplicates."""
    execution, adapter = case.execution, case.definition and case.definition.adapter
    if not (execution and execution.dedupes_until and adapter and adapter.dedupes_for):
        return -1
    return min(execution.dedupes_until, execution.started_at + ms(adapter.dedupes_for)) - ms(adapter.timeout)
