"""What a proposal's events say, read in one way for receipts, reports and the check of the database's rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import msgspec

from approvals.audit.verifier import Invalid

SCHEME = "exactsend-event/1"
ERASED = "approval.erased"
DOUBTED = "execution.doubted"


class Event(msgspec.Struct, gc=False):
    scheme: str
    subject: str
    position: int
    previous: str
    name: str
    at: int
    actor: str
    data: dict[str, Any]
    note_sha256: str

    def __str__(self) -> str:
        return f"{self.name}, number {self.position} of {self.subject}"


_decoder = msgspec.json.Decoder(Event)


def text_sha256(text: str) -> str:
    """What an event keeps of text that may later be erased."""
    return sha256(text.encode()).hexdigest() if text else ""


def parse(body: bytes) -> Event:
    try:
        event = _decoder.decode(body)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise Invalid(f"An event's record is malformed: {error}.") from None
    if event.scheme != SCHEME:
        raise Invalid(f"An event has the scheme {event.scheme[:40]!a}, which this version does not know.")
    return event


@dataclass
class Chain:
    """One subject's events, each of which must name the hash of the one before."""

    subject: str
    length: int = 0
    head: str = ""

    def follow(self, body: bytes) -> Event:
        event = parse(body)
        if (event.subject, event.position, event.previous) != (self.subject, self.length + 1, self.head):
            raise Invalid(f"The history of {self.subject} is broken: its event number {self.length + 1} is missing.")
        self.length, self.head = event.position, sha256(body).hexdigest()
        return event


class History:
    """A proposal's events, sorted by what they record. The caller knows whether they are authentic."""

    def __init__(self, subject: str, bodies: Iterable[bytes]) -> None:
        self.chain = Chain(subject)
        self.events = [self.chain.follow(body) for body in bodies]
        if not self.events or self.events[0].name != "approval.requested":
            raise Invalid(f"The history of {subject} is missing.")
        self.request = self.events[0]
        self.revisions = [self.request]
        self.votes: dict[str, Event] = {}
        self.starts: list[Event] = []
        self.results: dict[int, Event] = {}
        """The last word on each attempt."""
        self.execution: Event | None = None
        """The event with which the execution began."""
        self.reference: Event | None = None
        """The event whose note is the provider's reference."""
        self.resolution: Event | None = None
        self.erasure: Event | None = None
        self.verified: bool | None = None
        for event in self.events[1:]:
            self._sort(event)

    @property
    def status(self) -> str:
        return str(self.events[-1].data["status"])

    @property
    def spent(self) -> list[Event]:
        """The votes on which the first attempt began."""
        return [self.votes[vote] for vote in self.starts[0].data["votes"]] if self.starts else []

    @property
    def direct(self) -> bool:
        return bool(self.starts and self.starts[0].data["direct"])

    def is_erased(self, event: Event) -> bool:
        return self.erasure is not None and event.position < self.erasure.position

    def _sort(self, event: Event) -> None:
        name, data = event.name, event.data
        if "vote" in data:
            self.votes[data["vote"]] = event
        elif name == "execution.started":
            self.starts.append(event)
            self.execution = self.execution or event
        elif "outcome" in data and "attempt" in data:  # A late look-up has an outcome, but belongs to no attempt.
            self.results[data["attempt"]] = event
            if data["outcome"] == "accepted" and data["status"] in ("dispatching", "outcome_unknown"):
                self.reference = event
        elif name == "approval.executed":
            self.verified = data["verified"]
        elif name in ("execution.verified", "execution.verification_failed"):
            self.verified = name == "execution.verified"
        elif name == "approval.revised":
            self.revisions.append(event)
        elif name == "execution.recovered":
            self.reference = event
        elif name == "execution.resolved":
            self.resolution = event
        elif name == DOUBTED:
            self.execution = self.execution or event
        elif name == ERASED:
            self.erasure = event
