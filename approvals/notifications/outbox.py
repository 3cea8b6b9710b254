"""Copying notices to the inboxes that they concern, and emptying each inbox into one message."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from uuid import UUID

from django.db import transaction

from adapters.base import CannotTell, Deadline, NotSent, Refused
from approvals import clock, sql
from approvals.lifecycle import store, upkeep
from approvals.lifecycle.case import Case
from approvals.models.notices import Inbox, Notice
from approvals.notifications import audience, wording
from approvals.notifications.audience import Person, Reader

QUIET = 30_000
"""After a message, what follows for the same inbox waits this long and is gathered into one."""
GIVE_UP_AFTER = 24 * 3_600_000

_CHUNK = 500
_LEASE = 60_000
_FIRST_RETRY, _LONGEST_RETRY = 5000, 600_000
# A stalled mail server must not keep Slack's next message waiting for one timeout after another.
_ROUND = timedelta(seconds=10)

log = logging.getLogger(__name__)


def run() -> None:
    """Safe to run twice at once. A crash between a message and its record repeats the message."""
    now = clock.now()
    waiting = set(Notice.objects.filter(due_at__lte=now).values_list("inbox", flat=True).distinct())
    if not waiting:
        return
    readers = audience.readers()
    if "" in waiting:
        waiting = waiting - {""} | _distribute(readers, now)
    if gone := waiting - readers.keys():
        Notice.objects.filter(inbox__in=gone).delete()

    cases, deadline = _Cases(readers), Deadline.after(_ROUND)
    ready = Inbox.objects.filter(key__in=waiting - gone, ready_at__lte=now).order_by("tries", "ready_at")
    for inbox in sorted(ready, key=lambda inbox: isinstance(readers[inbox.key], Person)):
        mine = Inbox.objects.filter(key=inbox.key, ready_at=inbox.ready_at)
        if deadline.remaining() and mine.update(ready_at=clock.now() + _LEASE):
            _empty(inbox, readers[inbox.key], cases)


class _Cases:
    """The proposals as they stand now, loaded once for all readers."""

    def __init__(self, readers: Mapping[str, Reader]) -> None:
        self._people = [reader.actor.user_id for reader in readers.values() if isinstance(reader, Person)]
        self._loaded: dict[UUID, Case] = {}

    def unsettled(self, notices: Sequence[Notice]) -> Iterator[tuple[Notice, Case]]:
        for chunk in _chunks(notices):
            wanted = {notice.proposal_id for notice in chunk if notice.proposal_id not in self._loaded}
            for case in store.load(wanted, people=self._people).values() if wanted else ():
                upkeep.catch_up(case)
                self._loaded[case.id] = case
            for notice in chunk:
                if (found := self._loaded.get(notice.proposal_id)) and audience.still_holds(notice, found):
                    yield notice, found


def _distribute(readers: Mapping[str, Reader], now: int) -> set[str]:
    """Returns the keys of the inboxes that got something."""
    filled: set[str] = set()
    while due := list(Notice.objects.filter(inbox="", due_at__lte=now).order_by("due_at")[:_CHUNK]):
        # Worked out before the transaction, which on SQLite makes every other writer wait.
        copies = [
            Notice(proposal_id=case.id, revision=notice.revision, topic=notice.topic, due_at=notice.due_at, inbox=key)
            for notice, case in _Cases(readers).unsettled(due)
            for key, reader in readers.items()
            if reader.is_concerned(case, notice.topic)
        ]
        keys = {copy.inbox for copy in copies}
        with transaction.atomic():
            sql.lock_name("notices")
            if _delete(due) != len(due):
                transaction.set_rollback(True)  # Another worker is at it.
                break
            sql.insert(copies)
            Inbox.objects.bulk_create([Inbox(key=key) for key in keys], ignore_conflicts=True)
        filled |= keys
    return filled


def _empty(inbox: Inbox, reader: Reader, cases: _Cases) -> None:
    notices = list(Notice.objects.filter(inbox=inbox.key).order_by("due_at", "pk"))
    # One item for each proposal, under its latest topic.
    news = {case: notice.topic for notice, case in cases.unsettled(notices) if reader.is_concerned(case, notice.topic)}
    wait, tries = QUIET if news else 0, 0
    try:
        if news:
            reader.tell(wording.message(news, details=reader.may_see_details))
    except Refused as error:
        log.error("A notification was refused", extra={"inbox": inbox.key, "reason": str(error)})
    except (NotSent, CannotTell) as error:
        log.warning("A notification did not go out", extra={"inbox": inbox.key, "reason": str(error)})
        wait, tries = min(_FIRST_RETRY << min(inbox.tries, 16), _LONGEST_RETRY), inbox.tries + 1
        too_old = clock.now() - GIVE_UP_AFTER
        notices = [notice for notice in notices if notice.due_at < too_old]
    _delete(notices)
    Inbox.objects.filter(key=inbox.key).update(ready_at=clock.now() + wait, tries=tries)


def _delete(notices: Sequence[Notice]) -> int:
    return sum(Notice.objects.filter(pk__in=[each.pk for each in chunk]).delete()[0] for chunk in _chunks(notices))


def _chunks(notices: Sequence[Notice]) -> Iterator[Sequence[Notice]]:
    return (notices[start : start + _CHUNK] for start in range(0, len(notices), _CHUNK))
