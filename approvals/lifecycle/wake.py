"""Telling a worker that something is due. A lost message costs time and nothing else, since the sweep sends one too."""

import logging
import os
import threading
import time
from functools import partial

from celery import current_app
from django.db import transaction

logger = logging.getLogger(__name__)

# One message stands for all that happens in this long.
_QUIET_SECONDS = 0.025
_LONGEST_WATCH_SECONDS = 0.4


class Bell:
    """Publishes a task from a thread of its own, so that a broker that is down or silent never holds up a click."""

    def __init__(self, task: str) -> None:
        self._task = task
        self._args: tuple[object, ...] = ()
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._rung = threading.Event()
        self._started = threading.Lock()

    def ring(self, *args: object) -> None:
        self._args = args
        self._rung.set()
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._publish, name="exactsend-wake", daemon=True).start()

    def _publish(self) -> None:
        while self._rung.wait():
            self._rung.clear()
            quiet_until = time.monotonic() + _QUIET_SECONDS
            try:
                current_app.send_task(self._task, self._args, ignore_result=True)
            except Exception as error:
                logger.warning("Could not wake a worker (%s). The sweep will find the work.", type(error).__name__)
                time.sleep(1)
            time.sleep(max(0, quiet_until - time.monotonic()))


class Watch:
    """Asks a worker to keep looking for a while, so that what falls due meanwhile needs no message of its own.

    A message costs about as much as a send. So each watch in which more work fell due is followed by a longer one.
    """

    def __init__(self, bell: Bell) -> None:
        self._bell = bell
        self._seconds, self._until, self._spared = _QUIET_SECONDS, 0.0, False

    def keep(self, *, more_work: bool) -> None:
        now = time.monotonic()
        if now < self._until:
            self._spared |= more_work
            return
        is_busy = self._spared and now < self._until + _QUIET_SECONDS
        self._seconds = min(2 * self._seconds, _LONGEST_WATCH_SECONDS) if is_busy else _QUIET_SECONDS
        self._until, self._spared = now + self._seconds, False
        self._bell.ring(self._seconds)


_watch = Watch(Bell("approvals.dispatch"))


def workers() -> None:
    """Call it in the transaction that makes work due: the message takes about as long to arrive as that to commit."""
    _watch.keep(more_work=True)
    transaction.on_commit(partial(_watch.keep, more_work=False))
