"""After doubt: ask the provider before doing anything. Absence alone never resends."""

from collections.abc import Sequence
from dataclasses import replace

from adapters.base import Absent, Accepted
from approvals.audit.events import text_sha256
from approvals.clock import ms
from approvals.errors import Refusal
from approvals.lifecycle import guards, hooks, look, outcomes, store
from approvals.lifecycle.case import Case
from approvals.lifecycle.desk import INLINE, Desk
from approvals.lifecycle.look import Look
from approvals.models import Attention, Outcome, Status
from approvals.models.proposals import CLOSED

_ABSENT = "The provider shows no trace of it so far. The request may still be on its way."
# Every revision has the same key, and only an attempt's record or `verify` tells which of them went.
_WHICH_REVISION = (
    "The provider has an action under this key, but it may be a later revision that the restore has lost. "
    "Compare it with this one, and record what you find."
)


def recover(case: Case, *, desk: Desk = INLINE) -> Case:
    """Look for the effect. The case comes back still due if a repeat may follow."""
    adapter = case.defined.adapter
    if not adapter.has("recover"):
        return case
    return desk.submit(_record, look.take(case, adapter.recover, desk))


def _record(looks: Sequence[Look[Accepted | Absent]]) -> list[Case]:
    with store.locked([each.case.id for each in looks]) as cases:
        for each in looks:
            if (case := cases[each.case.id]).foreign:
                continue
            if case.status == Status.OUTCOME_UNKNOWN:
                _apply(case, each)
            elif case.status in CLOSED and isinstance(each.answer, Accepted):
                case.proposal.attention = Attention.CONTRADICTED.value
                note = "A look-up found it at the provider after all."
                case.record("execution.late_result", note=note, outcome=Outcome.ACCEPTED)
    return [cases[each.case.id] for each in looks]


def _apply(case: Case, seen: Look[Accepted | Absent]) -> None:
    execution = outcomes.spent(case)
    if isinstance(seen.answer, Accepted) and not (execution.attempt_count or case.defined.adapter.has("verify")):
        seen = replace(seen, answer=None, reason=_WHICH_REVISION)
    if isinstance(seen.answer, Accepted):
        provider_ref = hooks.scrub(seen.answer.provider_ref or "", case.defined.adapter, seen.secrets)
        case.record("execution.recovered", note=provider_ref, ref_sha256=text_sha256(provider_ref))
        outcomes.land(case, provider_ref)
        return
    if execution.open_until is not None or not look.is_newest(seen, case):
        return
    absent = isinstance(seen.answer, Absent)
    finding = "absent" if absent else "cannot_tell"
    execution.reason, execution.looked_at = _ABSENT if absent else seen.reason or execution.reason, seen.case.now
    if finding != execution.finding:
        execution.finding = finding
        case.record(f"execution.{finding}", note=execution.reason)
    if absent and _absent_for_good(case, seen.case):
        outcomes.fail(case, Refusal("not-sent", "The provider still shows no trace of it, so it did not happen."))
    elif store.is_due(case) and guards.against_repeating(case):
        outcomes.keep_looking(case)


def _absent_for_good(case: Case, seen: Case) -> bool:
    execution, limit = outcomes.spent(case), case.defined.adapter.absent_after
    return limit is not None and seen.now > (execution.doubted_at or case.now) + ms(limit)
