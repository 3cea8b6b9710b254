"""Checking that the provider's own state agrees. A no is evidence: it undoes nothing and retries nothing."""

from collections.abc import Sequence

from adapters.base import Verdict
from approvals.clock import ms
from approvals.lifecycle import hooks, look, outcomes, store
from approvals.lifecycle.case import Case
from approvals.lifecycle.desk import INLINE, Desk
from approvals.lifecycle.look import Look
from approvals.models import Status
from approvals.models.proposals import LANDED

# A watched action is checked again after as long as it has stood so far, within these limits.
_SOONEST_RECHECK, _LATEST_RECHECK = 10_000, 6 * 3_600_000


def applies(case: Case) -> bool:
    has_verifier = case.definition is not None and case.definition.adapter.has("verify")
    return has_verifier and case.status in LANDED and not case.proposal.erased_at


def verify(case: Case, *, replayed: bool = False, desk: Desk = INLINE) -> Case:
    adapter = case.defined.adapter
    return desk.submit(_record, look.take(case, lambda send: adapter.verify(send, replayed=replayed), desk))


def _record(looks: Sequence[Look[Verdict]]) -> list[Case]:
    with store.locked([each.case.id for each in looks]) as cases:
        for each in looks:
            case = cases[each.case.id]
            if (
                case.status in LANDED
                and not case.foreign
                and not case.proposal.erased_at
                and look.is_newest(each, case)
            ):
                _apply(case, each)
                _plan_next(case)
    return [cases[each.case.id] for each in looks]


def _apply(case: Case, seen: Look[Verdict]) -> None:
    execution, verdict = outcomes.spent(case), seen.answer
    if not isinstance(verdict, Verdict):
        if execution.verified is None and seen.reason:
            execution.reason = seen.reason
        if case.status == Status.VERIFYING and execution.finding != "cannot_tell":
            case.record("execution.cannot_tell", note=seen.reason)
        execution.finding = "cannot_tell"
        return
    verified, was = bool(verdict.verified), execution.verified
    execution.verified, execution.finding, execution.looked_at = verified, "verdict", seen.case.now
    execution.reason = hooks.scrub(verdict.reason or "", case.defined.adapter, seen.secrets)
    if verified and not (was and case.status == Status.EXECUTED):
        case.record("execution.verified", note=execution.reason)
        outcomes.succeed(case)
    elif not verified and case.status != Status.VERIFICATION_FAILED:
        case.move(Status.VERIFICATION_FAILED)
        case.record("execution.verification_failed", note=execution.reason)


def _plan_next(case: Case) -> None:
    execution, watch_for = outcomes.spent(case), case.defined.adapter.watch_for
    age = case.now - (execution.accepted_at or execution.started_at)
    if case.status == Status.VERIFYING:
        case.back_off()
    elif watch_for is not None and age < ms(watch_for):
        case.proposal.due_at = case.now + min(max(age, _SOONEST_RECHECK), _LATEST_RECHECK, ms(watch_for) - age)
    else:
        case.proposal.due_at = None
