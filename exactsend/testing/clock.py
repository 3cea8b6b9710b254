"""A clock that moves only when a test moves it."""

from datetime import timedelta

from approvals.clock import Sample, ms


class PinnedClock:
    def __init__(self, at: int) -> None:
        self.at = at

    def now(self, sample: Sample | None = None) -> int:
        return self.at

    def estimate(self) -> int:
        return self.at

    def advance(self, span: timedelta | int) -> None:
        """Move on by a timedelta, or by milliseconds."""
        self.at += ms(span) if isinstance(span, timedelta) else span
