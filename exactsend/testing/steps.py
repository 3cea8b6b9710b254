"""Playing the approvers, the worker and the clock in a test. Each step is the real transition, with every guard on."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any
from unittest.mock import patch
from uuid import UUID

from django.contrib.auth.base_user import AbstractBaseUser

from adapters.base import Adapter
from approvals import clock, registry
from approvals.actors import OPERATOR, Actor
from approvals.errors import Refusal
from approvals.lifecycle import advance, decide, govern, people, store, sweep
from approvals.models import AuditEvent, Decision, Proposal
from exactsend.testing.clock import PinnedClock
from exactsend.testing.isolation import require_test_database, require_test_run

ProposalOrId = Proposal | UUID | str


def approver(person: AbstractBaseUser | str, *roles: str) -> Any:
    """Give these roles, and access to the console, to a user or to a user name, which is added if it is new."""
    require_test_database()
    user: Any = (people.find(person) or people.add(person, actor=OPERATOR)) if isinstance(person, str) else person
    people.set_access(user, roles=[*people.roles_of(user), *roles], admin=user.is_superuser, actor=OPERATOR)
    return user


def approve(proposal: ProposalOrId, *, by: AbstractBaseUser, comment: str = "") -> Proposal:
    """Cast one vote on the newest revision, or raise the `Refusal` that the console would show. Nothing is sent."""
    return _decide(proposal, Decision.APPROVE, by, comment)


def reject(proposal: ProposalOrId, *, by: AbstractBaseUser, comment: str = "") -> Proposal:
    return _decide(proposal, Decision.REJECT, by, comment)


def request_changes(proposal: ProposalOrId, *, by: AbstractBaseUser, comment: str) -> Proposal:
    return _decide(proposal, Decision.REQUEST_CHANGES, by, comment)


def _decide(proposal: ProposalOrId, decision: Decision, user: AbstractBaseUser, comment: str) -> Proposal:
    require_test_database()
    case = store.get(_id_of(proposal))
    ballot = decide.Ballot(case.id, case.revision.digest)
    return decide.decide(ballot, decision, actor=Actor.person(user), comment=comment).case.proposal


def run_due() -> None:
    """Do what beat and a worker would do now: lapse, expire, send, recover and verify.

    It stays on the caller's connection, so it sees what a `TestCase` has not committed.
    """
    require_test_database()
    govern.mirror()
    sweep.sweep()
    due = Proposal.objects.order_by("closes_at", "id").values_list("id", flat=True)
    taken: list[UUID] = []
    # One action may propose another, so the queue is read again after each.
    while proposal_id := due.filter(due_at__lte=clock.now()).exclude(id__in=taken).first():
        taken.append(proposal_id)
        advance.as_far_as_due(store.get(proposal_id))


def events(proposal: ProposalOrId) -> list[str]:
    """The names of a proposal's audit events, oldest first."""
    history = AuditEvent.objects.filter(subject=_id_of(proposal)).order_by("position")
    return list(history.values_list("name", flat=True))


def _id_of(proposal: ProposalOrId) -> UUID:
    return proposal.id if isinstance(proposal, Proposal) else UUID(str(proposal))


@contextmanager
def pinned_clock(at: datetime | int | None = None) -> Iterator[PinnedClock]:
    """Stop exactsend's clock in this process: at an aware datetime, at epoch milliseconds, or at the present."""
    require_test_run()
    if isinstance(at, datetime):
        if at.utcoffset() is None:
            raise ValueError("pinned_clock needs a datetime with a time zone.")
        at = clock.from_datetime(at)
    with clock.use(pinned := PinnedClock(time.time_ns() // 1_000_000 if at is None else at)):
        yield pinned


@contextmanager
def use_adapter(type_name: str, adapter: Adapter) -> Iterator[None]:
    """Have an action type send through another adapter, such as one that points at a fake. Its policy stays."""
    require_test_run()
    if (definition := registry.find(type_name)) is None:
        raise Refusal("unknown-action-type", f"There is no action type {type_name!r}.")
    with patch.dict(registry.definitions, {definition.name.lower(): replace(definition, adapter=adapter)}):
        yield
