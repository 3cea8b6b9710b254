"""Spending an approval: the checks under the lock, and the attempt that commits before anything is sent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from django.db import transaction

from adapters.base import Action, Deadline
from approvals import sql
from approvals.actors import Actor
from approvals.audit import restore
from approvals.clock import ms
from approvals.errors import Refusal
from approvals.lifecycle import guards, outcomes, store, tally
from approvals.lifecycle.case import Case
from approvals.lifecycle.throttle import Throttle
from approvals.models import Attempt, Execution, Status

GRACE = 10_000
"""How long past its timeout an attempt may stay open before it counts as abandoned."""

_FATAL = ("integrity-failed", "action-denied", "invalid-draft")
_PASSING = (
    *("paused", "destination-changed", "quorum-raised"),
    *("check-unavailable", "unknown-action-type", "database-restored"),
)


@dataclass
class Readied:
    """What was established without the lock, about the case as it was then. `refusal` is why it should not go."""

    case: Case
    actor: Actor
    refusal: Refusal | None = None
    action: Action | None = None
    credentials: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Begun:
    case: Case
    attempt: int
    last_moment: int
    """The last millisecond, on the shared clock, at which the first byte may leave."""
    deadline: Deadline


@dataclass(frozen=True)
class Held:
    case: Case
    refusal: Refusal


def begin(items: Sequence[Readied]) -> list[Begun | Held]:
    """Commit an attempt for each item that may be sent at this moment."""
    with transaction.atomic(durable=True):
        throttle = Throttle(item.case.definition for item in items if not item.refusal)
        halt = restore.detect()
        with store.locked([item.case.id for item in items], leasing=True) as cases:
            results = [judge(item, cases[item.case.id], throttle, halt) for item in items]
        throttle.save()
    return [
        result if isinstance(result, Begun) else Held(cases[item.case.id], result)
        for item, result in zip(items, results, strict=True)
    ]


def judge(item: Readied, case: Case, throttle: Throttle, halt: Refusal | None) -> Begun | Refusal:
    if refusal := against(item, case, halt) or throttle.admit(case):
        return refuse(case, refusal)
    return spend(case, item.actor)


def against(item: Readied, case: Case, halt: Refusal | None) -> Refusal | None:
    seen = item.case
    if refusal := guards.against_repeating(case) if seen.execution else guards.against_starting(case):
        return refusal
    if _attempts(case) != _attempts(seen):
        return guards.consumed()
    if case.revision.digest != seen.revision.digest:
        return Refusal("stale-digest", "A newer revision was approved while this one was being checked.")
    # While halted, a denial may be caused by the very send that the database has forgotten.
    return halt or item.refusal


def refuse(case: Case, refusal: Refusal) -> Refusal:
    """Apply a refusal to a proposal that is still waiting to be sent. Closed bounds were applied with the lock."""
    waiting = case.execution.open_until is None if case.execution else case.status == Status.APPROVED
    if not waiting or case.foreign or refusal.code == "stale-digest":
        return refusal
    if refusal.code == "throttled":
        case.proposal.due_at = refusal.data["retry_at"]
        if case.status == Status.OUTCOME_UNKNOWN:
            case.proposal.code, case.proposal.detail = refusal.code, refusal.message  # Which puts its repeat in line.
        elif case.proposal.code in _PASSING:
            case.unblock()
    elif case.status == Status.OUTCOME_UNKNOWN:
        # The first request may have landed, and be the very cause of a denial. So this only holds up the repeat.
        if store.is_due(case):
            outcomes.keep_looking(case)
    elif case.status in (Status.APPROVED, Status.DISPATCHING):
        if refusal.code in _FATAL:
            outcomes.fail(case, refusal)
        elif refusal.code in _PASSING:
            case.block(refusal)
        elif case.now < case.not_before:
            case.proposal.due_at = case.not_before
    return refusal


def spend(case: Case, actor: Actor) -> Begun:
    adapter, votes = case.defined.adapter, tally.good(case)
    closes_at = tally.closes_at(case, votes)
    assert closes_at is not None
    direct = any(vote.user_id is None for vote in votes)
    if case.execution is None:
        case.execution = sql.new(
            Execution,
            proposal_id=case.id,
            key=case.key,
            digest=case.revision.digest,
            direct=direct,
            started_at=case.now,
            dedupes_until=case.now + ms(adapter.dedupes_for) if adapter.dedupes_for else None,
        )
        case.added.append(case.execution)
        case.proposal.standing = [str(vote.id) for vote in votes]
        for vote in votes:
            vote.consumed_at, vote.execution_key = case.now, case.key
            case.amended.append((vote, ("consumed_at", "execution_key")))
    execution, ends_at = case.execution, case.now + ms(adapter.timeout)
    execution.attempt_count += 1
    execution.open_until = ends_at + GRACE
    case.added.append(sql.new(Attempt, proposal_id=case.id, number=execution.attempt_count, started_at=case.now))
    case.move(Status.OUTCOME_UNKNOWN if execution.doubts else Status.DISPATCHING)
    case.proposal.due_at = None
    case.record(
        "execution.started",
        actor=actor,
        attempt=execution.attempt_count,
        key=execution.key,
        revision=case.revision.number,
        digest=execution.digest,
        direct=direct,
        votes={str(vote.id): tally.expires_at(case, vote) for vote in votes},
        policy={**case.policy.as_json(), "version": case.type.version},
    )
    safe_until = guards.last_safe_repeat(case) if execution.doubts else ends_at
    return Begun(case, execution.attempt_count, min(closes_at, ends_at, safe_until), Deadline.after(adapter.timeout))


def _attempts(case: Case) -> int:
    return case.execution.attempt_count if case.execution else 0
