"""Which due work a worker takes next: that whose bounds close first.

The sends of a type with a cap stand in line in the database, and a worker takes only as many as may begin now. So
work that comes later and closes sooner goes ahead of them, and none is loaded or checked before its turn.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from django.db import connection

from approvals import clock, registry, sql
from approvals.lifecycle import store
from approvals.lifecycle.throttle import Usage
from approvals.models import Proposal

CLAIM = 64
# What else is due is a look at the provider, or blocked work. Either joins the line if it is then throttled.
_IN_LINE = "(status IN ('approved', 'dispatching') AND code IN ('', 'not-sent') OR code = 'throttled')"
# A repeat that stands in line may turn out not to be needed.
_LONGEST_WITHOUT_A_LOOK = 60_000
# How soon to look for a slot that another worker may have freed.
_LOOK_AGAIN = 250


class Turn(NamedTuple):
    ids: list[UUID]
    again_in: int | None
    """Milliseconds until more may have their turn. `None` if nothing is waiting for one."""


def take(full: Sequence[str], busy: Collection[UUID]) -> list[UUID]:
    """Due work that waits for no turn, but for the `full` types and what is `busy` already."""
    among, capped = sql.among(connection), [each.name for each in _capped()]
    now, reading = clock.now_in_sql()
    wants_a_look = f"code = 'throttled' AND due_at <= {now} - {_LONGEST_WITHOUT_A_LOOK}"
    waits_for_no_turn = f"NOT (type_id {among} AND {_IN_LINE}) OR {wants_a_look}"
    condition = f"NOT (type_id {among}) AND NOT (id {among}) AND ({waits_for_no_turn})"
    return _lease(condition, list(full), list(busy), capped, *reading)


def take_in_turn(full: Sequence[str], busy: Collection[UUID]) -> Turn:
    """The sends of capped types for which there is room."""
    ids: list[UUID] = []
    waits = []
    for definition in _capped():
        if definition.name not in full and (line := _head_of_line(definition.name, busy)):
            usage, now = Usage(definition), clock.now()
            # One that is busy and still in line is being checked, and is about to use its slot.
            ids += [each for each in line[: usage.room(now)] if each not in busy]
            waits.append(min(usage.next_slot(now) - now, _LOOK_AGAIN))
    return Turn(_lease(f"id {sql.among(connection)}", ids) if ids else [], min(waits, default=None))


def _capped() -> list[registry.Definition]:
    return [each for each in registry.definitions.values() if each.is_capped]


def _head_of_line(type_name: str, busy: Collection[UUID]) -> list[UUID]:
    now, reading = clock.now_in_sql()
    statement = f"""
        SELECT id FROM approvals_proposal
        WHERE type_id = %s AND due_at <= {now} AND {_IN_LINE} AND (leased_until <= {now} OR id {sql.among(connection)})
        ORDER BY closes_at, id LIMIT {CLAIM}
    """
    return _ids(sql.run(statement, [type_name, *reading, *reading, list(busy)]))


def _lease(condition: str, *params: Any) -> list[UUID]:
    now, reading = clock.now_in_sql()
    statement = f"""
        WITH due AS MATERIALIZED (
            SELECT id FROM approvals_proposal WHERE due_at <= {now} AND leased_until <= {now} AND {condition}
            ORDER BY closes_at LIMIT {CLAIM} {"FOR NO KEY UPDATE SKIP LOCKED" * (connection.vendor == "postgresql")}
        )
        UPDATE approvals_proposal SET leased_until = {now} + {store.LEASE} WHERE id IN (SELECT id FROM due) RETURNING id
    """
    return _ids(sql.run(statement, [*reading, *reading, *params, *reading]))


def _ids(rows: list[tuple[Any, ...]]) -> list[UUID]:
    return [Proposal._meta.pk.to_python(row[0]) for row in rows]
