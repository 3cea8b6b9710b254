"""A worker's loop: it takes due work from the database until none is left, and sends on many threads.

Each action runs as plain sequential code on a thread of its own type's pool, so a slow provider holds up only its own
type. Those threads hand their database steps to the loop's thread, which runs all that are waiting as one set. So a
worker needs one connection, and its statements per action fall as its load rises.
"""

import logging
import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import Any, TypeVar
from uuid import UUID

from django.db import InterfaceError, OperationalError, connection, connections

from adapters.transactional import Transactional
from approvals import clock, sql
from approvals.lifecycle import advance, store, wake
from approvals.lifecycle.case import Case
from approvals.lifecycle.desk import Desk

logger = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")
_Step = Callable[[Sequence[Any]], Sequence[Any]]

LANE = 64
"""A type with this many actions under way in this process is given no more until some finish."""
_CLAIM = 32
_DATABASE_LANE = 4
_POLL_SECONDS = 0.25
# A task must end some time, or a pool that waits for its tasks could never shut down. Another then takes over.
_SHIFT_SECONDS = 20


class _Process:
    """What the shifts of one process share."""

    def __init__(self) -> None:
        self.leading = threading.Lock()
        self.leader: _Shift | None = None
        self.poked = threading.Event()
        self.stopping = False
        self.busy: dict[UUID, str] = {}
        self.pools: dict[tuple[str, int], ThreadPoolExecutor] = {}

    def pool_for(self, case: Case) -> ThreadPoolExecutor:
        threads, definition = LANE + _CLAIM, case.definition
        if definition and isinstance(definition.adapter, Transactional):
            threads = _DATABASE_LANE  # Each of these needs a connection of its own.
        if definition:
            threads = min(
                threads, definition.concurrency or threads, definition.rate.limit if definition.rate else threads
            )
        if (key := (case.type.name, threads)) not in self.pools:
            self.pools[key] = ThreadPoolExecutor(threads, thread_name_prefix=f"exactsend-{case.type.name}")
        return self.pools[key]


_process = _Process()
os.register_at_fork(after_in_child=_process.__init__)  # type: ignore[misc]


def run() -> None:
    """Work until nothing is due. If this process is already at it, just tell it to look again."""
    _process.poked.set()
    while _process.poked.is_set() and not _process.stopping:
        if not _process.leading.acquire(blocking=False):
            if leader := _process.leader:
                leader.inbox.put(None)
            return
        shift = _process.leader = _Shift()
        try:
            shift.lead()
        finally:
            _process.leading.release()
            handing_over = shift.overtime
            if handing_over:
                wake.workers()
            shift.see_out()
        if handing_over:
            return


def stop() -> None:
    """Take no new work. Sends in flight finish and are recorded."""
    _process.stopping = True


def _lease(full: list[str], busy: list[UUID]) -> list[UUID]:
    """Take the due work whose bounds close first, but for types whose lanes are full and work already under way."""
    among, on_postgresql = sql.among(connection), connection.vendor == "postgresql"
    now = clock.now()
    statement = f"""
        WITH due AS MATERIALIZED (
            SELECT id FROM approvals_proposal
            WHERE due_at <= %s AND leased_until <= %s AND NOT (type_id {among}) AND NOT (id {among})
            ORDER BY closes_at LIMIT {_CLAIM} {"FOR NO KEY UPDATE SKIP LOCKED" if on_postgresql else ""}
        )
        UPDATE approvals_proposal SET leased_until = %s WHERE id IN (SELECT id FROM due) RETURNING id
    """
    rows = sql.run(statement, [now, now, full, busy, now + store.LEASE])
    return [row[0] if on_postgresql else UUID(row[0]) for row in rows]


class _Shift(Desk):
    def __init__(self) -> None:
        self.inbox: SimpleQueue[tuple[_Step, Any, Future[Any]] | UUID | None] = SimpleQueue()
        self._running = 0
        self._ends_at = time.monotonic() + _SHIFT_SECONDS
        self._poll_at = 0.0

    @property
    def overtime(self) -> bool:
        return time.monotonic() > self._ends_at

    def submit(self, step: Callable[[Sequence[T]], Sequence[R]], item: T) -> R:
        answer: Future[R] = Future()
        self.inbox.put((step, item, answer))
        return answer.result()

    def lead(self) -> None:
        while not (_process.stopping or self.overtime):
            if _process.poked.is_set() or time.monotonic() >= self._poll_at:
                _process.poked.clear()
                self._poll_at = time.monotonic() + _POLL_SECONDS
                self._claim()
            if not self._running and not _process.poked.is_set():
                return
            self._serve(wait=not _process.poked.is_set())

    def see_out(self) -> None:
        while self._running:
            self._serve(wait=True)

    def _claim(self) -> None:
        busy = dict(_process.busy)
        full = [name for name, count in Counter(busy.values()).items() if count >= LANE]
        try:
            ids = _lease(full, list(busy))
            cases = sorted(store.load(ids).values(), key=lambda case: case.proposal.closes_at)
            store.fetch_content([case for case in cases if not store.is_bulky(case)])
        except (OperationalError, InterfaceError) as error:
            logger.warning("The database is not answering (%s).", type(error).__name__)
            connection.close()
            return
        if len(ids) == _CLAIM:
            _process.poked.set()
        for case in cases:
            _process.busy[case.id] = case.type.name
            self._running += 1
            _process.pool_for(case).submit(self._work, case)

    def _work(self, case: Case) -> None:
        try:
            if not _process.stopping:
                advance.as_far_as_due(case, self)
        except Exception as error:
            # The message may quote a row, so it stays out of the log. The lease runs out and the work is found again.
            logger.error("Work stopped on %s.", type(error).__name__, extra={"proposal": case.id})
            connections.close_all()
        finally:
            if not (case.definition and isinstance(case.definition.adapter, Transactional)):
                connections.close_all()
            self.inbox.put(case.id)

    def _serve(self, *, wait: bool) -> None:
        waiting: dict[_Step, list[tuple[Any, Future[Any]]]] = defaultdict(list)
        try:
            message = self.inbox.get(wait, _POLL_SECONDS)
            while True:
                if isinstance(message, UUID):
                    self._finished(message)
                elif message:
                    waiting[message[0]].append(message[1:])
                message = self.inbox.get_nowait()
        except Empty:
            for step, requests in waiting.items():
                _run(step, requests)

    def _finished(self, proposal_id: UUID) -> None:
        name = _process.busy.pop(proposal_id)
        self._running -= 1
        if list(_process.busy.values()).count(name) == LANE - 1:
            _process.poked.set()


def _run(step: _Step, requests: Sequence[tuple[Any, Future[Any]]]) -> None:
    try:
        results = step([item for item, _ in requests])
    except Exception as error:
        if isinstance(error, OperationalError | InterfaceError):
            connection.close()
        elif len(requests) > 1:
            # One damaged row must not take the rest of its set down with it.
            for request in requests:
                _run(step, [request])
            return
        for _, answer in requests:
            answer.set_exception(error)
    else:
        for (_, answer), result in zip(requests, results, strict=True):
            answer.set_result(result)
