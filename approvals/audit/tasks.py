import logging
import threading
import time
from functools import lru_cache
from typing import Any

from celery import shared_task
from celery.signals import worker_shutting_down

from approvals.audit import log, status, verify
from approvals.audit.verifier import Invalid
from approvals.errors import Refusal
from approvals.lifecycle import erase

logger = logging.getLogger(__name__)

# The next round is then due, and carries on.
_ERASING_SECONDS = 30
_stopping = threading.Event()


@shared_task(name="approvals.checkpoint", ignore_result=True)
def checkpoint() -> None:
    try:
        log.advance()
    except Invalid as damage:
        status.record_damage(str(damage))
    except Refusal as refusal:
        _say_once(refusal.message, minute=time.monotonic() // 60)


@shared_task(name="approvals.housekeep", ignore_result=True)
def housekeep() -> None:
    """Apply the retention period, and verify the log when that is due."""
    pace, stop_at = _Pace(), time.monotonic() + _ERASING_SECONDS
    try:
        for _ in erase.apply_retention():
            pace.rest()
            if time.monotonic() > stop_at:
                break
        if status.claim_check():
            verify.verify(progress=lambda share: pace.rest())
    except _Stopped:
        status.check_soon()
    except (Invalid, Refusal):
        pass  # The console shows damage, a halt and missing keys alike.


@lru_cache(maxsize=1)
def _say_once(message: str, *, minute: float) -> None:
    logger.error("No checkpoint is published. %s", message)


class _Stopped(Exception):
    """The worker is shutting down."""


class _Pace:
    """Chores share a process with sends, so they rest for as long as they work."""

    def __init__(self) -> None:
        self._rested_at = time.monotonic()

    def rest(self) -> None:
        if _stopping.wait(time.monotonic() - self._rested_at):
            raise _Stopped
        self._rested_at = time.monotonic()


@worker_shutting_down.connect
def _stop_chores(**_: Any) -> None:
    _stopping.set()
