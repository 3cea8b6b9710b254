"""What became of the proposals that a case follows, and which follows it. Most have neither, and cost no statement."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from approvals import sql
from approvals.lifecycle.case import Case
from approvals.models import Proposal
from approvals.models.proposals import RESTARTABLE
from approvals.sql import Among, Prepared


@Prepared
def _successors() -> QuerySet[Any, Any]:
    return Proposal.objects.filter(Among("follows", "ids"), follows__isnull=False).values_list("follows", "id")


@Prepared
def _originals() -> QuerySet[Any, Any]:
    return Proposal.objects.filter(Among("id", "ids")).values_list("id", "follows", "status", "attention")


def fetch(cases: Mapping[UUID, Case]) -> None:
    ended = [case.id for case in cases.values() if case.status in RESTARTABLE]
    for original, successor in _successors(ids=ended) if ended else ():
        cases[original].successor_id = successor
    # One step back at a time. No proposal has two successors, so each step has one row for each case.
    heirs = {case.proposal.follows_id: case for case in cases.values() if case.proposal.follows_id}
    seen: set[tuple[UUID, Case]] = set()
    while heirs:
        steps, heirs = heirs, {}
        for original, follows, status, attention in _originals(ids=list(steps)):
            case = steps[original]
            case.original_in_doubt |= not sql.new(Proposal, status=status, attention=attention).had_no_effect
            # Only SQL can make a circle.
            if follows and (follows, case) not in seen:
                seen.add((follows, case))
                heirs[follows] = case
