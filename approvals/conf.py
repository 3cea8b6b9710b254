"""The app's settings, their defaults, and the schedule that Celery beat needs."""

from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

DEFAULT_MAX_PENDING = 10_000

# Seconds between runs of each chore. Looking for due sends is not one of them, so that it never waits for any.
PERIODS = {
    "approvals.sweep": 1,
    "approvals.checkpoint": 1,
    "approvals.call_back": 1,
    "approvals.notify": 2,
    "approvals.housekeep": 60,
}
# Celery's own `expires` compares the clocks of two hosts, so a few seconds of drift would discard every tick.
BEAT_SCHEDULE: dict[str, dict[str, Any]] = {
    name: {"task": "approvals.tick", "args": [name], "schedule": seconds, "options": {"expiration": 5 * seconds}}
    for name, seconds in PERIODS.items()
} | {"approvals.dispatch": {"task": "approvals.dispatch", "args": [], "schedule": 1, "options": {"expiration": 5}}}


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
