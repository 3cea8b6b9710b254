"""The app's settings, their defaults, and the schedule that Celery beat needs."""

from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

DEFAULT_MAX_PENDING = 10_000


def _every(seconds: float, task: str) -> dict[str, Any]:
    # A tick that waited in the broker is worthless, since the next one does the same work.
    return {task: {"task": task, "schedule": seconds, "options": {"expires": 5 * seconds}}}


BEAT_SCHEDULE = {
    **_every(1, "approvals.sweep"),
    **_every(1, "approvals.checkpoint"),
    **_every(1, "approvals.call_back"),
    **_every(2, "approvals.notify"),
    **_every(60, "approvals.housekeep"),
}


def home() -> Path:
    """The private folder that holds the keys."""
    if not (folder := getattr(settings, "EXACTSEND_HOME", None)):
        raise ImproperlyConfigured("Set EXACTSEND_HOME to a private folder in which exactsend can keep its keys.")
    return Path(folder)


def public_url() -> str:
    """Where people reach the console, without a final slash."""
    return str(getattr(settings, "EXACTSEND_URL", "")).rstrip("/")


def actions_file() -> Path | None:
    path = getattr(settings, "EXACTSEND_ACTIONS", None)
    return Path(path) if path else None


def max_pending() -> int:
    return int(getattr(settings, "EXACTSEND_MAX_PENDING", DEFAULT_MAX_PENDING))
