"""What the review page offers a person. It only spares them a refusal: the lifecycle checks everything again."""

from dataclasses import dataclass

from approvals.actors import Actor
from approvals.audit.roles import AUDITOR
from approvals.errors import Refusal
from approvals.lifecycle import access, cancel, decide, guards, resolve, revise, tally, verify
from approvals.lifecycle.case import Case
from approvals.models import Decision, Status
from approvals.models.proposals import UNSENT


@dataclass(frozen=True)
class Offers:
    voted: bool
    why_not: Refusal | None
    approve: bool
    has_seat: bool
    reject: bool
    request_changes: bool
    edit: bool
    cancel: bool
    check: bool
    findings: tuple[Status, ...]
    dismiss: bool
    start_again: bool


def of(case: Case, actor: Actor, *, trusted: bool) -> Offers:
    """`trusted` is whether the content on the page is what the digest covers."""
    decides = access.against_deciding(case, actor) is None
    voted = _has_voted(case, actor)
    why_not = decide.against_voting(case, Decision.APPROVE, actor)
    may_go_out = case.execution is None or case.status == Status.DISPATCHING or guards.repeatable(case)
    can_recover = case.status == Status.OUTCOME_UNKNOWN and case.definition and case.definition.adapter.has("recover")
    return Offers(
        voted=voted,
        why_not=why_not,
        approve=trusted and not (voted or why_not),
        has_seat=case.status != Status.PENDING or not case.intact or tally.has_seat_for(case, actor.user_id),
        reject=may_go_out and not decide.against_voting(case, Decision.REJECT, actor),
        request_changes=not decide.against_voting(case, Decision.REQUEST_CHANGES, actor),
        edit=trusted and not against_editing(case, actor),
        cancel=may_go_out and _owns(case, actor) and cancel.can_still_stop(case),
        check=decides and bool(can_recover or verify.applies(case)),
        findings=resolve.possible_findings(case) if decides else (),
        dismiss=decides and resolve.can_dismiss(case),
        start_again=decides and not resolve.against_starting_again(case),
    )


def against_approving(case: Case, actor: Actor) -> Refusal | None:
    if _has_voted(case, actor):
        return Refusal("self-approval", "You have already approved it.")
    return decide.against_voting(case, Decision.APPROVE, actor)


def against_editing(case: Case, actor: Actor) -> Refusal | None:
    if not _owns(case, actor) and (refusal := access.against_deciding(case, actor)):
        return refusal
    return revise.against_revising(case)


def _owns(case: Case, actor: Actor) -> bool:
    return access.is_own(case, actor) and AUDITOR not in case.roles[actor.user_id]


def _has_voted(case: Case, actor: Actor) -> bool:
    return case.status in UNSENT and case.intact and decide.has_voted(case, actor)
