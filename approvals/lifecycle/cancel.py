"""Stopping an action. It wins as long as every attempt is proved unsent; after that it only forbids repeats."""

from uuid import UUID

from approvals.actors import Actor
from approvals.audit import restore
from approvals.errors import Refusal
from approvals.lifecycle import access, fields, guards, revise, store
from approvals.lifecycle.case import Case
from approvals.models import Status
from approvals.models.proposals import CLOSED, SENDING, UNSENT


def cancel(proposal_id: UUID, *, actor: Actor, comment: str = "") -> Case:
    """Raises `already-consumed` when the send got there first."""
    comment = fields.text(comment, "comment")
    caveat = _after_a_restore()
    with store.locked([proposal_id], people=[actor.user_id]) as cases:
        case = access.pick(cases, proposal_id, actor)
        if case.foreign and (refusal := guards.against_trusting(case)):
            raise refusal
        if can_still_stop(case):
            won = stop(case, Status.CANCELED, caveat)
            case.record("approval.canceled" if won else "execution.repeats_forbidden", actor=actor, note=comment)
    if case.status == Status.CANCELED:
        if caveat:
            raise caveat
        return case
    if case.status in CLOSED:
        raise revise.closed(case)
    message = "Too late: the send had already begun. It will not be repeated."
    raise Refusal("already-consumed", message, proposal_status=case.status)


def _after_a_restore() -> Refusal | None:
    if (halt := restore.detect()) is None or halt.code != "database-restored" or restore.awaits_a_worker(halt):
        return None
    return Refusal(
        halt.code, "It will not be sent now. But the database was restored, so it may have been sent before."
    )


def can_still_stop(case: Case) -> bool:
    return case.status in UNSENT or (case.status in SENDING and not (case.execution and case.execution.stopped))


def stop(case: Case, status: Status, caveat: Refusal | None = None) -> bool:
    """End in `status` if nothing can have been sent, and say whether that was so."""
    execution = case.execution
    if execution:
        execution.stopped = status.value
        if execution.doubts or execution.open_until is not None:
            return False
    case.move(status, caveat)
    return True
