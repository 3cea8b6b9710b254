"""A type's own caps on concurrency and rate, which hold across all workers."""

from collections.abc import Iterable

from approvals import sql
from approvals.clock import ms
from approvals.errors import Refusal
from approvals.lifecycle.case import Case
from approvals.models import ActionType, Attempt
from approvals.registry import Definition

_WAIT_FOR_A_SLOT = 50


class Throttle:
    """Lives for one transaction. Make it before locking the proposals, so that the clock is read after all waiting."""

    def __init__(self, definitions: Iterable[Definition | None]) -> None:
        self._open: dict[str, int] = {}
        self._starts: dict[str, list[int]] = {}
        capped = {each.name: each for each in definitions if each and (each.concurrency or each.rate)}
        for name, definition in sorted(capped.items()):
            sql.lock_name(f"throttle {name}")
            if definition.concurrency:
                self._open[name] = Attempt.objects.filter(finished_at__isnull=True, proposal__type=name).count()
            if definition.rate:
                self._starts[name] = ActionType.objects.values_list("recent_starts", flat=True).get(name=name)

    def admit(self, case: Case) -> Refusal | None:
        definition, name = case.defined, case.type.name
        rate, starts = definition.rate, self._starts.get(name, [])
        if definition.concurrency and self._open[name] >= definition.concurrency:
            return _until(case.now + _WAIT_FOR_A_SLOT, f"{definition.concurrency} sends of {name} are in flight.")
        if rate and len(starts) >= rate.limit and case.now < (free_at := starts[-rate.limit] + ms(rate.per)):
            return _until(free_at, f"{name} is at its rate of {rate.limit} in {rate.per}.")
        if definition.concurrency:
            self._open[name] += 1
        if rate:
            self._starts[name] = [*starts, case.now][-rate.limit :]
        return None

    def save(self) -> None:
        for name, starts in self._starts.items():
            ActionType.objects.filter(name=name).update(recent_starts=starts)


def _until(moment: int, message: str) -> Refusal:
    return Refusal("throttled", message, retry_at=moment)
