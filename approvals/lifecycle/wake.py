"""Telling a worker that something is due. A lost message costs time and nothing else, since the sweep sends one too."""

import logging
import os
import threading
import time

from celery import current_app

logger = logging.getLogger(__name__)

# Under load one message stands for all the approvals of this long, and the worker takes them as one set.
_QUIET_SECONDS = 0.025


class Bell:
    """Publishes a task from a thread of its own, so that a broker that is down or silent never holds up a click."""

    def __init__(self, task: str) -> None:
        self._task = task
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._rung = threading.Event()
        self._started = threading.Lock()

    def ring(self) -> None:
        self._rung.set()
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._publish, name="exactsend-wake", daemon=True).start()

    def _publish(self) -> None:
        while self._rung.wait():
            self._rung.clear()
            try:
                current_app.send_task(self._task, ignore_result=True)
            except Exception as error:
                logger.warning("Could not wake a worker (%s). The sweep will find the work.", type(error).__name__)
                time.sleep(1)
            time.sleep(_QUIET_SECONDS)


_bell = Bell("approvals.dispatch")


def workers() -> None:
    _bell.ring()
