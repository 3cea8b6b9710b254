"""The one source of time, in epoch milliseconds."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Protocol

from django.db import DEFAULT_DB_ALIAS, connections

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)


class Clock(Protocol):
    def now(self) -> int: ...

    def estimate(self) -> int: ...


class DatabaseClock:
    """PostgreSQL's time, so that hosts agree. A SQLite file has only one host, whose own time serves."""

    def __init__(self) -> None:
        self._anchor = (_host_time(), time.monotonic(), time.time())

    def now(self) -> int:
        connection = connections[DEFAULT_DB_ALIAS]
        asked = time.monotonic(), time.time()
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT floor(date_part('epoch', clock_timestamp()) * 1000)::bigint")
                reading: int = cursor.fetchone()[0]
        else:
            reading = _host_time()
        self._anchor = (reading, *asked)
        return reading

    def estimate(self) -> int:
        reading, monotonic, wall = self._anchor
        # The monotonic clock stops while a machine is suspended, and the wall clock can be set back.
        return reading + int(1000 * max(time.monotonic() - monotonic, time.time() - wall))


def _host_time() -> int:
    return time.time_ns() // 1_000_000


_clock: Clock = DatabaseClock()


def now() -> int:
    """Read the clock. Under a lock, read it after the lock is taken: waiting takes time."""
    return _clock.now()


def estimate() -> int:
    """The latest reading plus the time since it was asked for. It needs no connection, and errs late."""
    return _clock.estimate()


@contextmanager
def use(clock: Clock) -> Iterator[None]:
    """Inject another clock into this process."""
    global _clock
    before, _clock = _clock, clock
    try:
        yield
    finally:
        _clock = before


def ms(span: timedelta) -> int:
    return span // MILLISECOND


def from_datetime(moment: datetime) -> int:
    return ms(moment - EPOCH)


def to_datetime(moment: int) -> datetime:
    return EPOCH + moment * MILLISECOND


def iso(moment: int) -> str:
    return to_datetime(moment).isoformat(timespec="milliseconds").replace("+00:00", "Z")
