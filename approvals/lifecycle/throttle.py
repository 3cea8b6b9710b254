"""A type's own caps on concurrency and rate, which hold across all workers."""

import sys
from collections.abc import Iterable

from approvals import sql
from approvals.clock import ms
from approvals.errors import Refusal
from approvals.lifecycle.case import Case
from approvals.models import ActionType, Attempt
from approvals.registry import Definition

_WAIT_FOR_A_SLOT = 50


class Usage:
    """How much of its caps a type has in use. Read without the throttle's lock, it is only a forecast."""

    def __init__(self, definition: Definition) -> None:
        self._name, self._concurrency, self._rate = definition.name, definition.concurrency, definition.rate
        open_attempts = Attempt.objects.filter(finished_at__isnull=True, proposal__type=self._name)
        self._row = ActionType.objects.filter(name=self._name)
        self._open = open_attempts.count() if self._concurrency else 0
        self._starts: list[int] = self._row.values_list("recent_starts", flat=True).get() if self._rate else []

    def room(self, now: int) -> int:
        """How many sends may begin now."""
        return max(0, min(self._room_in_flight(), self._room_in_rate(now)))

    def next_slot(self, now: int) -> int:
        """When the rate next gains room, if all that it has is taken now."""
        return min(self._counted(now), default=now) + ms(self._rate.per) if self._rate else sys.maxsize

    def admit(self, now: int) -> Refusal | None:
        if self._room_in_flight() <= 0:
            return _until(now + _WAIT_FOR_A_SLOT, f"{self._concurrency} sends of {self._name} are in flight.")
        if self._rate and self._room_in_rate(now) <= 0:
            return _until(
                self.next_slot(now), f"{self._name} is at its rate of {self._rate.limit} in {self._rate.per}."
            )
        self._open += 1
        self._starts.append(now)
        return None

    def save(self) -> None:
        if self._rate:
            self._row.update(recent_starts=self._starts[-self._rate.limit :])

    def _room_in_flight(self) -> int:
        return self._concurrency - self._open if self._concurrency else sys.maxsize

    def _room_in_rate(self, now: int) -> int:
        return self._rate.limit - len(self._counted(now)) if self._rate else sys.maxsize

    def _counted(self, now: int) -> list[int]:
        assert self._rate is not None
        since = now - ms(self._rate.per)
        return [start for start in self._starts[-self._rate.limit :] if start > since]


class Throttle:
    """Lives for one transaction. Make it before locking the proposals, so that the clock is read after all waiting."""

    def __init__(self, definitions: Iterable[Definition | None]) -> None:
        self._usage: dict[str, Usage] = {}
        for name, definition in sorted({each.name: each for each in definitions if each and each.is_capped}.items()):
            sql.lock_name(f"throttle {name}")
            self._usage[name] = Usage(definition)

    def admit(self, case: Case) -> Refusal | None:
        return self._usage[case.type.name].admit(case.now) if case.defined.is_capped else None

    def save(self) -> None:
        for usage in self._usage.values():
            usage.save()


def _until(moment: int, message: str) -> Refusal:
    return Refusal("throttled", message, retry_at=moment)
