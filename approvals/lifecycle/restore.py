"""After a restore: whatever could have been sent since the backup goes to people, and the log begins anew."""

from collections.abc import Iterator
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q

from approvals import clock, keys
from approvals.actors import Actor
from approvals.audit import events, gaps, log, outside, restore, status
from approvals.audit.tree import Tree
from approvals.audit.verifier import notes
from approvals.audit.verifier.history import DOUBTED
from approvals.errors import Refusal
from approvals.lifecycle import outcomes, store
from approvals.lifecycle.case import Case
from approvals.models import Execution, Proposal, Status
from approvals.models.log import LogHead
from approvals.models.proposals import CLOSED, SENDING, UNSENT

_BATCH = 200
_DOUBT = Refusal(
    "database-restored",
    "The database was restored from a backup, and this may have been sent after the backup was made. "
    "Look at the provider, and record what you find.",
)


@dataclass(frozen=True)
class Acknowledged:
    doubted: int
    lost_events: int | None
    """`None` where no checkpoint tells."""


def in_question(*, since: int | None = None) -> list[UUID]:
    """All that is open, and all that has ended unsent since the backup, as by expiring once it was restored.

    A proposal that was still pending may have been approved and sent. One made after the restore may be an agent's
    replay of a request whose key was lost with the rest.
    """
    ended = Proposal.objects.filter(status__in=CLOSED, erased_at=None)
    wanted = Q(status__in=[*UNSENT, *SENDING])
    if since is not None:
        wanted |= Q(pk__in=ended.filter(updated_at__gte=since))
    ids = set(Proposal.objects.filter(wanted).values_list("id", flat=True))
    # The sequencer has stood still since the restore, so these hold every event from after the backup.
    for waiting in gaps.waiting(log.stored_head() or LogHead()):
        subjects = list(waiting.exclude(subject__contains=":").values_list("subject", flat=True).distinct())
        for batch in _batches([UUID(subject) for subject in subjects]):
            ids.update(ended.filter(id__in=batch).values_list("id", flat=True))
    return sorted(ids)


def acknowledge(*, actor: Actor, reason: str, since: int | None = None) -> Acknowledged:
    """Sending resumes with the last commit, so this can be killed and run again."""
    keys.keyring().fit()
    if head := log.stored_head():
        log.tree_of(head)  # A damaged log cannot be continued, and that is better found before anything changes.
    # First, so that a replay which arrives while this runs is either held or in question.
    events.append(restore.DIRECT_RUNS, restore.HELD, actor=actor)
    doubted = 0
    for batch in _batches(in_question(since=since)):
        with store.locked(batch) as cases:
            doubted += sum(_doubt(case, actor) for case in cases.values())
    return Acknowledged(doubted, _begin_anew(actor, reason, doubted))


def resume_direct_runs(*, actor: Actor) -> None:
    events.append(restore.DIRECT_RUNS, restore.RESUMED, actor=actor)


def _batches(ids: list[UUID]) -> Iterator[list[UUID]]:
    return (ids[at : at + _BATCH] for at in range(0, len(ids), _BATCH))


def _doubt(case: Case, actor: Actor) -> bool:
    if not case.intact or case.status not in (*UNSENT, *SENDING, *CLOSED):
        return False
    if case.execution is None:
        case.execution = Execution(proposal_id=case.id, key=case.key, digest=case.revision.digest, started_at=case.now)
        case.added.append(case.execution)
        case.proposal.standing = []
    elif case.execution.open_until is not None:
        outcomes.abandon(case)
    # One more attempt that may have taken effect, and none to follow it. A look-up may still find the effect.
    execution = case.execution
    execution.doubts, execution.doubted_at = execution.doubts + 1, case.now
    execution.stopped, execution.reason = Status.FAILED.value, _DOUBT.message
    case.move(Status.OUTCOME_UNKNOWN, _DOUBT)
    case.record(DOUBTED, actor=actor, note=_DOUBT.message, code=_DOUBT.code, key=case.key, digest=execution.digest)
    outcomes.keep_looking(case)
    return True


def _begin_anew(actor: Actor, reason: str, doubted: int) -> int | None:
    """Carry on from the restored tree under a new origin, so that no two checkpoints of one log ever conflict."""
    with log.locked():
        head, published, now = log.stored_head(), restore.reported() or outside.latest(), clock.now()
        tree = log.tree_of(head) if head else Tree(0)
        origin = notes.Checkpoint.parse(head.checkpoint).origin if head else ""
        last = notes.Checkpoint.parse(published) if published else None
        lost = max(last.size - tree.size, 0) if last else None
        facts = {"origin": origin, "size": tree.size, "given_up": published, "lost": lost, "doubted": doubted}
        events.append(restore.SUBJECT, "log.restored", actor=actor, reason=reason, **facts)
        if published:
            outside.archive(f"given-up-{now}", published)
        head = head or LogHead()
        log.sign(head, log.new_origin(), tree)
        outside.publish(head.checkpoint)
        head.seal()
        status.check_soon()
    return lost
