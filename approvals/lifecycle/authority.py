"""What a person has lost stays lost, even if their authority is back before anything has looked.

These are signal receivers, so that they also hear of changes made in a host project's own admin.
"""

from collections.abc import Collection
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.signals import m2m_changed, pre_save

from approvals.lifecycle import store
from approvals.models import Approval, Proposal
from approvals.registry import MAX_BATCH

User = get_user_model()


def resting_on(user_ids: Collection[Any]) -> QuerySet[Proposal]:
    """The unfinished proposals that these people made or voted on."""
    voted = Exists(Approval.objects.filter(proposal=OuterRef("pk"), user__in=user_ids))
    return Proposal.objects.filter(Q(user__in=user_ids) | voted, check_at__isnull=False)


def _apply_losses(people: QuerySet[Any]) -> None:
    if user_ids := list(people.values_list("pk", flat=True)):
        ids = list(resting_on(user_ids).order_by("id").values_list("id", flat=True))
        for at in range(0, len(ids), MAX_BATCH):
            with store.locked(ids[at : at + MAX_BATCH]):
                pass


def _before_saving(instance: Any, raw: bool, update_fields: Collection[str] | None, **_: Any) -> None:
    if not (raw or instance._state.adding) and "is_active" in (update_fields or ["is_active"]) and instance.is_active:
        _apply_losses(User._base_manager.filter(pk=instance.pk, is_active=False))


def _before_roles_change(instance: Any, action: str, reverse: bool, pk_set: set[Any] | None, **_: Any) -> None:
    """Taking a role can give authority back too: an auditor has no vote."""
    if action.startswith("pre_"):
        members = Q(groups=instance) if pk_set is None else Q(pk__in=pk_set)
        _apply_losses(User._base_manager.filter(members if reverse else Q(pk=instance.pk), is_staff=True))


# A user model without groups is reported by a system check.
if hasattr(User, "groups"):
    m2m_changed.connect(_before_roles_change, User.groups.through)
    for model in apps.get_models():
        if issubclass(model, User):
            pre_save.connect(_before_saving, model)
