"""A worker's loop: it takes due work from the database until none is left, and sends on many threads.

Each action runs as plain sequential code on a thread of its own type's pool, so a slow provider holds up only its own
type. Those threads hand their database steps to the loop's thread, which runs all that are waiting as one set. So a
worker needs one connection, and its statements per action fall as its load rises.
"""

import logging
import math
import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from operator import attrgetter
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar, cast
from uuid import UUID

from django.db import close_old_connections, connection, connections

from adapters.transactional import Transactional
from approvals import registry, sql
from approvals.lifecycle import advance, execute, intent, leases, store
from approvals.lifecycle.case import Case
from approvals.lifecycle.desk import Desk

logger = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")
_Step = Callable[[Sequence[Any]], Sequence[Any]]

LANE = 64
"""A type with this many actions under way in this process is given no more until some finish."""
# Committed together. Each is in doubt from then on, so the set is one whose first bytes all leave within milliseconds.
_INTENTS = 32
# Each database action needs a connection of its own.
_DATABASE_LANE = 4
_POLL_SECONDS, _IDLE_SECONDS = 0.25, 60
# Between looks during a watch. A wake-up can overtake its commit, so they start close together. Once work has been
# found, they are far enough apart for more to gather into a set.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.0002, 0.03


class _Request(NamedTuple):
    step: _Step
    item: Any
    # The result or the error. A Future would do, at several times the cost.
    answer: SimpleQueue[tuple[Any, Exception | None]]


