"""Applying a loss of authority at once, so that what was lost stays lost if the authority is given back.

These are signal receivers, so that they also hear of changes made in a host project's own admin.
"""

from collections.abc import Collection
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.signals import m2m_changed, post_save

from approvals import registry
from approvals.audit.roles import AUDITOR
from approvals.lifecycle import store
from approvals.models import Approval, Proposal

User = get_user_model()


def resting_on(user_ids: Collection[Any]) -> QuerySet[Proposal]:
    """The unfinished proposals that these people made or voted on."""
    voted = Exists(Approval.objects.filter(proposal=OuterRef("pk"), user__in=user_ids))
    return Proposal.objects.filter(Q(user__in=user_ids) | voted, check_at__isnull=False)


def _apply_on_commit(user_ids: list[Any]) -> None:
    """No sooner, since the caller may be half-way through a change, or may hold one of these proposals."""

    def catch_up() -> None:
        ids = list(resting_on(user_ids).values_list("id", flat=True))
        for at in range(0, len(ids), registry.MAX_BATCH):
            with store.locked(ids[at : at + registry.MAX_BATCH]):
                pass

    transaction.on_commit(catch_up, robust=True)


def _user_saved(instance: Any, created: bool, raw: bool, update_fields: frozenset[str] | None, **_: Any) -> None:
    if created or raw or (update_fields and update_fields.isdisjoint(("is_active", "is_staff"))):
        return
    roles = [role for each in registry.definitions.values() for role in each.approver_roles]
    if not instance.is_active or (not instance.is_staff and instance.groups.filter(name__in=roles).exists()):
        _apply_on_commit([instance.pk])


def _groups_changed(instance: Any, action: str, reverse: bool, pk_set: set[Any], **_: Any) -> None:
    """Django calls it inside a transaction. With `reverse`, `instance` is the group and `pk_set` its people."""
    if action == "pre_clear" and reverse:
        _apply_on_commit(list(User._base_manager.filter(groups=instance).values_list("pk", flat=True)))
    elif action in ("pre_clear", "pre_remove") or (
        action == "pre_add" and _is_auditor([instance.pk] if reverse else pk_set)
    ):
        _apply_on_commit(list(pk_set) if reverse else [instance.pk])


def _is_auditor(group_ids: Collection[Any]) -> bool:
    """An auditor has no vote."""
    return Group.objects.filter(pk__in=group_ids, name=AUDITOR).exists()


# A user model without Django's groups is reported by a system check.
if membership := getattr(getattr(User, "groups", None), "through", None):
    m2m_changed.connect(_groups_changed, membership)
    for model in apps.get_models():
        if issubclass(model, User):
            post_save.connect(_user_saved, model)
