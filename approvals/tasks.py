"""Celery's way in. The database holds the queue, so a message only says "look now"."""

from functools import cache
from typing import Any

from celery import shared_task
from celery.signals import worker_shutting_down

import approvals.audit.tasks
import approvals.callbacks.tasks
import approvals.notifications.tasks  # noqa: F401  Celery discovers only this module.
from approvals.lifecycle import dispatch, govern, sweep, wake

_mirror_once = cache(govern.mirror)


@shared_task(name="approvals.dispatch", ignore_result=True)
def dispatch_due() -> None:
    dispatch.run()


@shared_task(name="approvals.sweep", ignore_result=True)
def sweep_overdue() -> None:
    _mirror_once()
    wake.workers()  # First, so that sends never wait for the sweep.
    sweep.sweep()


@worker_shutting_down.connect
def _finish_sends_in_flight(**_: Any) -> None:
    dispatch.stop()