class Dispatcher(Desk):
    def __init__(self) -> None:
        self.stopping = False
        self.pools: dict[tuple[str, int], ThreadPoolExecutor] = {}
        self._inbox: SimpleQueue[_Request | UUID | None] = SimpleQueue()
        self._busy: dict[UUID, str] = {}
        self._woken, self._watching_until = False, 0.0
        self._turn_at = math.inf  # When a send that stands in a capped type's line may next have its turn.
        self._thread, self._starting = threading.Thread(), threading.Lock()

    def wake(self, watch_seconds: float = 0) -> None:
        """Have the loop look for due work, now and for this long. Returns at once, so that it holds up no task."""
        self._watching_until = max(self._watching_until, time.monotonic() + watch_seconds)
        self._woken = True
        self._inbox.put(None)
        with self._starting:
            if not self._thread.is_alive():
                self._thread = threading.Thread(target=self._run_until_stopped, name="exactsend-dispatch", daemon=True)
                self._thread.start()

    def run_until_idle(self) -> None:
        """Do all that is due, with this thread as the loop's."""
        self._woken = True
        self._loop()

    def stop(self) -> None:
        """Take no new work. Safe in a signal handler."""
        self.stopping = True
        self._inbox.put(None)

    def finish(self) -> None:
        """Stop, and wait until the sends in flight have ended and been recorded."""
        self.stop()
        if self._thread.is_alive():
            self._thread.join()

    def submit(self, step: Callable[[Sequence[T]], Sequence[R]], item: T) -> R:
        request = _Request(step, item, SimpleQueue())
        self._inbox.put(request)
        result, error = request.answer.get()
        if error:
            raise error
        return cast(R, result)

    def _run_until_stopped(self) -> None:
        while True:
            self._loop()
            if self.stopping:
                connections.close_all()
                return
            close_old_connections()
            self._serve(until=min(time.monotonic() + _IDLE_SECONDS, self._turn_at))

    def _loop(self) -> None:
        watching, look_at, pause = False, 0.0, _SHORTEST_PAUSE
        while self._woken or self._busy or watching or time.monotonic() >= self._turn_at:
            now, found = time.monotonic(), False
            if looking := self._woken or (now >= look_at and bool(self._busy or watching)):
                pause = _SHORTEST_PAUSE if self._woken else min(2 * pause, _LONGEST_PAUSE)
                self._woken = False
                found = self._take(self._lease)
            if looking or now >= self._turn_at:
                self._turn_at = math.inf
                found |= self._take(self._lease_in_turn, in_turn=True)
            if looking:
                pause = _LONGEST_PAUSE if found else pause
                watching = not self.stopping and now < self._watching_until
                look_at = min(now + pause, self._watching_until) if watching else now + _POLL_SECONDS
            self._serve(until=min(look_at, self._turn_at) if (self._busy or watching) and not self._woken else now)

    def _lease(self, full: list[str]) -> list[UUID]:
        ids = leases.take(full, self._busy)
        if len(ids) == leases.CLAIM:
            self._woken = True
        return ids

    def _lease_in_turn(self, full: list[str]) -> list[UUID]:
        ids, again_in = leases.take_in_turn(full, self._busy)
        if again_in is not None:
            self._turn_at = time.monotonic() + max(again_in / 1000, _LONGEST_PAUSE)
        return ids

    def _take(self, lease: Callable[[list[str]], list[UUID]], *, in_turn: bool = False) -> bool:
        """Start on what `lease` gives, and say whether there was any."""
        if self.stopping:
            return False
        full = [name for name, count in Counter(self._busy.values()).items() if count >= LANE]
        try:
            cases = store.load_without_votes(lease(full), content=True).values()
            store.fetch_votes([case for case in cases if execute.calls_out_first(case)])
            for case in sorted(cases, key=attrgetter("proposal.closes_at")):
                self._hand_out(case, self._pool_for(case, in_turn=in_turn))
        except Exception as error:
            # Sends in flight still need this loop, so it outlives whatever went wrong.
            logger.warning("Could not take due work (%s).", type(error).__name__)
            connection.close()
            self._watching_until = 0
            return False
        return bool(cases)

    def _pool_for(self, case: Case, *, in_turn: bool) -> ThreadPoolExecutor:
        limits: list[int | None] = [_DATABASE_LANE if _is_transactional(case) else LANE + leases.CLAIM]
        if (definition := case.definition) and not in_turn:
            # The caps do not count looks at the provider, but one that needs caps should not be flooded with them.
            limits += [definition.concurrency, definition.rate.limit if definition.rate else None]
        if (key := (case.type.name, min(filter(None, limits)))) not in self.pools:
            self.pools[key] = ThreadPoolExecutor(key[1], thread_name_prefix=f"exactsend-{case.type.name}")
        return self.pools[key]

    def _hand_out(self, case: Case, pool: ThreadPoolExecutor) -> None:
        """A pool that cannot start a thread raises, but keeps the job. Whoever first takes the ticket decides."""
        ticket = threading.Lock()
        self._busy[case.id] = case.type.name
        try:
            pool.submit(self._work, case, ticket)
        except RuntimeError:
            if ticket.acquire(blocking=False):
                del self._busy[case.id]
            raise

    def _work(self, case: Case, ticket: "threading.Lock") -> None:
        if not ticket.acquire(blocking=False):
            return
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

    def _serve(self, *, until: float) -> None:
        waiting: dict[_Step, list[_Request]] = defaultdict(list)
        with suppress(Empty):
            message = self._inbox.get(timeout=max(0, until - time.monotonic()))
            while True:
                if isinstance(message, UUID):
                    self._end(message)
                elif message:
                    waiting[message.step].append(message)
                message = self._inbox.get_nowait()
        for step, requests in waiting.items():
            size = _INTENTS if step is intent.begin else len(requests)
            for at in range(0, len(requests), size):
                _run(step, requests[at : at + size])

    def _end(self, proposal_id: UUID) -> None:
        name = self._busy.pop(proposal_id)
        if list(self._busy.values()).count(name) == LANE - 1:
            self._woken = True
        if (definition := registry.find(name)) and definition.is_capped:
            self._turn_at = 0


def _is_transactional(case: Case) -> bool:
    return case.definition is not None and isinstance(case.definition.adapter, Transactional)


def _run(step: _Step, requests: Sequence[_Request]) -> None:
    try:
        results = step([request.item for request in requests])
    except Exception as error:
        if isinstance(error, sql.DISCONNECTS):
            connection.close()
        elif len(requests) > 1:
            # One damaged row must not take the rest of its set down with it.
            for request in requests:
                _run(step, [request])
            return
        for request in requests:
            request.answer.put((None, error))
    else:
        for request, result in zip(requests, results, strict=True):
            request.answer.put((result, None))


dispatcher = Dispatcher()
os.register_at_fork(after_in_child=dispatcher.__init__)  # type: ignore[misc]
