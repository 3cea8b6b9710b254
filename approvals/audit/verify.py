"""Checking the whole log, in two streaming passes: the events in the order written, then proposal by proposal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from django.db.models import QuerySet

from approvals import clock, keys
from approvals.audit import agreement, gaps, log, outside, records, restore, signing, status
from approvals.audit.snapshot import snapshot
from approvals.audit.tree import HEIGHT, WIDTH, Tree
from approvals.audit.verifier import Invalid, merkle
from approvals.audit.verifier.history import Chain, Event, History
from approvals.audit.verifier.notes import Checkpoint
from approvals.models import ActionType, AuditEvent
from approvals.models.log import LogHead, LogRun

_CHUNK = 2000

Progress = Callable[[float], None]
"""Is told, often, what share of the work is done."""


@dataclass
class Findings:
    events: int = 0
    in_log: int = 0
    proposals: int = 0
    checkpoints: int = 0
    restores: list[Event] = field(default_factory=list)


def verify(progress: Progress = lambda share: None, visit: Callable[[History], None] = lambda _: None) -> Findings:
    """Raises `Invalid` with the first damage. `visit` is given the history of each proposal that is sound."""
    keys.keyring().fit()
    restore.wait_for_first_checkpoint()  # It also brings an older one up to date.
    started_at = clock.now()
    try:
        # Read before the database, which is then at least as far on.
        kept, published = outside.archived(), outside.latest()
        with snapshot():
            try:
                findings = _Check(progress).run(visit, kept, published)
            except agreement.MALFORMED as error:
                raise Invalid(f"A stored value is not of its column's type ({type(error).__name__}).") from error
    except Invalid as damage:
        if not restore.detect():  # A halt has a banner of its own, which must end when the halt does.
            status.record_check(started_at, str(damage))
        raise
    status.record_check(started_at)
    return findings


class _Check:
    def __init__(self, progress: Progress) -> None:
        self._progress, self._found = progress, Findings()
        self._head = log.stored_head() or LogHead()
        self._checkpoint = _opened(self._head.checkpoint, "The database's checkpoint") if self._head.mac else None
        self._size = self._checkpoint.size if self._checkpoint else 0
        self._other_subjects: set[str] = set()
        self._chained = 0
        self._tile = lru_cache(maxsize=64)(self._sound_tile)

    def run(self, visit: Callable[[History], None], kept: list[tuple[str, str]], published: str) -> Findings:
        self._check_events()
        just_begun = not published and outside.latest()
        if not just_begun and (fault := restore.mismatch(self._head.checkpoint, restore.reported() or published)):
            raise Invalid(fault)
        for subject in sorted(self._other_subjects):
            self._check_other(subject)
        self._check_types()
        self._check_kept([*kept, (outside.LATEST, published)] if published else kept)
        for batch in records.everything():
            for record in batch:
                visit(history := agreement.check(record))
                self._chained += len(history.events)
            self._found.proposals += len(batch)
            self._progress(1 / 3 + 2 / 3 * self._chained / self._found.events)
        if self._chained != self._found.events:
            raise Invalid(records.orphan())
        return self._found

    def _check_events(self) -> None:
        """Each event has a good MAC and is the leaf that the tree says, and each leaf is an event."""
        found, events = self._found, AuditEvent.objects.values_list("id", "subject", "body", "mac")
        last_id = events.order_by("id").values_list("id", flat=True).last() or 1
        places = self._places()
        due, leaf = next(places, (None, 0))
        for event_id, subject, body, mac in _in_order(events, "id"):
            if due is not None and due < event_id:
                break
            if not keys.is_authentic("event", body, mac):
                raise Invalid(f"{_named(event_id)} has a bad MAC: it was altered or forged.")
            if event_id == due:
                if merkle.leaf_hash(body) != self._tile(0, leaf >> HEIGHT)[leaf % WIDTH]:
                    raise Invalid(f"{_named(event_id)} is not the one that the log holds as entry {leaf}.")
                found.in_log += 1
                due, leaf = next(places, (None, 0))
            elif not gaps.is_waiting(self._head, event_id):
                raise Invalid(f"{_named(event_id)} is not in the log: it was put in afterwards.")
            if ":" in subject:
                self._other_subjects.add(subject)
            found.events += 1
            if not found.events % _CHUNK:
                self._progress(event_id / last_id / 3)
        if due is not None:
            raise Invalid(f"Event {due}, entry {leaf} of the log, has been deleted.")
        if found.in_log != self._size:
            raise Invalid(f"The checkpoint signs {self._size:,} events, but only {found.in_log:,} are left.")
        if self._checkpoint:
            log.tree_of(self._head)

    def _places(self) -> Iterator[tuple[int | None, int]]:
        """The id and the leaf of each event that should be in the log, in order of id."""
        runs = LogRun.objects.values_list("first_event", "first_leaf", "length")
        for first_event, first_leaf, length in _in_order(runs, "first_event"):
            if not 0 <= first_leaf < first_leaf + length <= self._size:
                raise Invalid(f"The log's index was altered: it places event {first_event} outside the checkpoint.")
            yield from enumerate(range(first_leaf, first_leaf + length), first_event)

    def _sound_tile(self, level: int, index: int) -> list[bytes]:
        """A full tile answers to the one above it. Those that are not full make up the root."""
        hashes = Tree(self._size).tile(level, index)
        if len(hashes) == WIDTH and merkle.root(hashes) != self._tile(level + 1, index >> HEIGHT)[index % WIDTH]:
            raise Invalid(f"The log's tree was altered, in tile {index} of level {level} or the one above it.")
        return hashes

    def _check_other(self, subject: str) -> None:
        chain = Chain(subject)
        for row in _in_order(AuditEvent.objects.filter(subject=subject).values_list(*records.EVENT), "id"):
            agreement.check_event(row, event := chain.follow(row[-1]), erased=False)
            if subject == restore.SUBJECT:
                self._found.restores.append(event)
        self._chained += chain.length

    def _check_types(self) -> None:
        for row in ActionType.objects.all():
            last = AuditEvent.objects.filter(subject=f"type:{row.name}").order_by("position").last()
            logged = last.content["data"] if last else {}
            for name in ("definition", "overrides", "paused", "version"):
                if getattr(row, name) != logged.get(name):
                    raise Invalid(f"The action type {row.name} disagrees with its events: `{name}` was altered.")

    def _check_kept(self, kept: list[tuple[str, str]]) -> None:
        """Every checkpoint outside must be of this tree, but for those that an acknowledged restore gave up."""
        origin = self._checkpoint.origin if self._checkpoint else ""
        shared = {event.data["origin"]: event.data["size"] for event in self._found.restores}
        for name, note in kept:
            theirs = _opened(note, f"The checkpoint {name}")
            given_up = shared and theirs.origin != origin and theirs.size > shared.get(theirs.origin, 0)
            if not given_up and (theirs.size > self._size or Tree(self._size).root(theirs.size) != theirs.root):
                raise Invalid(f"The log no longer begins with the {theirs.size:,} events that {name} signs.")
            self._found.checkpoints += not given_up


def _opened(note: str, name: str) -> Checkpoint:
    try:
        return Checkpoint.parse(note, signing.public_keys())
    except Invalid as error:
        raise Invalid(f"{name} is damaged. {error}") from None


def _named(event_id: int) -> str:
    return f"Event {event_id}, {AuditEvent.objects.get(id=event_id)},"


def _in_order(rows: QuerySet[Any, Any], key: str) -> Iterator[Any]:
    """`key` is each row's first column. Unlike a server-side cursor, this also streams behind PgBouncer."""
    chunk = list(rows.order_by(key)[:_CHUNK])
    while chunk:
        yield from chunk
        chunk = list(rows.filter(**{f"{key}__gt": chunk[-1][0]}).order_by(key)[:_CHUNK])
