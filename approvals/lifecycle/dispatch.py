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
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar
from uuid import UUID

from django.db import connection, connections

from adapters.transactional import Transactional
from approvals import clock, sql
from approvals.lifecycle import advance, execute, intent, store
from approvals.lifecycle.case import Case
from approvals.lifecycle.desk import Desk

logger = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")
_Step = Callable[[Sequence[Any]], Sequence[Any]]

LANE = 64
"""A type with this many actions under way in this process is given no more until some finish."""
_CLAIM = 64
# Committed together. Each is in doubt from then on, so the set is one whose first bytes all leave within milliseconds.
_INTENTS = 32
# Each database action needs a connection of its own.
_DATABASE_LANE = 4
_POLL_SECONDS = 0.25
# A wake-up can arrive this long before the commit that it announces.
_HEAD_START_SECONDS = 0.001
# A pool that is shutting down delivers no wake-ups and waits for its tasks. So this long after the last one, the loop
# takes no more work.
_TAKING_SECONDS = 20


def run() -> None:
    """Work until nothing is due. If this process is already at it, just tell it to look again."""
    _dispatcher.run()


def stop() -> None:
    """Take no new work. Sends in flight finish and are recorded."""
    _dispatcher.stopping = True


class Dispatcher(Desk):
    def __init__(self) -> None:
        self.stopping = False
        self.pools: dict[tuple[str, int], ThreadPoolExecutor] = {}
        self._inbox: SimpleQueue[tuple[_Step, Any, Future[Any]] | UUID | None] = SimpleQueue()
        self._busy: dict[UUID, str] = {}
        self._looping = threading.Lock()
        self._woken = False
        self._taking_until = self._poll_at = 0.0

    def run(self) -> None:
        self._woken, self._taking_until = True, time.monotonic() + _TAKING_SECONDS
        self._inbox.put(None)
        # Checked again after the release, for a wake-up that came just as the loop was ending.
        while self._woken and self._looping.acquire(blocking=False):
            try:
                self._loop()
            finally:
                self._looping.release()

    def submit(self, step: Callable[[Sequence[T]], Sequence[R]], item: T) -> R:
        answer: Future[R] = Future()
        self._inbox.put((step, item, answer))
        return answer.result()

    def _loop(self) -> None:
        while self._woken or self._busy:
            if self._woken or time.monotonic() >= self._poll_at:
                self._woken, self._poll_at = False, time.monotonic() + _POLL_SECONDS
                if not self.stopping and time.monotonic() < self._taking_until:
                    self._take()
            self._serve(wait=bool(self._busy) and not self._woken)

    def _take(self) -> None:
        full = [name for name, count in Counter(self._busy.values()).items() if count >= LANE]
        try:
            ids = _lease(full, list(self._busy))
            if not ids and not self._busy:
                time.sleep(_HEAD_START_SECONDS)
                ids = _lease(full, [])
            cases = sorted(store.load_without_votes(ids).values(), key=lambda case: case.proposal.closes_at)
            store.fetch_votes([case for case in cases if execute.calls_out_first(case)])
            store.fetch_content([case for case in cases if not store.is_bulky(case)])
        except Exception as error:
            # Sends in flight still need this loop, so it outlives whatever went wrong.
            logger.warning("Could not take due work (%s).", type(error).__name__)
            connection.close()
            return
        if len(ids) == _CLAIM:
            self._woken = True
        for case in cases:
            self._pool_for(case).submit(self._work, case)
            self._busy[case.id] = case.type.name

    def _pool_for(self, case: Case) -> ThreadPoolExecutor:
        limits: list[int | None] = [_DATABASE_LANE if _is_transactional(case) else LANE + _CLAIM]
        if definition := case.definition:
            limits += [definition.concurrency, definition.rate.limit if definition.rate else None]
        if (key := (case.type.name, min(filter(None, limits)))) not in self.pools:
            self.pools[key] = ThreadPoolExecutor(key[1], thread_name_prefix=f"exactsend-{case.type.name}")
        return self.pools[key]

    def _work(self, case: Case) -> None:
        keep_connection = _is_transactional(case)
        try:
            if not self.stopping:
                advance.as_far_as_due(case, self)
        except Exception as error:
            # The message may quote a row, so it stays out of the log. The lease runs out and the work is found again.
            logger.error("Work stopped on %s.", type(error).__name__, extra={"proposal": case.id})
            keep_connection = False
        finally:
            if not keep_connection:
                connections.close_all()
            self._inbox.put(case.id)

    def _serve(self, *, wait: bool) -> None:
        waiting: dict[_Step, list[tuple[Any, Future[Any]]]] = defaultdict(list)
        with suppress(Empty):
            message = self._inbox.get(wait, _POLL_SECONDS)
            while True:
                if isinstance(message, UUID):
                    name = self._busy.pop(message)
                    if list(self._busy.values()).count(name) == LANE - 1:
                        self._woken = True
                elif message:
                    waiting[message[0]].append(message[1:])
                message = self._inbox.get_nowait()
        for step, requests in waiting.items():
            size = _INTENTS if step is intent.begin else len(requests)
            for at in range(0, len(requests), size):
                _run(step, requests[at : at + size])


def _is_transactional(case: Case) -> bool:
    return case.definition is not None and isinstance(case.definition.adapter, Transactional)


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


def _run(step: _Step, requests: Sequence[tuple[Any, Future[Any]]]) -> None:
    try:
        results = step([item for item, _ in requests])
    except Exception as error:
        if isinstance(error, sql.DISCONNECTS):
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


_dispatcher = Dispatcher()
os.register_at_fork(after_in_child=_dispatcher.__init__)  # type: ignore[misc]
