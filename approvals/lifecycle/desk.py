"""Where an action's steps reach the database."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Desk:
    """Runs each step at once, on the caller's connection.

    A worker passes a desk that serves many sending threads from one connection, and merges their steps into sets.
    """

    def submit(self, step: Callable[[Sequence[T]], Sequence[R]], item: T) -> R:
        return step([item])[0]

    def call(self, work: Callable[[], R]) -> R:
        return self.submit(_run_each, work)


def _run_each(works: Sequence[Callable[[], R]]) -> list[R]:
    return [work() for work in works]


INLINE = Desk()
