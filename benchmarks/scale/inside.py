"""What runs inside Django, in a process apart from the server's: seeding, and the sweep.

Every waiting proposal and the newest thousand finished ones go through the lifecycle, with valid seals and all their
events. The other finished ones are copies of that thousand, made in SQL and spread over the past year, with revisions,
votes, executions, attempts and sightings. Copies have no events and no valid seals, so the periodic check of the log is
put off. `benchmarks/audit.py` measures the log.
"""

import random
import time
from collections.abc import Iterable
from uuid import UUID

from django.contrib.auth import get_user_model
from django.db import connection, transaction

from approvals import clock
from approvals.actors import SYSTEM, Actor
from approvals.audit import log
from approvals.lifecycle import decide, intent, outcomes, propose, services, store, sweep, votes
from approvals.models import Approval, Attempt, Decision, Execution, Outcome, Proposal, Revision
from approvals.models.log import Verification
from approvals.models.sightings import Sighting
from approvals.registry import MAX_BATCH
from benchmarks.scale.sample import DAY, ORIGINALS, request
from benchmarks.stage import timed
from exactsend import database

_AGE = "copy * %(step)s::bigint"
_AT = f"created_at - {_AGE}"
# A version 7 id of the copy's own time, as the original's is.
_ID = (
    f"(lpad(to_hex(('x' || left(replace({{0}}::text, '-', ''), 12))::bit(48)::bigint - {_AGE}), 12, '0')"
    " || right({0}::text, 23))::uuid"
)
_PART = {"proposal_id": _ID.format("proposal_id")}
_ELSEWHERE = "CASE WHEN {0} IN ('', 'busy', 'weekly', 'finished') THEN {0} ELSE copy || '-' || {0} END"
_COPIES = {
    Proposal: {
        "id": _ID.format("id"),
        "created_at": _AT,
        "updated_at": _AT,
        "key_sha256": "encode(sha256((key_sha256 || copy)::bytea), 'hex')",
        "attention": "CASE WHEN copy %% 10 = 0 THEN attention ELSE '' END",
        **{name: _ELSEWHERE.format(f'"{name}"') for name in ("target", "target_key", "group")},
    },
    Revision: _PART,
    Approval: _PART | {"id": "gen_random_uuid()"},
    Execution: _PART,
    Attempt: _PART,
    Sighting: _PART | {"created_at": _AT, "tag": "md5(tag || copy)"},
}


def add(token: str, numbers: Iterable[int], within: int = DAY) -> list[UUID]:
    actor, now = services.authenticate(token), clock.now()
    submissions = [propose.Submission(request(number, now, within), f"key-{number}") for number in numbers]
    return [each.case.id for each in propose.propose_many(submissions, actor=actor)]


def add_finished(token: str) -> None:
    """Nine in ten are sent, and one in ten of those fails, so that each list fills a page at either size."""
    ada, chance = Actor.person(get_user_model().objects.get(username="ada")), random.Random(1)
    for first in range(0, ORIGINALS, MAX_BATCH):
        ids = add(token, range(first, first + MAX_BATCH))
        rejected = set(chance.sample(ids, len(ids) // 10))
        for case in store.load(rejected).values():
            decide.decide(decide.Ballot(case.id, case.revision.digest), Decision.REJECT, actor=ada, comment="No.")
        with store.locked({*ids} - rejected, people=[ada.user_id], leasing=True) as cases:
            for number, case in enumerate(cases.values()):
                votes.cast(case, Decision.APPROVE, actor=ada, roles=["finance"])
                intent.spend(case, SYSTEM)
                fails = number % 10 == 0 and case.type.name != "rare"
                outcomes.finish(case, outcomes.Result(1, Outcome.REFUSED if fails else Outcome.ACCEPTED))


def multiply(copies: int) -> None:
    """Indexes are built afterwards, which is several times as fast."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL session_replication_role = replica; SET LOCAL maintenance_work_mem = '256MB'")
        for model, changes in _COPIES.items():
            table, columns = model._meta.db_table, [field.column for field in model._meta.concrete_fields]
            cursor.execute(
                "SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index"
                " WHERE indrelid = %s::regclass AND NOT indisunique",
                [table],
            )
            indexes = dict(cursor.fetchall())
            for name in indexes:
                cursor.execute(f"DROP INDEX {name}")
            names, values = (", ".join(given.get(each, f'"{each}"') for each in columns) for given in ({}, changes))
            copying = f"""
                WITH originals AS MATERIALIZED (SELECT * FROM {table})
                INSERT INTO {table} ({names})
                SELECT made.* FROM generate_series(%(copies)s, 1, -1) AS copy,
                LATERAL (SELECT {values} FROM originals OFFSET 0) AS made
            """
            cursor.execute(copying, {"copies": copies, "step": 365 * DAY // max(copies, 1)})
            for definition in indexes.values():
                cursor.execute(definition)


def add_waiting(token: str, numbers: range) -> None:
    add(token, numbers)
    log.advance()


def settle() -> None:
    """Leave the database as it would be after a quiet minute, and this process as a worker is."""
    Verification(due_at=clock.now() + DAY).seal()
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
        cursor.execute("CHECKPOINT")
    connection.close()
    database.tune_sessions()


def one_sweep(token: str, expiring: list[int]) -> float:
    if expiring:
        add(token, expiring, within=300)
        time.sleep(0.3)
    return timed(sweep.sweep)


def is_expiring() -> bool:
    return Proposal.objects.filter(check_at__lte=clock.now()).order_by("check_at").first() is not None
