"""Celery's way in. The database holds the queue, so a message only says "look now"."""

import threading
import time
from functools import cache
from typing import Any

from celery import current_app, shared_task
from celery.signals import worker_process_shutdown, worker_shutdown, worker_shutting_down

import approvals.audit.tasks
import approvals.callbacks.tasks
import approvals.notifications.tasks  # noqa: F401  Celery discovers only this module.
from approvals.conf import PERIODS
from approvals.lifecycle import govern, sweep
from approvals.lifecycle.dispatch import dispatcher

_mirror_once = cache(govern.mirror)
_next_tick: dict[str, float] = {}
_running = {name: threading.Lock() for name in PERIODS}


@shared_task(name="approvals.dispatch", ignore_result=True)
def dispatch_due(watch_seconds: float = 0) -> None:
    dispatcher.wake(watch_seconds)


@shared_task(name="approvals.sweep", ignore_result=True)
def sweep_overdue() -> None:
    _mirror_once()
    sweep.sweep()


@shared_task(name="approvals.tick", ignore_result=True)
def tick(name: str) -> None:
    """Run a chore. One that is stuck holds only one thread, and ticks that piled up in the broker count as one."""
    now = time.monotonic()
    if now >= _next_tick.get(name, now) and _running[name].acquire(blocking=False):
        try:
            _next_tick[name] = now + PERIODS[name] / 2
            current_app.tasks[name]()
        finally:
            _running[name].release()


@worker_shutting_down.connect
def _take_no_new_work(**_: Any) -> None:
    dispatcher.stop()


@worker_shutdown.connect
@worker_process_shutdown.connect  # The only one of the three that a prefork child hears.
def _finish_sends_in_flight(**_: Any) -> None:
    dispatcher.finish()
