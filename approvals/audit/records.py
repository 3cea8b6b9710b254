"""All that is stored about each proposal, in batches of bounded size.

Rows are named tuples with the models' attribute names, since making a model instance costs more than checking it.
"""

import re
from collections import defaultdict, namedtuple
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import starmap
from typing import Any

from django.db.models import Case, Model, Q, QuerySet, When
from django.db.models.functions import Length
from django.db.models.lookups import LessThan

from approvals.lifecycle.content import read
from approvals.models import Approval, Attempt, AuditEvent, Execution, Proposal, Revision
from approvals.models.fields import BytesField

BATCH = 250
EVENT = ("id", "subject", "position", "name", "at", "note", "body")
# Larger content is fetched one value at a time.
_SMALL = 16_384
_UUID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass
class Record:
    proposal: Any
    events: list[Any]
    """Plain tuples of `EVENT`."""
    revisions: list[Any]
    votes: list[Any]
    executions: list[Any]
    attempts: list[Any]


class _Table:
    def __init__(self, model: type[Model], *, large: Collection[str] = (), methods: Collection[str] = ()) -> None:
        names = [field.attname for field in model._meta.concrete_fields]
        borrowed = {"__slots__": (), **{name: getattr(model, name) for name in methods}}
        self._model, self._row = model, type(model.__name__, (namedtuple("Row", names),), borrowed)
        self._order = ["number"] if "number" in names else []
        self._columns = [
            Case(When(LessThan(Length(name), _SMALL), then=name), output_field=BytesField()) if name in large else name
            for name in names
        ]

    def rows(self, where: Q, key: str, limit: int | None = None) -> list[Any]:
        found = self._model._default_manager.filter(where).order_by(key, *self._order).values_list(*self._columns)
        return list(starmap(self._row, found[:limit]))


_proposals = _Table(Proposal)
# In the order of a `Record`'s fields.
_PARTS = (
    _Table(Revision, large=("manifest", "draft", "payload")),
    _Table(Approval, methods=("facts", "signed_bytes")),
    _Table(Execution),
    _Table(Attempt),
)


def everything() -> Iterator[list[Record]]:
    after = Q()
    while proposals := _proposals.rows(after, "id", limit=BATCH):
        theirs, after = Q(proposal__gte=proposals[0].id, proposal__lte=proposals[-1].id), Q(id__gt=proposals[-1].id)
        subjects = [str(row.id) for row in proposals]
        events = events_of(subjects, *EVENT)
        parts = [_by_proposal(table.rows(theirs, "proposal_id")) for table in _PARTS]
        yield [
            Record(row, events[subject], *(part[row.id] for part in parts))
            for row, subject in zip(proposals, subjects, strict=True)
        ]


def events_of(subjects: Collection[str], *columns: str) -> dict[str, list[Any]]:
    """Each subject's events in order. The second column must be the subject."""
    events: dict[str, list[Any]] = defaultdict(list)
    for row in AuditEvent.objects.filter(subject__in=subjects).order_by("subject", "position").values_list(*columns):
        events[row[1]].append(row)
    return events


def content(revision: Any, name: str) -> bytes:
    value = getattr(revision, name)
    return read(revision.proposal_id, revision.number, name) if value is None else value


def orphan() -> str:
    """Names an event whose proposal is gone."""
    subjects: QuerySet[Any, str] = AuditEvent.objects.exclude(subject__contains=":").values_list("subject", flat=True)
    after = ""
    while batch := list(subjects.filter(subject__gt=after).order_by("subject").distinct()[:BATCH]):
        present = Proposal.objects.filter(id__in=[each for each in batch if _UUID.fullmatch(each)])
        if gone := set(batch) - set(map(str, present.values_list("id", flat=True))):
            return f"The events of {min(gone)} belong to no proposal: its row was deleted."
        after = batch[-1]
    return "Some events belong to no proposal."


def _by_proposal(rows: Iterable[Any]) -> dict[Any, list[Any]]:
    grouped: dict[Any, list[Any]] = defaultdict(list)
    for row in rows:
        grouped[row.proposal_id].append(row)
    return grouped
