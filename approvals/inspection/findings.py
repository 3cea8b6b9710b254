"""The warnings that an approver can be given."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from uuid import UUID

SERIOUS = {
    "invisible-characters": True,
    "look-alike-domain": True,
    "html-too-long": True,
    "misleading-name": True,
    "misleading-link": True,
    "html-says-more": True,
    "active-html": True,
    "padding": True,
    "near-duplicate": True,
    "blocks-card": True,
    "bcc": False,
    "remote-content": False,
    "first-time-recipient": False,
}
"""Every code, in the order shown. Those that are not serious are common in honest requests."""


@dataclass(frozen=True)
class Finding:
    code: str
    message: str
    """It quotes the proposer's text, so it must be marked like any other."""
    proposal: UUID | None = None

    @property
    def serious(self) -> bool:
        return SERIOUS[self.code]


def listed(items: Collection[str], most: int = 5) -> str:
    """`a, b and c`. A warning only points at the preview, where nothing is left out."""
    names = [brief(item) for item in islice(items, most)]
    if len(items) > most:
        names.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def brief(text: str, longest: int = 320) -> str:
    """The default length spares every email address and host name."""
    return text if len(text) <= longest else f"{text[:longest]}…"
