"""The one source of time, in epoch milliseconds."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Protocol

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import BigIntegerField, Expression

from approvals import sql

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
_IN_MILLISECONDS = "floor(date_part('epoch', {}) * 1000)::bigint"
_POSTGRESQL_NOW = _IN_MILLISECONDS.format("clock_timestamp()")


class DatabaseTime(Expression):
    """A column for a query that runs anyway, to spare `now` a statement of its own."""

    output_field = BigIntegerField()

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return _POSTGRESQL_NOW if connection.vendor == "postgresql" else "NULL", []


class Asked(NamedTuple):
    """This host's clocks, just before the database was asked."""

    monotonic: float
    wall: float


def ask() -> Asked:
    return Asked(time.monotonic(), time.time())


Sample = tuple[Asked, int | None]


class Clock(Protocol):
    def now(self, sample: Sample | None = None) -> int: ...

    def estimate(self) -> int: ...


class DatabaseClock:
    """PostgreSQL's time, so that hosts agree. A SQLite file has only one host, whose own time serves."""

    def __init__(self) -> None:
        self.now((ask(), None))

    def now(self, sample: Sample | None = None) -> int:
        asked, reading = sample or (ask(), None)
        if sample is None and connections[DEFAULT_DB_ALIAS].vendor == "postgresql":
            [(reading,)] = sql.run(f"SELECT {_POSTGRESQL_NOW}")
        if reading is None:
            reading = time.time_ns() // 1_000_000
        self._anchor = (reading, *asked)
        return reading

    def estimate(self) -> int:
        reading, monotonic, wall = self._anchor
        # The monotonic clock stops while a machine is suspended, and the wall clock can be set back.
        return reading + int(1000 * max(time.monotonic() - monotonic, time.time() - wall))


_clock: Clock = DatabaseClock()


def now(sample: Sample | None = None) -> int:
    """Read the clock. Under a lock, read it after the lock is taken: waiting takes time."""
    return _clock.now(sample)


def now_in_sql() -> tuple[str, list[int]]:
    """`now` as SQL and its parameters, for a statement that waits for no lock and would otherwise have to ask first."""
    if isinstance(_clock, DatabaseClock) and connections[DEFAULT_DB_ALIAS].vendor == "postgresql":
        return _IN_MILLISECONDS.format("statement_timestamp()"), []
    return "CAST(%s AS bigint)", [now()]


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
