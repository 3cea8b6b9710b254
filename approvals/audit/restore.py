"""Noticing that the database has been put back to an earlier state.

A checkpoint is committed in the database before it is published outside, so the database is never honestly behind.
Hosts that share no storage each keep the newest checkpoint that they have seen. The sequencer vouches for the database
to the others by dating the log's head, which no dump can do for a later time.
"""

import time
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Case, F, QuerySet, Subquery, When

from approvals import clock, keys
from approvals.audit import outside, signing
from approvals.audit.tree import Tree
from approvals.audit.verifier import Invalid, notes
from approvals.audit.verifier.notes import Checkpoint
from approvals.errors import Refusal
from approvals.models import AuditEvent
from approvals.models.log import LogHalt, LogHead
from approvals.sql import Prepared

SUBJECT = "audit:restores"
DIRECT_RUNS, HELD, RESUMED = "audit:direct-runs", "direct_runs.held", "direct_runs.resumed"
HOLD = timedelta(hours=24)
# How often an idle sequencer vouches for the database, and for how long its word is good.
VOUCH_EVERY, _VOUCHED_FOR = 2_000, 10_000
# How long a sequencer that may have missed checkpoints gives the other hosts to object.
_GRACE = 5_000

_WAY_OUT = "Sending is halted until an operator has looked and run `exactsend acknowledge_restore`."
_UNVOUCHED = Refusal(
    "database-restored",
    "No worker has vouched for the database lately, so this host cannot rule out a restore. It carries on by itself "
    "within seconds once beat runs, and a worker on a host that has the checkpoints. If they are lost, or the database "
    "was restored, run `exactsend acknowledge_restore` on a worker's host.",
)
_FOREIGN = Refusal(
    "check-unavailable",
    "This host's checkpoint was not signed with its keys, so it cannot rule out a restore. If its EXACTSEND_HOME or "
    "checkpoint storage has served another installation, move those checkpoints away. Otherwise copy the missing key.",
)
_DAMAGED = Refusal(
    "check-unavailable",
    "The log's tree is damaged, so this host cannot rule out a restore. Run `exactsend verify_audit`.",
)
_ALTERED = Refusal(
    "check-unavailable",
    "This host's checkpoint is damaged, so it cannot rule out a restore. Put it back from a copy or from another host. "
    "If there is none, move it away and run `exactsend acknowledge_restore`.",
)


@Prepared
def _standing() -> QuerySet[Any, Any]:
    halted_origin = Subquery(LogHalt.objects.order_by("-id").values("origin")[:1])
    return LogHead.objects.values_list("checkpoint", "signed_at", halted_origin)


def detect(*, sequencing: bool = False) -> Refusal | None:
    """`database-restored` while the database is behind a checkpoint kept outside it, by this host or another.

    It brings this host's checkpoint up to date, and tells the other hosts of a restore that it finds.
    Nothing is remembered between calls, because a database can be restored under a running worker.
    """
    try:
        # Asked twice: a log that began, or began anew, between our two reads looks wrong the first time.
        for _ in range(2):
            published, (stored, signed_at, halted) = outside.latest(), _stored()
            if halted:
                fault = mismatch(stored, reported()) or "A host has found that the database was restored."
                return Refusal("database-restored", f"{fault} {_WAY_OUT}")
            if stored and not published:
                published = outside.latest()  # The log may have begun, on this host, since the first read.
            if not (fault := _conflict(stored, published)):
                if not stored or outside.is_shared():
                    return None
                # A host that began the log may be the only one, so it needs nobody's word for its own checkpoint.
                if stored == published and (clock.estimate() - signed_at < _VOUCHED_FOR or not outside.has_joined()):
                    return None
                return _catch_up(published, sequencing=sequencing)
    except Refusal as unreadable:
        return unreadable
    if refusal := _cannot_compare(stored, published):
        return refusal
    if not outside.is_shared():
        # Afterwards, because the caller's transaction may see an old snapshot, which is no ground for a lasting halt.
        transaction.on_commit(_halt_the_others, robust=True)
    return Refusal("database-restored", f"{fault} {_WAY_OUT}")


def wait_for_first_checkpoint() -> None:
    """For a command on a host that has none, which would otherwise report the few seconds of joining as damage."""
    give_up_at = time.monotonic() + 3 * VOUCH_EVERY / 1000
    while detect() is _UNVOUCHED and not outside.latest() and time.monotonic() < give_up_at:
        time.sleep(0.2)


def awaits_a_worker(halt: Refusal | None) -> bool:
    """Whether a halt would end by itself once a worker ran here."""
    return halt is _UNVOUCHED and _tells(outside.latest(), _stored()[0])


