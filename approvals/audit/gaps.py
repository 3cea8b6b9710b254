"""Finding the events that are not yet in the log, with no help from their writers.

Ids are handed out in order but commit in any order. So the sequencer remembers each gap in the ids that it has read,
with the transactions that were writing events at that moment, and looks into it until all of those have ended.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import Any

from django.db import connection
from django.db.models import Q, QuerySet

from approvals.models import AuditEvent
from approvals.models.log import LogHead

Row = tuple[int, bytes, str]
"""An event's id, body and MAC."""

_GAPS_PER_QUERY = 100
# An INSERT takes this lock before it draws an id, and holds it until its rows are visible or gone for good.
_WRITERS = "SELECT virtualtransaction FROM pg_locks WHERE relation = %s::regclass AND mode = 'RowExclusiveLock'"


def take(head: LogHead, most: int) -> list[Row]:
    """Up to `most` events that `head` has not seen, in order of id. `head` is changed to have seen them."""
    still_writing = _writers() if head.gaps else set()
    late: list[Row] = []
    for events in _in_gaps(head.gaps):
        late += _rows(events)[: most - len(late)]
    ids = [row[0] for row in late]
    gaps = [
        [*gap, writers]
        for first, last, writers in head.gaps
        if len(late) == most or still_writing.intersection(writers)
        for gap in _missing(first, last, ids)
    ]
    fresh = list(_rows(AuditEvent.objects.filter(id__gt=head.last_event))[: most - len(late)])
    if fresh:
        if opened := list(_missing(head.last_event + 1, fresh[-1][0], [row[0] for row in fresh])):
            writers = sorted(_writers())
            gaps += [[*gap, writers] for gap in opened]
        head.last_event = fresh[-1][0]
    head.gaps = gaps
    return late + fresh


def waiting(head: LogHead) -> Iterator[QuerySet[AuditEvent]]:
    """Querysets that together hold the events which `head` has not seen."""
    yield from _in_gaps(head.gaps)
    yield AuditEvent.objects.filter(id__gt=head.last_event)


def is_waiting(head: LogHead, event_id: int) -> bool:
    return event_id > head.last_event or any(first <= event_id <= last for first, last, _ in head.gaps)


def _in_gaps(gaps: Sequence[Any]) -> Iterator[QuerySet[AuditEvent]]:
    for at in range(0, len(gaps), _GAPS_PER_QUERY):
        some = gaps[at : at + _GAPS_PER_QUERY]
        # The outer bounds keep the scan short, whichever plan is chosen for the rest.
        between = AuditEvent.objects.filter(id__range=(some[0][0], some[-1][1]))
        yield between.filter(reduce(or_, (Q(id__range=gap[:2]) for gap in some)))


def _rows(events: QuerySet[AuditEvent]) -> QuerySet[AuditEvent, Row]:
    return events.order_by("id").values_list("id", "body", "mac")


def _missing(first: int, last: int, ids: Sequence[int]) -> Iterator[tuple[int, int]]:
    for found in [*ids[bisect_left(ids, first) : bisect_right(ids, last)], last + 1]:
        if found > first:
            yield first, found - 1
        first = found + 1


def _writers() -> set[str]:
    if connection.vendor != "postgresql":
        return set()  # SQLite has one writer, and that is us.
    with connection.cursor() as cursor:
        cursor.execute(_WRITERS, [AuditEvent._meta.db_table])
        return {row[0] for row in cursor.fetchall()}
