"""Who may see and touch a proposal."""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Q, QuerySet

from approvals.actors import Actor
from approvals.audit.roles import AUDITOR
from approvals.errors import Refusal
from approvals.lifecycle import fields, policy, store, tally
from approvals.lifecycle.case import Case
from approvals.models import ActionType, Proposal


def covered_types(roles: Collection[str]) -> list[str]:
    return [row.name for row in ActionType.objects.all() if policy.in_force(row).approver_roles.intersection(roles)]


def proposals_of(actor: Actor) -> QuerySet[Proposal]:
    """The queryset form of `may_see`."""
    if actor.service:
        own = Proposal.objects.filter(service=actor.service)
        return own.filter(type__in=actor.token.types) if actor.token else own
    roles = store.roles_of([actor.user_id]).get(actor.user_id, frozenset())
    if AUDITOR in roles:
        return Proposal.objects.all()
    return Proposal.objects.filter(
        Q(type__in=covered_types(roles)) | Q(user=actor.user_id) | Q(requester=actor.user_id)
    )


def may_see(case: Case, actor: Actor) -> bool:
    """A person's roles must have been loaded with the case."""
    if actor.service:
        return case.proposal.service_id == actor.service.pk and may_use(actor, case.type.name)
    return actor.kind == "system" or _audits(case, actor) or is_own(case, actor) or bool(approving_roles(case, actor))


def _audits(case: Case, actor: Actor) -> bool:
    return AUDITOR in case.roles.get(actor.user_id, ())


def may_use(actor: Actor, type_name: str) -> bool:
    return actor.token is None or type_name in actor.token.types


def check_use(actor: Actor, type_name: str) -> None:
    if not may_use(actor, type_name):
        raise Refusal("type-not-allowed", "This token may not use this action type.", path="type")


def is_own(case: Case, actor: Actor) -> bool:
    return actor.user_id in case.roles and actor.user_id in (case.proposal.user_id, case.proposal.requester_id)


def approving_roles(case: Case, actor: Actor) -> frozenset[str]:
    return case.policy.approver_roles & tally.voting_roles(case, actor.user_id)


def get(proposal_id: UUID, actor: Actor) -> Case:
    """A case to read."""
    return _visible(store.load([proposal_id], people=[actor.user_id]), proposal_id, actor)


def get_to_change(proposal_id: UUID, actor: Actor) -> Case:
    return pick(store.load([proposal_id], people=[actor.user_id]), proposal_id, actor)


def pick(cases: dict[UUID, Case], proposal_id: UUID, actor: Actor) -> Case:
    """A case to change, from among those loaded."""
    if _audits(case := _visible(cases, proposal_id, actor), actor):
        raise Refusal("role-not-allowed", "An auditor reads everything and changes nothing.")
    return case


def _visible(cases: dict[UUID, Case], proposal_id: UUID, actor: Actor) -> Case:
    """Somebody else's proposal is answered like one that does not exist."""
    case = cases.get(proposal_id)
    if case is None or not may_see(case, actor):
        raise store.unknown(proposal_id)
    return case


def against_deciding(case: Case, actor: Actor) -> Refusal | None:
    if approving_roles(case, actor):
        return None
    roles = ", ".join(sorted(case.policy.approver_roles))
    return Refusal("role-not-allowed", f"Only these roles decide on {case.type.name}: {roles}.")


def against_approving(case: Case, actor: Actor) -> Refusal | None:
    named = any(fields.same_name(case.proposal.requested_by, name) for name in (actor.name, actor.email))
    if named or is_own(case, actor):
        return Refusal("self-approval", "This was requested by you or for you, so somebody else must approve it.")
    if tally.wrote_it(case, actor.user_id):
        return Refusal("self-approval", "You wrote a revision of this, so somebody else must approve it.")
    return None
