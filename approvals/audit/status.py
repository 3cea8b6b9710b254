"""How the log stands, for the console and for metrics. Nothing here grows with the log."""

import logging
from contextlib import suppress
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet

from approvals import clock, keys, sql
from approvals.audit import gaps, outside, restore
from approvals.audit.verifier import Invalid
from approvals.audit.verifier.notes import Checkpoint
from approvals.errors import Refusal
from approvals.models import AuditEvent
from approvals.models.log import LogHead, LogRun, Verification

logger = logging.getLogger(__name__)

_SOONEST_CHECK = 10 * 60_000
# A worker spends at most one part in this many on checking the log.
_RESTS = 200
_LEASE = 3_600_000


@dataclass(frozen=True)
class Status:
    verified_at: int | None
    """When the whole log last verified."""
    alarm: str
    """A sentence for everybody to see, or "" when all is well."""
    halted: bool
    size: int
    checkpoint_at: int | None


def current() -> Status:
    halt, row = restore.detect(), Verification.objects.first()
    if row is None or row.authentic:
        damage = f"The audit log does not verify. {row.damage}" if row and row.damage else ""
    elif keys.is_foreign(row.mac):
        row, damage = None, "This host's EXACTSEND_HOME lacks a key with which the database was written."
    else:
        row, damage = None, "The record of the audit log's last check was altered. Run `exactsend verify_audit`."
    head, size = LogHead.objects.first() or LogHead(), 0
    with suppress(Invalid):
        size = Checkpoint.parse(head.checkpoint).size
    return Status(row.verified_at if row else None, halt.message if halt else damage, bool(halt), size, head.signed_at)


def lag() -> int:
    """How long the oldest event that is not under a published checkpoint has waited."""
    restore.detect()  # Brings this host's checkpoint up to date.
    head = LogHead.objects.first()
    waiting = [*gaps.waiting(head if head and head.authentic else LogHead()), _first_unpublished()]
    oldest = [at for events in waiting for at in events.order_by("id").values_list("at", flat=True)[:1]]
    return max(clock.now() - min(oldest), 0) if oldest else 0


def _first_unpublished() -> QuerySet[AuditEvent]:
    """The tree goes on growing while the checkpoint storage cannot be written."""
    leaf = 0
    with suppress(Invalid, Refusal):
        leaf = Checkpoint.parse(outside.latest()).size
    run = LogRun.objects.filter(first_leaf__lte=leaf).order_by("first_leaf").last()
    if run is None or leaf >= run.first_leaf + run.length:
        return AuditEvent.objects.none()
    return AuditEvent.objects.filter(id=run.first_event + leaf - run.first_leaf)


def record_damage(damage: str) -> None:
    with transaction.atomic():
        if (row := _locked()).damage != damage:
            logger.error("The audit log does not verify. %s", damage)
            row.damage = damage
            row.seal()


def record_check(started_at: int, damage: str = "") -> None:
    with transaction.atomic():
        if damage:
            record_damage(damage)
        row, now = _locked(), clock.now()
        row.damage, row.verified_at = damage, row.verified_at if damage else started_at
        row.due_at = now + max(_SOONEST_CHECK, _RESTS * (now - started_at))
        row.seal()


def claim_check() -> bool:
    """Whether the periodic check is due. If it is, other workers leave it to the caller."""
    with transaction.atomic():
        if due := (row := _locked()).due_at <= clock.now():
            row.due_at = clock.now() + _LEASE
            row.seal()
    return due


def check_soon() -> None:
    with transaction.atomic():
        row = _locked()
        row.due_at = 0
        row.seal()


def _locked() -> Verification:
    sql.lock_name("audit verification")
    row = Verification.objects.first()
    return row if row and row.authentic else Verification()
