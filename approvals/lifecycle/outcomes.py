"""What follows from what an attempt proved."""

from dataclasses import dataclass
from typing import Any

from adapters.transactional import Transactional
from approvals import sql
from approvals.actors import SYSTEM, Actor
from approvals.audit.events import text_sha256
from approvals.errors import Refusal
from approvals.lifecycle import guards
from approvals.lifecycle.case import Case
from approvals.models import Attempt, Attention, Execution, Outcome, Status
from approvals.models.proposals import CLOSED, SENDING

_ENDINGS = {
    Status.FAILED: "execution.failed",
    Status.CANCELED: "approval.canceled",
    Status.REJECTED: "approval.rejected",
}


@dataclass(frozen=True)
class Result:
    """The end of one attempt. `detail` is what the provider said, and `retry_after` is in milliseconds."""

    attempt: int
    outcome: Outcome
    detail: str = ""
    provider_ref: str = ""
    result: str = ""
    retry_after: int = 0


def spent(case: Case) -> Execution:
    assert case.execution is not None
    return case.execution


def is_late(case: Case, result: Result) -> bool:
    execution = spent(case)
    return execution.open_until is None or result.attempt != execution.attempt_count


def finish(case: Case, result: Result, *, actor: Actor = SYSTEM) -> None:
    """Apply an attempt's result. One that is late was already counted as doubt when the attempt was abandoned."""
    execution, late = spent(case), is_late(case, result)
    doubtful = result.outcome in (Outcome.UNKNOWN, Outcome.ABANDONED)
    if not late:
        execution.open_until = None
    if doubtful and not late:
        execution.doubts, execution.doubted_at = execution.doubts + 1, case.now
    elif late and not doubtful:
        execution.doubts -= 1
    attempt = _row_of(case, result.attempt)
    attempt.finished_at, attempt.outcome, attempt.detail = case.now, result.outcome.value, result.detail

    def record() -> None:
        name = "execution.late_result" if late else f"execution.{result.outcome}"
        facts = {"attempt": result.attempt, "outcome": result.outcome, "ref_sha256": text_sha256(result.provider_ref)}
        case.record(name, actor=actor, note=result.detail or result.provider_ref, **facts)

    if case.status not in SENDING:
        if _contradicts(case, result):
            case.proposal.attention = Attention.CONTRADICTED.value
        record()
    elif result.outcome == Outcome.ACCEPTED:
        record()
        land(case, result.provider_ref, result.result, actor=actor)
    elif execution.doubts:
        # Once an attempt is in doubt, a later refusal says nothing about it.
        case.move(Status.OUTCOME_UNKNOWN)
        execution.reason = result.detail
        record()
        keep_looking(case, at_least=result.retry_after)
    else:
        record()
        _after_nothing_was_sent(case, result, late=late)


def _row_of(case: Case, number: int) -> Attempt:
    """The attempt as it will be saved. It may have been begun, or abandoned, in this same transaction."""
    for row in (*case.added, *(row for row, _ in case.amended)):
        if isinstance(row, Attempt) and row.number == number:
            return row
    row = sql.new(Attempt, proposal_id=case.id, number=number)
    case.amended.append((row, ("finished_at", "outcome", "detail")))
    return row


def _contradicts(case: Case, result: Result) -> bool:
    execution = spent(case)
    if result.outcome == Outcome.ACCEPTED:
        return case.status in CLOSED
    # A person said that it happened, and now no attempt is left that could have done it.
    return case.status == Status.EXECUTED and not execution.doubts and execution.accepted_at is None


def _after_nothing_was_sent(case: Case, result: Result, *, late: bool) -> None:
    execution = spent(case)
    execution.reason = result.detail
    if execution.open_until is not None:
        case.move(Status.DISPATCHING)
    elif execution.stopped:
        end(case, Status(execution.stopped))
    elif result.outcome == Outcome.REFUSED:
        fail(case, Refusal("provider-refused", result.detail))
    elif late and case.now > guards.last_safe_repeat(case):
        # People were told that it was in doubt, and one of them may be doing it by hand.
        fail(case, Refusal("not-sent", result.detail))
    else:
        case.move(Status.DISPATCHING)
        case.hold(Refusal("not-sent", result.detail), at_least=result.retry_after)


def abandon(case: Case) -> None:
    detail = "The worker never reported back, so the request may or may not have left."
    finish(case, Result(spent(case).attempt_count, Outcome.ABANDONED, detail))


def land(case: Case, provider_ref: str, result: str = "", *, actor: Actor = SYSTEM) -> None:
    """The provider has the action."""
    execution, adapter = spent(case), case.defined.adapter
    execution.accepted_at, execution.provider_ref, execution.result = case.now, provider_ref, result
    execution.reason = execution.finding = ""
    if isinstance(adapter, Transactional):
        # The effect and this record commit together, so the database itself vouches for it.
        execution.verified = None if adapter.has("verify") else True
        row = case.proposal
        case.record(
            adapter.event, actor=actor, note=result, key=execution.key, amount=row.amount, currency=row.currency
        )
    if adapter.has("verify"):
        case.move(Status.VERIFYING)
        case.proposal.due_at = case.now
        case.record("execution.verifying")
    else:
        succeed(case)


def succeed(case: Case, *, actor: Actor = SYSTEM) -> None:
    execution = spent(case)
    case.move(Status.EXECUTED)
    facts: dict[str, Any] = {"verified": execution.verified, "ref_sha256": text_sha256(execution.provider_ref)}
    case.record("approval.executed", actor=actor, digest=execution.digest, key=execution.key, **facts)


def keep_looking(case: Case, *, at_least: int = 0) -> None:
    """Come back to an action in doubt, for as long as a look or a repeat could settle it."""
    if case.proposal.code == "throttled":
        case.unblock()  # A look waits for no turn.
    if case.definition is None or case.definition.adapter.has("recover") or guards.may_ever_repeat(case):
        case.back_off(at_least=at_least)
    else:
        case.proposal.due_at = None


def fail(case: Case, because: Refusal) -> None:
    end(case, Status.FAILED, because)


def end(case: Case, status: Status, because: Refusal | None = None, **data: Any) -> None:
    """End without effect."""
    case.move(status, because)
    if because and case.execution:
        case.execution.reason = because.message
    case.record(_ENDINGS[status], note=case.proposal.detail, code=case.proposal.code or None, **data)
