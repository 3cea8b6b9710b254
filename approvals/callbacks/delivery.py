"""One callback's way out: claimed, posted, and then deleted or put off. It arrives at least once."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from adapters import http, signing
from adapters.base import CannotTell, Deadline, NotSent
from adapters.wire import excerpt
from approvals import clock, keys
from approvals.callbacks import configure
from approvals.errors import Refusal
from approvals.models import Service
from approvals.models.callbacks import FOREVER, Callback, CallbackReceiver

logger = logging.getLogger(__name__)

TIMEOUT = timedelta(seconds=15)
LANE = 32
"""The most requests that one process has open to one receiver."""
_LEASE = 2 * clock.ms(TIMEOUT)
_MINUTE, _HOUR, _DAY = 60_000, 3_600_000, 86_400_000
GIVE_UP_AFTER, KEEP_FOR = 3 * _DAY, 30 * _DAY


@dataclass(frozen=True)
class Parcel:
    callback: Callback
    url: str
    receiver: CallbackReceiver


@dataclass(frozen=True)
class Result:
    """`error` never quotes the receiver's reply, which could hold content that erasure would then miss."""

    callback: Callback
    error: str = ""
    quiet_for: int = 0


def waiting_services(now: int) -> QuerySet[Service]:
    due = Callback.objects.filter(service=OuterRef("pk"), due_at__lte=now)
    return Service.objects.exclude(callback_url="").exclude(callback_receiver__quiet_until__gt=now).filter(Exists(due))


def claim(open_requests: Mapping[int, int]) -> list[Parcel]:
    """Lease what is due, as far as each service's lane has room. If this process dies, the lease runs out."""
    now, parcels = clock.now(), []
    for service in waiting_services(now).select_related("callback_receiver"):
        if (room := LANE - open_requests.get(service.pk, 0)) > 0:
            receiver = getattr(service, "callback_receiver", None) or configure.receiver_of(service)
            with transaction.atomic():
                due = service.callbacks.filter(due_at__lte=now).order_by("due_at")
                rows = list(due.select_for_update(skip_locked=True)[:room])
                Callback.objects.filter(pk__in=[row.pk for row in rows]).update(due_at=now + _LEASE)
            parcels += [Parcel(row, service.callback_url, receiver) for row in rows]
    return parcels


def post(parcel: Parcel) -> Result:
    """Uses the network, and not the database."""
    callback, body = parcel.callback, bytes(parcel.callback.body)
    if not keys.is_authentic("callback", callback.signed_bytes(), callback.mac):
        return Result(callback, "The stored message fails its check, so it is not signed.")
    try:
        headers = signing.signature_headers(configure.secret_of(parcel.receiver), f"msg_{keys.sha256(body)[:32]}", body)
        headers["Content-Type"] = "application/json"
        reply = http.request("POST", parcel.url, deadline=Deadline.after(TIMEOUT), headers=headers, body=body, keep=0)
    except (NotSent, CannotTell, Refusal) as error:
        return Result(callback, excerpt(str(error))[:300])
    if reply.ok:
        return Result(callback)
    quiet_for = FOREVER if reply.status == 410 else clock.ms(reply.retry_after or timedelta())
    return Result(callback, f"HTTP {reply.status}", quiet_for)


def record(results: Sequence[Result]) -> None:
    now = clock.now()
    with transaction.atomic():
        for result in results:
            if result.quiet_for:
                until = min(now + result.quiet_for, FOREVER)
                receiver = CallbackReceiver.objects.filter(service=result.callback.service_id, quiet_until__lt=until)
                receiver.update(quiet_until=until)
        Callback.objects.filter(pk__in=[result.callback.pk for result in results if not result.error]).delete()
        for result in results:
            if result.error:
                _put_off(result.callback, result.error, now)


def _put_off(callback: Callback, error: str, now: int) -> None:
    age = now - callback.created_at
    # Old callbacks slow down further, or a receiver that is dead for days would keep the worker busy.
    pause = max(min(1000 << min(callback.tries, 6), _MINUTE), min(age // 10, _HOUR))
    due_at = now + pause if age < GIVE_UP_AFTER else None
    Callback.objects.filter(pk=callback.pk).update(due_at=due_at, tries=callback.tries + 1, error=error)
    if not callback.error or due_at is None:
        what = "A callback failed and will be tried again" if due_at else "A callback was given up"
        logger.warning("%s: %s", what, error, extra={"proposal": callback.proposal_id})


def prune() -> None:
    Callback.objects.filter(created_at__lt=clock.now() - KEEP_FOR).delete()
