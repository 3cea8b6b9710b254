"""Noticing that the database has been put back to an earlier state.

A checkpoint is committed in the database before it is published outside, so the database is never honestly behind.
"""

import logging
from typing import Any

from django.db.models import QuerySet

from approvals.audit import outside
from approvals.audit.tree import Tree
from approvals.audit.verifier import Invalid
from approvals.audit.verifier.notes import Checkpoint
from approvals.errors import Refusal
from approvals.models.log import LogHead
from approvals.sql import Prepared

logger = logging.getLogger(__name__)

SUBJECT = "audit:restores"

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
        except Exception as error:
            logger.exception("The checkpoint storage cannot be read.")
            message = f"The checkpoint storage cannot be read ({type(error).__name__}), so a restore would go unseen."
            return Refusal("check-unavailable", message)
        if not (fault := mismatch("".join(row[0] for row in _checkpoint()), published)):
            return None
    return Refusal("database-restored", f"{fault} {_WAY_OUT}")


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
