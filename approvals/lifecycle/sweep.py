"""Applying what time has done: lapsed votes, expired requests and abandoned attempts. Safe to run twice at once."""

import logging
import time
from uuid import UUID

from django.db import connection, transaction
from django.db.models import QuerySet

from approvals import clock, sql
from approvals.lifecycle import store
from approvals.models import Attempt, Heartbeat, Proposal

logger = logging.getLogger(__name__)

# Small transactions, so that a mass expiry never keeps a click or a send waiting on a lock.
_BATCH = 100
# The next sweep is then due, and carries on.
_BUDGET_SECONDS = 0.9
_SET_ASIDE = 60_000


def sweep() -> None:
    now, stop_at = clock.now(), time.monotonic() + _BUDGET_SECONDS
    # Not an upsert, which Django wraps in a transaction: a host cut off inside it would keep the row locked.
    if not Heartbeat.objects.filter(name="sweep").update(at=now):
        Heartbeat.objects.get_or_create(name="sweep", defaults={"at": now})
    overdue = Proposal.objects.filter(check_at__lte=now)
    left_open = Attempt.objects.filter(finished_at__isnull=True).values("proposal")
    # Attempts left open come first: a mass expiry must not delay finding out what was sent.
    for waiting in (overdue.filter(id__in=left_open), overdue.order_by("check_at")):
        while time.monotonic() < stop_at and _catch_up(waiting) == _BATCH:
            # SQLite has no queue for its one writer, so others get in only while this one rests.
            time.sleep(0.01 if connection.vendor == "sqlite" else 0)


def _catch_up(waiting: QuerySet[Proposal]) -> int:
    """Bring a batch up to date, and say how many that was."""
    ids: list[UUID] = []
    try:
        with transaction.atomic():
            # Whoever holds a row is bringing it up to date, or has been cut off and must not hold up the rest.
            ids = list(waiting.select_for_update(skip_locked=True, no_key=True).values_list("id", flat=True)[:_BATCH])
            if ids:
                with store.locked(ids):
                    pass
    except sql.DISCONNECTS:
        raise
    except Exception:
        # One damaged row must not stop the sweep for all the others.
        if len(ids) == 1:
            logger.exception("The sweep cannot update this proposal.", extra={"proposal": ids[0]})
            Proposal.objects.filter(id=ids[0]).update(check_at=clock.now() + _SET_ASIDE)
        elif not ids:
            raise
        else:
            for proposal_id in ids:
                _catch_up(waiting.filter(id=proposal_id))
    return len(ids)
