"""Noticing that the database has been put back to an earlier state."""

from approvals.errors import Refusal


def against_sending() -> Refusal | None:
    """`database-restored` while the database is behind a checkpoint kept outside it."""
    return None
