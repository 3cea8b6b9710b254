"""Noticing that the database has been put back to an earlier state.

A checkpoint is committed in the database before it is published outside, so the database is never honestly behind.
"""

from datetime import timedelta
from typing import Any

from django.db.models import Case, F, QuerySet, When

from approvals import clock
from approvals.audit import outside
from approvals.audit.tree import Tree
from approvals.audit.verifier import Invalid
from approvals.audit.verifier.notes import Checkpoint
from approvals.errors import Refusal
from approvals.models import AuditEvent
from approvals.models.log import LogHead
from approvals.sql import Prepared

SUBJECT = "audit:restores"
DIRECT_RUNS, HELD, RESUMED = "audit:direct-runs", "direct_runs.held", "direct_runs.resumed"
HOLD = timedelta(hours=24)

_WAY_OUT = "Sending is halted until an operator has looked and run `exactsend acknowledge_restore`."


@Prepared
def _checkpoint() -> QuerySet[Any, Any]:
    return LogHead.objects.values_list("checkpoint")


def against_sending() -> Refusal | None:
    """`database-restored` while the database is behind the checkpoint kept outside it.

    Nothing is remembered between calls, because a database can be restored under a running worker.
    """
    # Asked twice: a log that began, or began anew, between our two reads looks wrong the first time.
    for _ in range(2):
        try:
            published = outside.latest()
        except Refusal as unreadable:
            return unreadable
        if not (fault := mismatch("".join(row[0] for row in _checkpoint()), published)):
            return None
    return Refusal("database-restored", f"{fault} {_WAY_OUT}")


def end_of_hold() -> QuerySet[Any, int]:
    """At most one row: the time until which nothing runs directly.

    A restore forgets idempotency keys, so an agent's replay looks like a new request. Only a person can tell.
    """
    newest = AuditEvent.objects.filter(subject=DIRECT_RUNS).order_by("-position")
    return newest.values_list(Case(When(name=HELD, then=F("at") + clock.ms(HOLD))), flat=True)[:1]


def caution() -> str:
    """What approvers should know while direct runs are held, or ""."""
    if (until := end_of_hold().first()) is None or until <= clock.now():
        return ""
    return (
        "The database was restored from a backup, so a new request may repeat one that was already sent. "
        f"Look at the provider before you approve. Until {clock.iso(until)}, nothing runs without a vote."
    )


def mismatch(stored: str, published: str) -> str:
    """Why the log in the database does not continue the published one, or "". Read `published` first."""
    if stored == published:
        return ""
    if not published:
        return (
            "The database has a log, but its checkpoint is missing from the checkpoint storage, so a restore cannot be "
            "ruled out. Hosts that share no disk need EXACTSEND_CHECKPOINT_STORAGE."
        )
    try:
        theirs = Checkpoint.parse(published)
        ours = Checkpoint.parse(stored) if stored else Checkpoint(theirs.origin, 0, b"")
        if ours.origin == theirs.origin and ours.size < theirs.size:
            return (
                f"The database's log has {ours.size:,} events, but {theirs.size:,} were under a checkpoint. "
                "The database was restored or replaced, or events were deleted."
            )
        if ours.origin == theirs.origin and Tree(ours.size).root(theirs.size) == theirs.root:
            return ""
    except Invalid:
        pass
    return "The database's log does not continue the checkpoint kept outside it. It was restored, replaced or altered."
