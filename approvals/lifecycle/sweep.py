"""Applying what time has done: lapsed votes, expired requests and abandoned attempts. Safe to run twice at once."""

import logging
import time
from collections.abc import Sequence
from uuid import UUID

from approvals import clock, sql
from approvals.lifecycle import store
from approvals.models import Heartbeat, Proposal

logger = logging.getLogger(__name__)

# Small transactions, so that a mass expiry never keeps a click or a send waiting on a lock.
_BATCH = 100
# The next sweep is then due, and carries on.
_BUDGET_SECONDS = 0.9
_SET_ASIDE = 60_000


def sweep() -> None:
    now, stop_at = clock.now(), time.monotonic() + _BUDGET_SECONDS
    Heartbeat.objects.bulk_create(
        [Heartbeat(name="sweep", at=now)], update_conflicts=True, update_fields=["at"], unique_fields=["name"]
    )
    overdue = Proposal.objects.filter(check_at__lte=now).values_list("id", flat=True)
    # Attempts left open come first: a mass expiry must not delay finding out what was sent.
    _catch_up(list(overdue.filter(attempts__isnull=False, attempts__finished_at__isnull=True)[: 10 * _BATCH]))
    while (ids := list(overdue.order_by("check_at")[:_BATCH])) and time.monotonic() < stop_at:
        started = time.monotonic()
        _catch_up(ids)
        if len(ids) == _BATCH:
            # SQLite has no queue for its one writer, so others get in only while this one rests.
            time.sleep(min(time.monotonic() - started, 0.01))


def _catch_up(ids: Sequence[UUID]) -> None:
    if not ids:
        return
    try:
        with store.locked(ids):
            pass  # Locking brings them up to date.
    except sql.DISCONNECTS:
        raise
    except Exception:
        # One damaged row must not stop the sweep for all the others.
        if len(ids) > 1:
            for proposal_id in ids:
                _catch_up([proposal_id])
        else:
            logger.exception("The sweep cannot update this proposal.", extra={"proposal": ids[0]})
            Proposal.objects.filter(id=ids[0]).update(check_at=clock.now() + _SET_ASIDE)
