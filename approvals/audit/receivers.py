from typing import Any

from django.apps import apps
from django.contrib.auth.models import Group
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models.signals import post_migrate
from django.dispatch import receiver

from approvals import keys
from approvals.audit.roles import AUDITOR
from approvals.models import AuditEvent


@receiver(post_migrate, sender=apps.get_app_config("approvals"))
def _prepare(using: str, **_: Any) -> None:
    """`serve` migrates first, so the wrong keys stop it before it answers anybody."""
    tables = connections[using].introspection.table_names()
    if using == DEFAULT_DB_ALIAS and {AuditEvent._meta.db_table, Group._meta.db_table} <= set(tables):
        keys.keyring().fit()
        Group.objects.get_or_create(name=AUDITOR)