def reported() -> str:
    """The checkpoint with which a host has halted the others, or ""."""
    stored, _, halted = _stored()
    return LogHalt.objects.filter(origin=_origin(stored)).latest("id").checkpoint if halted else ""


def _stored() -> tuple[str, int, bool]:
    """The database's checkpoint, its date, and whether a host has halted its log. A halt ends with the log's origin."""
    for note, signed_at, halted_origin in _standing():
        return note, signed_at, halted_origin == _origin(note)
    return "", 0, False


def _origin(note: str) -> str:
    return note.partition("\n")[0]


def _conflict(stored: str, published: str) -> str:
    """As `mismatch`, but a host's own checkpoint may tell nothing, or be of a log that has since been given up."""
    if not (fault := mismatch(stored, published)) or outside.is_shared():
        return fault
    return fault if _tells(published, stored) and _origin(published) not in _given_up() - {_origin(stored)} else ""


def _tells(published: str, stored: str) -> bool:
    """An empty log is published before it commits. If that commit was lost, another host may have begun the log."""
    return bool(published) and (_origin(published) == _origin(stored) or Checkpoint.parse(published).size > 0)


def _cannot_compare(stored: str, published: str) -> Refusal | None:
    """A conflict that is no evidence of a restore. It stops only this host, and only until it is put right."""
    if not published:
        return None
    known, same_log = signing.public_keys(), _origin(stored) == _origin(published)
    try:
        # Origins are random, so one that matches is ours even if its key was lost with the rest.
        key_is_lost = same_log and {name for name, _ in notes.split(published)[1]}.isdisjoint(key.name for key in known)
        # One that is ahead of the database shows a restore, however damaged. Halting too much is the lesser harm.
        is_ahead = same_log and Checkpoint.parse(published).size > Checkpoint.parse(stored).size
        size = Checkpoint.parse(published, None if key_is_lost or is_ahead else known).size
    except Invalid:
        return _ALTERED if same_log else _FOREIGN
    try:
        if same_log and 0 < size < (ours := Checkpoint.parse(stored)).size:
            # The path of the next leaf passes through every stored hash from which the earlier root is made.
            Tree(ours.size).check_path(size, ours.root)
    except Invalid:
        return _DAMAGED
    return None


def _given_up() -> set[str]:
    rows = AuditEvent.objects.filter(subject=SUBJECT)
    facts = [row.content["data"] for row in rows if keys.is_authentic("event", row.body, row.mac)]
    return {origin for each in facts for origin in (each["origin"], _origin(each["given_up"]))}


def _catch_up(published: str, *, sequencing: bool) -> Refusal | None:
    """Take over the database's checkpoint, on a worker's word: this host may have missed what a restore undid."""
    head, now = LogHead.objects.first(), clock.now()
    if head is None or _conflict(head.checkpoint, published):
        return _UNVOUCHED
    if not head.authentic:
        keys.keyring().fit()
        return None if sequencing else _UNVOUCHED  # The sequencer goes on to report the damage, and signs nothing.
    has_own = _tells(published, head.checkpoint)
    earliest = now - _VOUCHED_FOR if has_own else max(now - _VOUCHED_FOR, outside.join(now))
    if not earliest < head.signed_at <= now:
        return None if sequencing and has_own and _nobody_objected(head, now) else _UNVOUCHED
    if not sequencing and head.checkpoint != published:
        with suppress(Refusal):  # It has been logged, and shows as lag.
            outside.publish(head.checkpoint, replacing=published)
    return None


def _nobody_objected(head: LogHead, now: int) -> bool:
    """The wait must end, or the loss of the host that signed last would stop all the others."""
    with suppress(Refusal):
        return abs(now - outside.waiting_since(head.signed_at, now)) >= _GRACE
    return True


def _halt_the_others() -> None:
    published, (stored, _, halted) = outside.latest(), _stored()
    if stored and not halted and _conflict(stored, published) and published == outside.latest():
        LogHalt.objects.create(origin=_origin(stored), checkpoint=published)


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
        return "The database has a log, but its checkpoint is missing outside, so a restore cannot be ruled out."
    try:
        theirs = Checkpoint.parse(published)
        ours = Checkpoint.parse(stored) if stored else Checkpoint(theirs.origin, 0, b"")
        if ours.origin == theirs.origin and ours.size < theirs.size:
            return (
                f"The database's log has {ours.size:,} events, but {theirs.size:,} were under a checkpoint. "
                "The database was restored or replaced, or events were deleted."
            )
        if ours == theirs or (ours.origin == theirs.origin and Tree(ours.size).root(theirs.size) == theirs.root):
            return ""
    except Invalid:
        pass
    return "The database's log does not continue the checkpoint kept outside it. It was restored, replaced or altered."
