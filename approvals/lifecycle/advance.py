"""Taking an action as far as it can go now. Workers, direct runs and callers who will not wait all come here."""

import time
from collections.abc import Sequence
from uuid import UUID

from approvals.actors import Actor
from approvals.lifecycle import access, execute, guards, recover, store, verify
from approvals.lifecycle.case import Case
from approvals.lifecycle.desk import INLINE, Desk
from approvals.lifecycle.intent import Held
from approvals.models import Status
from approvals.models.proposals import LANDED

# A caller who waits for the outcome also waits for a slot that is this near. A worker leaves the send in line.
_LONGEST_WAIT = 1000
_MOST_WAITS = 20


def execute_now(proposal_id: UUID, *, actor: Actor) -> Case:
    """Start the first attempt without waiting for a worker. Raises the executor's refusal."""
    case = access.get_to_change(proposal_id, actor)
    if case.execution:
        raise guards.consumed()
    result = execute.attempt(case, actor=actor)
    if isinstance(result, Held):
        raise result.refusal
    return as_far_as_due(result)


def reconcile_now(proposal_id: UUID, *, actor: Actor) -> Case:
    """Recover and verify without waiting for the back-off. It only reads."""
    access.get_to_change(proposal_id, actor)
    with store.locked([proposal_id]) as cases:
        case = cases[proposal_id]
    if case.status == Status.OUTCOME_UNKNOWN:
        case = recover.recover(case)
    return verify.verify(case) if verify.applies(case) else case


def as_far_as_due(case: Case, desk: Desk = INLINE) -> Case:
    content = case.revision
    for _ in range(_MOST_WAITS):
        if not store.is_due(case):
            break
        if case.revision.digest == content.digest:
            case.revision = content  # It has the draft and the payload loaded.
        result = _step(case, desk)
        if not isinstance(result, Held):
            case = result
        elif result.refusal.code == "throttled" and desk is INLINE and _wait_for_slot(result):
            case = store.get(case.id)
        else:
            return result.case
    return case


def _step(case: Case, desk: Desk) -> Case | Held:
    if case.status in LANDED:
        return verify.verify(case, desk=desk) if verify.applies(case) else desk.submit(_put_aside, case.id)
    if case.status == Status.OUTCOME_UNKNOWN and case.definition:
        content, case = case.revision, recover.recover(case, desk=desk)
        if case.status != Status.OUTCOME_UNKNOWN or not store.is_due(case):
            return case
        case.revision = content
    return execute.attempt(case, desk=desk)


def _wait_for_slot(held: Held) -> bool:
    wait = held.refusal.data["retry_at"] - held.case.now
    if wait <= _LONGEST_WAIT:
        time.sleep(wait / 1000)
    return bool(wait <= _LONGEST_WAIT)


def _put_aside(ids: Sequence[UUID]) -> list[Case]:
    """A check has come due that this host's code cannot make. It is kept only while the outcome hangs on it."""
    with store.locked(ids) as cases:
        for case in cases.values():
            if case.status == Status.VERIFYING or case.definition is None:
                case.back_off()
            else:
                case.proposal.due_at = None
    return [cases[proposal_id] for proposal_id in ids]
