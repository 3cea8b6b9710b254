"""A proposal's events, in words."""

from contextlib import suppress
from dataclasses import dataclass

import msgspec

from approvals.lifecycle.case import Case
from approvals.models import AuditEvent

MOST_SHOWN = 200

_WORDS = {
    "approval.requested": "Proposed",
    "approval.changes_requested": "Changes requested",
    "approval.lapsed": "A vote lapsed",
    "approval.executed": "Executed",
    "execution.started": "Sending began",
    "execution.accepted": "The provider accepted it",
    "execution.refused": "The provider refused it",
    "execution.unknown": "The attempt ended in doubt",
    "execution.abandoned": "No word from the worker",
    "execution.late_result": "A result arrived late",
    "execution.recovered": "Found at the provider",
    "execution.absent": "No trace at the provider",
    "execution.cannot_tell": "The provider could not tell",
    "execution.verifying": "Checking with the provider",
    "execution.verified": "The provider confirmed it",
    "execution.verification_failed": "The provider disagrees",
    "execution.unverified": "Still not confirmed",
    "execution.resolved": "A finding was recorded",
}


@dataclass(frozen=True)
class Entry:
    event: AuditEvent
    words: str
    actor: str


def of(case: Case) -> list[Entry]:
    """The latest events, oldest first. The receipt has them all."""
    latest = AuditEvent.objects.filter(subject=str(case.id)).order_by("-position")[:MOST_SHOWN]
    return [Entry(event, _words(event.name), _actor(event)) for event in reversed(list(latest))]


def _words(name: str) -> str:
    family, _, rest = name.partition(".")
    return _WORDS.get(name) or (rest.replace("_", " ").capitalize() if family in ("approval", "execution") else name)


def _actor(event: AuditEvent) -> str:
    with suppress(KeyError, ValueError, msgspec.DecodeError):
        kind, _, name = str(event.content["actor"]).partition(":")
        return "" if (kind, name) == ("system", "exactsend") else name
    return ""
