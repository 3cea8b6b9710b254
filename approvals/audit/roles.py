"""The auditor, who reads everything and decides nothing, whatever other roles they hold."""

from typing import Any

AUDITOR = "auditor"


def is_auditor(user: Any) -> bool:
    return bool(user.is_active and user.groups.filter(name=AUDITOR).exists())
