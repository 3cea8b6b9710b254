"""The sequencer: it appends events to the tree, signs a checkpoint, and then publishes it outside the database."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import connection, transaction
from django.db.models import Subquery

from approvals import clock, keys, sql
from approvals.audit import gaps, outside, restore, signing, status
from approvals.audit.tree import Tree
from approvals.audit.verifier import Invalid, merkle
from approvals.audit.verifier.notes import Checkpoint
from approvals.models import AuditEvent
from approvals.models.log import LogHead, LogRun

# On SQLite other writers wait for the sequencer's transaction, which this keeps to a few tens of milliseconds.
BATCH = 4096


def advance() -> None:
    """Bring all that has committed under a published checkpoint. Safe to run twice at once, and to kill at any point.

    Raises `Refusal` while the database is behind its log or the storage fails, and `Invalid` if the log is damaged.
    """
    if _is_idle():
        return
    # Before the lock as well, since a refusal under it rolls back, and so would not reach the other hosts.
    if refusal := restore.detect(sequencing=True):
        raise refusal
    more = True
    while more:
        with locked():
            more = _extend(_continuing_head())
        # A transaction of its own: only what has committed may be published.
        with locked():
            if (note := _continuing_head().checkpoint) != outside.latest():
                outside.publish(note)


@contextmanager
def locked() -> Iterator[None]:
    with transaction.atomic(durable=True):
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                # Whatever the host project's default, `gaps` needs each statement to see the latest commits.
                cursor.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
                # Until statistics catch up with a growing table, the planner would read all of it for its last rows.
                cursor.execute("SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)")
        sql.lock_name("audit log")
        yield


def stored_head() -> LogHead | None:
    if (head := LogHead.objects.first()) and not head.authentic:
        keys.keyring().fit()
        raise Invalid("The log's head has a bad MAC: it was altered in the database.")
    return head


def tree_of(head: LogHead) -> Tree:
    """The stored tree, once it has been found to be the one that the head's checkpoint signs."""
    checkpoint = Checkpoint.parse(head.checkpoint)
    if (tree := Tree(checkpoint.size)).root() != checkpoint.root:
        raise Invalid("The log's tree does not match its own checkpoint: it was altered in the database.")
    return tree


def sign(head: LogHead, origin: str, tree: Tree) -> None:
    head.checkpoint, head.signed_at = (
        signing.signer().sign(str(Checkpoint(origin, tree.size, tree.root()))),
        clock.now(),
    )


def new_origin() -> str:
    """A name that no other log has, not even an earlier one of this installation."""
    return f"exactsend/log/{secrets.token_hex(8)}"


def leaves_of(event_ids: Sequence[int]) -> list[int | None]:
    """Each event's place in the tree, if it has one."""
    found: list[int | None] = []
    run = None
    for event_id in event_ids:
        if run is None or not 0 <= event_id - run.first_event < run.length:
            run = LogRun.objects.filter(first_event__lte=event_id).order_by("first_event").last()
        offset = event_id - run.first_event if run else 0
        found.append(run.first_leaf + offset if run and offset < run.length else None)
    return found


def _is_idle() -> bool:
    newest = Subquery(AuditEvent.objects.order_by("-id").values("id")[:1])
    heads = LogHead.objects.values_list("checkpoint", "signed_at", "gaps", "last_event", newest)
    for note, signed_at, open_gaps, seen, last in heads:
        return not open_gaps and (last or 0) <= seen and note == outside.latest() and not _must_vouch(signed_at)
    return False


def _must_vouch(signed_at: int) -> bool:
    return not outside.is_shared() and abs(clock.estimate() - signed_at) >= restore.VOUCH_EVERY


def _continuing_head() -> LogHead:
    if refusal := restore.detect(sequencing=True):
        raise refusal
    if (head := stored_head()) is None:
        # The empty log is published first, so that a head with no checkpoint outside always means a lost one.
        head, published = LogHead(), outside.latest()
        sign(head, Checkpoint.parse(published).origin if published else new_origin(), Tree(0))
        outside.publish(head.checkpoint)
        head.seal()
    return head


def _extend(head: LogHead) -> bool:
    """Says whether more events may be waiting."""
    open_gaps, rows = head.gaps, gaps.take(head, BATCH)
    genuine = [(event_id, body) for event_id, body, mac in rows if keys.is_authentic("event", body, mac)]
    if len(genuine) < len(rows):
        keys.keyring().fit()  # A key that this host lacks is no reason to leave an event out.
        forged = min({row[0] for row in rows} - {event_id for event_id, _ in genuine})
        status.record_damage(f"Event {forged} has a bad MAC, so it was left out of the log.")
    if genuine:
        tree = tree_of(head)
        _record_runs([event_id for event_id, _ in genuine], tree.size)
        tree.append([merkle.leaf_hash(body) for _, body in genuine])
        sign(head, Checkpoint.parse(head.checkpoint).origin, tree)
    if vouching := _must_vouch(head.signed_at):
        head.signed_at = clock.now()
    if rows or vouching or open_gaps != head.gaps:
        head.seal()
    return len(rows) == BATCH


def _record_runs(event_ids: Sequence[int], first_leaf: int) -> None:
    runs = list(LogRun.objects.order_by("-first_leaf")[:1])
    follows = runs[0].first_event + runs[0].length if runs else None
    for leaf, event_id in enumerate(event_ids, first_leaf):
        if event_id != follows:
            runs.append(LogRun(first_event=event_id, first_leaf=leaf, length=0))
        runs[-1].length += 1
        follows = event_id + 1
    LogRun.objects.bulk_create(runs, update_conflicts=True, update_fields=["length"], unique_fields=["first_event"])
