from functools import lru_cache

from celery import shared_task

from approvals import clock
from approvals.callbacks import delivery
from approvals.callbacks.courier import courier


@shared_task(name="approvals.call_back", ignore_result=True)
def call_back() -> None:
    courier.poke()
    _prune_once_in(hour=clock.estimate() // 3_600_000)


@lru_cache(maxsize=1)
def _prune_once_in(hour: int) -> None:
    delivery.prune()
