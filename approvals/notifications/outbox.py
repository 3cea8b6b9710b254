"""Numbering the notices that are due, and telling each reader of those that it has not had, in one message."""

import logging
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import Max, Min, Q

from adapters.base import CannotTell, Deadline, NotSent, Refused
from approvals import clock, sql
from approvals.lifecycle import store, upkeep
from approvals.lifecycle.case import Case
from approvals.models import Status
from approvals.models.notices import Inbox, Notice, Topic
from approvals.notifications import audience, wording
from approvals.notifications.audience import Person, Reader

QUIET = 30_000
"""After a message, what follows for the same reader waits this long and is gathered into one."""
GIVE_UP_AFTER = 24 * 3_600_000

_LEASE = 60_000
_FIRST_RETRY, _LONGEST_RETRY = 5000, 600_000
# A stalled mail server must not keep Slack's next message waiting for one timeout after another.
_PATIENCE = timedelta(seconds=10)

log = logging.getLogger(__name__)


def run() -> None:
    """Safe to run twice at once. A crash between a message and its record repeats the message."""
    now = clock.now()
    if not Notice.objects.filter(due_at__lte=now).exists():
        return
    _put_off_the_early(now)
    readers = audience.readers()
    latest = _open_round(readers, now)
    inboxes = Inbox.objects.filter(key__in=readers)
    if ready := list(inboxes.filter(told__lt=latest, ready_at__lte=now).order_by("tries", "ready_at")):
        _tell_all(ready, readers, latest)
    everyone_told = inboxes.aggregate(least=Min("told", default=latest))["least"]
    Notice.objects.filter(Q(round__lte=everyone_told) | Q(due_at__lt=now - GIVE_UP_AFTER), round__isnull=False).delete()


def _put_off_the_early(now: int) -> None:
    """These were timed by the ttl of their day. Under a shorter one, votes are taken only later."""
    timed = Notice.objects.filter(round=None, due_at__lte=now, topic__in=[Topic.OPENED, Topic.REMINDER])
    for case in store.load(set(timed.values_list("proposal", flat=True))).values():
        if case.status == Status.PENDING and case.intact and now < case.approvable_from:
            timed.filter(proposal=case.id).update(due_at=case.approvable_from)


def _open_round(readers: Collection[str], now: int) -> int:
    """Returns the latest round. Ids would not do in its place, since transactions commit out of their order."""
    with transaction.atomic():
        sql.lock_name("notices")
        last: int = max(
            Notice.objects.aggregate(last=Max("round", default=0))["last"],
            Inbox.objects.aggregate(last=Max("told", default=0))["last"],
        )
        newcomers = {*readers} - {*Inbox.objects.values_list("key", flat=True)}
        Inbox.objects.bulk_create(Inbox(key=key, told=last) for key in newcomers)
        return last + bool(Notice.objects.filter(round=None, due_at__lte=now).update(round=last + 1))


def _tell_all(inboxes: Sequence[Inbox], readers: Mapping[str, Reader], latest: int) -> None:
    notices = Notice.objects.filter(round__gt=min(inbox.told for inbox in inboxes), round__lte=latest)
    unsettled = _unsettled(list(notices.order_by("round", "pk")), readers)
    deadline, untroubled = Deadline.after(_PATIENCE), []
    for inbox in sorted(inboxes, key=lambda inbox: isinstance(readers[inbox.key], Person)):
        reader = readers[inbox.key]
        # One item for each proposal, under its latest topic.
        news = {case: topic for at, topic, case in unsettled if at > inbox.told and reader.is_concerned(case, topic)}
        if not news:
            untroubled.append(inbox.key)
        elif deadline.remaining():
            _tell(inbox, reader, news, latest)
    Inbox.objects.filter(key__in=untroubled, told__lt=latest).update(told=latest, tries=0)


def _unsettled(notices: Sequence[Notice], readers: Mapping[str, Reader]) -> list[tuple[int, str, Case]]:
    """The round, the topic and the proposal as it stands now, for each notice that is still true."""
    people = [reader.actor.user_id for reader in readers.values() if isinstance(reader, Person)]
    cases = store.load({notice.proposal_id for notice in notices}, people=people)
    for case in cases.values():
        upkeep.catch_up(case)
    return [
        (notice.round or 0, notice.topic, found)
        for notice in notices
        if (found := cases.get(notice.proposal_id)) and audience.still_holds(notice, found)
    ]


def _tell(inbox: Inbox, reader: Reader, news: Mapping[Case, str], latest: int) -> None:
    row = Inbox.objects.filter(key=inbox.key)
    if not row.filter(told=inbox.told, ready_at=inbox.ready_at).update(ready_at=clock.now() + _LEASE):
        return  # Another worker has it.
    try:
        reader.tell(wording.message(news, details=reader.may_see_details))
    except Refused as error:
        log.error("A notification was refused", extra={"inbox": inbox.key, "reason": str(error)})
    except (NotSent, CannotTell) as error:
        log.warning("A notification did not go out", extra={"inbox": inbox.key, "reason": str(error)})
        wait = min(_FIRST_RETRY << min(inbox.tries, 16), _LONGEST_RETRY)
        row.update(ready_at=clock.now() + wait, tries=inbox.tries + 1)
        return
    row.update(told=latest, ready_at=clock.now() + QUIET, tries=0)
