"""What a person can do about an action that needs attention. None of it sends anything."""

from uuid import UUID

from django.contrib.auth import get_user_model
from django.db import IntegrityError

from approvals import quorum
from approvals.actors import Actor
from approvals.audit.roles import AUDITOR
from approvals.errors import Refusal
from approvals.lifecycle import access, fields, guards, outcomes, propose, recover, store, verify
from approvals.lifecycle.case import Case
from approvals.models import Attention, Proposal, Status
from approvals.models.proposals import RESTARTABLE


def possible_findings(case: Case) -> tuple[Status, ...]:
    """The outcomes that a person may record now."""
    if case.execution is None or case.execution.open_until is not None or case.foreign:
        return ()
    if case.status == Status.VERIFICATION_FAILED:
        return (Status.FAILED,)  # Only the provider's own yes turns its no into success.
    if case.status == Status.OUTCOME_UNKNOWN or case.proposal.attention == Attention.UNVERIFIED:
        return Status.EXECUTED, Status.FAILED
    if case.proposal.attention == Attention.CONTRADICTED:
        return Status.EXECUTED, Status.FAILED
    return ()


def resolve(proposal_id: UUID, found: Status, *, actor: Actor, reason: str) -> Case:
    """Record what a person found at the provider: `executed`, which stays unverified, or `failed`."""
    reason = fields.text(reason, "reason", required=True)
    with store.locked([proposal_id], people=[actor.user_id]) as cases:
        case = _for_approver(cases, proposal_id, actor)
        if found not in possible_findings(case):
            raise Refusal("not-resolvable", f"It cannot be recorded as {found} now. Look at its present state.")
        execution = outcomes.spent(case)
        execution.resolved_by, execution.reason, execution.stopped = actor.name, reason, Status.FAILED.value
        case.move(found)
        case.proposal.attention, case.proposal.due_at = "", None
        case.record("execution.resolved", actor=actor, note=reason)
        if found == Status.EXECUTED:
            outcomes.succeed(case, actor=actor)
            if execution.accepted_at is not None and verify.applies(case) and case.defined.adapter.watch_for:
                case.proposal.due_at = case.now  # The provider can still change its mind.
    return case


def can_dismiss(case: Case) -> bool:
    """What is still open, as a contradiction is, stays in the queue until it is settled."""
    settled = (Attention.FAILED, Attention.VERIFICATION_FAILED, Attention.MISSED)
    return case.proposal.attention in settled and not case.foreign


def dismiss(proposal_id: UUID, *, actor: Actor, reason: str = "") -> Case:
    """Take a settled action off the list of those that need attention. Its status stays."""
    reason = fields.text(reason, "reason")
    with store.locked([proposal_id], people=[actor.user_id]) as cases:
        case = _for_approver(cases, proposal_id, actor)
        if can_dismiss(case):
            case.proposal.attention = ""
            case.record("execution.dismissed", actor=actor, note=reason)
    return case


def against_starting_again(case: Case) -> Refusal | None:
    row = case.proposal
    if case.status not in RESTARTABLE or not case.intact or row.erased_at:
        return Refusal("not-resolvable", "Only a proposal that failed or expired can be started again.")
    if not row.had_no_effect:
        return Refusal("not-resolvable", "The provider has it after all. Look there, and record what you find.")
    return guards.against_following(case)


def others_could_approve(case: Case, actor: Actor) -> bool:
    """Whether the quorum could be made without this person and the authors, were it started again."""
    row, allowed = case.proposal, case.policy.approver_roles
    barred = {str(actor.user_id), str(row.requester_id), *([] if case.rules["editor_may_approve"] else row.authors)}
    holders = get_user_model()._default_manager.filter(groups__name__in=allowed).values_list("pk", flat=True)
    others = store.roles_of({each for each in holders if str(each) not in barred})
    seats = [roles & allowed for roles in others.values() if AUDITOR not in roles]
    return not quorum.open_seats(case.quorum, seats)


def start_again(proposal_id: UUID, window: object, *, actor: Actor) -> Case:
    """Propose the same action anew, in this person's name. It needs its own approval, by somebody else."""
    case = _for_approver(store.load([proposal_id], people=[actor.user_id]), proposal_id, actor)
    if refusal := against_starting_again(case) or against_starting_again(_look_once_more(case)):
        raise refusal
    if not case.draft_intact:
        raise guards.tampered()
    row = case.proposal
    given = {"type": row.type_id, "target": row.target, "draft": case.action().draft, "window": window}
    claims = {"reason": row.reason, "requested_by": row.requested_by, "group": row.group}
    context = {"text": row.context_text, "url": row.context_url}
    try:
        successor = propose.propose(
            propose.Submission({**given, **claims, "context": context}, follows=row), actor=actor
        )
    except IntegrityError:
        return store.get(Proposal.objects.get(follows=row).id)
    dismiss(proposal_id, actor=actor, reason=f"Started again as {successor.case.id}.")
    return successor.case


def _look_once_more(case: Case) -> Case:
    """A request that was never answered may have landed since somebody found nothing."""
    spent = case.execution
    unanswered = spent and spent.doubted_at and spent.accepted_at is None and spent.verified is None
    return recover.recover(case) if unanswered else case


def _for_approver(cases: dict[UUID, Case], proposal_id: UUID, actor: Actor) -> Case:
    case = access.pick(cases, proposal_id, actor)
    if refusal := access.against_deciding(case, actor):
        raise refusal
    return case
