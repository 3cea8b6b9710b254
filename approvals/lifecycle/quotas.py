"""Limits on a proposer: how much may wait undecided, and how much may skip the vote."""

from collections import Counter
from collections.abc import Sequence

from django.db.models import Q

from approvals import conf, sql
from approvals.actors import Actor
from approvals.clock import ms
from approvals.models import Proposal
from approvals.models.proposals import UNDECIDED
from approvals.registry import Definition

# Proposals that other transactions may be about to commit. Nearer the limit than this, counts are made under a lock.
_IN_FLIGHT = 1000

_last_counts: dict[str, tuple[int, int]] = {}


def _of(actor: Actor) -> Q:
    return Q(service=actor.service) if actor.service else Q(user=actor.user_id)


def room_for_pending(actor: Actor, wanted: int, *, last_event: int) -> int:
    """How many of `wanted` new proposals may wait. Call it inside the transaction that stores them.

    Nothing becomes undecided without an event. So the last count plus the events since is an upper bound, and
    counting again is needed only when that bound comes near the limit.
    """
    limit = conf.max_pending()
    counted, at_event = _last_counts.get(actor.scope, (limit, 0))
    if at_event <= last_event and counted + (last_event - at_event) + wanted + _IN_FLIGHT <= limit:
        return wanted
    sql.lock_name(f"quota {actor.scope}")
    counted = Proposal.objects.filter(_of(actor), status__in=UNDECIDED).values("status")[:limit].count()
    _last_counts[actor.scope] = counted, last_event
    return min(wanted, limit - counted)


def grant_direct(actor: Actor, wanted: Sequence[Definition], *, now: int) -> list[bool]:
    """Which of these direct runs fit under their types' rolling limits. The lock holds until the caller commits."""
    left: Counter[Definition] = Counter(wanted)
    limited = {each: each.direct for each in left if each.direct and each.direct.limit is not None}
    if limited:
        sql.lock_name(f"quota {actor.scope}")
    for definition, direct in limited.items():
        recent = Q(type=definition.name, direct=True, created_at__gt=now - ms(direct.per))
        left[definition] = (direct.limit or 0) - Proposal.objects.filter(_of(actor), recent).count()
    granted = []
    for definition in wanted:
        granted.append(left[definition] > 0)
        left[definition] -= 1
    return granted
