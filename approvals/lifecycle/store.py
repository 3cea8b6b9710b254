"""Loading cases and saving their changes, in a fixed number of statements for any number of proposals."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any
from uuid import UUID

from django.contrib.auth import get_user_model
from django.db import transaction
from django.db.models import F, FilteredRelation, Model, Q, QuerySet

from approvals import clock, keys, sql
from approvals.errors import Refusal
from approvals.lifecycle import upkeep, wake
from approvals.lifecycle.case import Case
from approvals.models import ActionType, Approval, Execution, Proposal, Revision, Service
from approvals.signals import changed
from approvals.sql import Among, Columns, Prepared

LEASE = 3000
"""How long other workers leave due work to the one that took it. It saves effort; the row's lock gives safety."""

_PROPOSAL_STATE = (
    *("updated_at", "token_id", "editors", "revision_number", "target", "target_key", "amount", "currency"),
    *("status", "code", "detail", "attention", "standing", "closes_at", "due_at", "leased_until", "tries"),
    *("check_at", "event_count", "event_sha256", "seal"),
)
_EXECUTION_STATE = (
    *("attempt_count", "open_until", "doubts", "doubted_at", "stopped", "accepted_at", "provider_ref", "result"),
    *("verified", "reason", "finding", "looked_at", "resolved_by"),
)
_proposal_state, _execution_state = attrgetter(*_PROPOSAL_STATE), attrgetter(*_EXECUTION_STATE)

_proposal = Columns(Proposal)
_revision = Columns(Revision, through="newest", without=["draft", "payload"])
_type = Columns(ActionType, through="type")
_execution = Columns(Execution, through="execution")
_service = Columns(Service, through="service")
_vote = Columns(Approval)


def _with_newest_revision(*paths: str) -> QuerySet[Any, Any]:
    newest = FilteredRelation("revisions", condition=Q(revisions__number=F("revision_number")))
    return Proposal.objects.filter(Among("id", "ids")).alias(newest=newest).values_list(*paths)


@Prepared
def _lock() -> QuerySet[Any, Any]:
    # Always in the same order, so that two batches cannot deadlock.
    return Proposal.objects.filter(Among("id", "ids")).order_by("id").select_for_update(no_key=True).values_list("id")


@Prepared
def _heads() -> QuerySet[Any, Any]:
    paths = [*_proposal.paths, *_revision.paths, *_type.paths, *_execution.paths, *_service.paths]
    return _with_newest_revision(*paths, "token__revoked_at")


@Prepared
def _votes() -> QuerySet[Any, Any]:
    return Approval.objects.filter(Among("proposal", "ids")).order_by("position").values_list(*_vote.paths)


@Prepared
def _roles() -> QuerySet[Any, Any]:
    return (
        get_user_model()._default_manager.filter(Among("pk", "ids"), is_active=True).values_list("pk", "groups__name")
    )


@Prepared
def _drafts() -> QuerySet[Any, Any]:
    return _with_newest_revision("id", "revision_number", "newest__draft")


@Prepared
def _payloads() -> QuerySet[Any, Any]:
    return _with_newest_revision("id", "revision_number", "newest__payload")


def load(ids: Collection[UUID], *, people: Collection[Any] = ()) -> dict[UUID, Case]:
    """The cases that exist, without their drafts and payloads. The roles of `people` are loaded with the voters'."""
    cases: dict[UUID, Case] = {}
    for row in _heads(ids=list(ids)) if ids else ():
        proposal, revision, action_type = _proposal.take(row), _revision.take(row), _type.take(row)
        assert proposal is not None
        assert action_type is not None
        execution, proposal.service = _execution.take(row), _service.take(row)
        # A missing revision reads as a broken seal, like any other tampering.
        revision = revision or Revision(proposal_id=proposal.id, number=proposal.revision_number, payload_size=0)
        case = Case(proposal, revision, action_type, now=0, execution=execution, token_revoked=row[0] is not None)
        case.sealed = keys.is_authentic("proposal", case.sealed_bytes(), proposal.seal)
        case.status_before = proposal.status
        cases[proposal.id] = case

    involved = {*people, *(case.proposal.user_id for case in cases.values())}
    for row in _votes(ids=list(cases)) if cases else ():
        if vote := _vote.take(row):
            cases[vote.proposal_id].votes.append(vote)
            involved.add(vote.user_id)
    roles = roles_of(involved - {None})
    now = clock.now() if cases else 0
    for case in cases.values():
        case.roles, case.now = roles, now
    return cases


def get(proposal_id: UUID, *, people: Collection[Any] = ()) -> Case:
    if case := load([proposal_id], people=people).get(proposal_id):
        return case
    raise unknown(proposal_id)


def unknown(proposal_id: object) -> Refusal:
    return Refusal("unknown-proposal", f"There is no proposal {proposal_id}.")


def roles_of(user_ids: Collection[Any]) -> dict[Any, frozenset[str]]:
    """The group names of each of these people who is active."""
    roles: dict[Any, frozenset[str]] = defaultdict(frozenset)
    for user_id, role in _roles(ids=list(user_ids)) if user_ids else ():
        roles[user_id] |= {role} if role else set()
    return dict(roles)


def fetch_content(cases: Collection[Case], *, payload: bool = True) -> None:
    """Load the drafts, and the payloads, which otherwise take a statement each on first use."""
    for name, query in [("draft", _drafts), ("payload", _payloads)][: 2 if payload else 1]:
        wanted = {(case.id, case.revision.number): case for case in cases if name not in vars(case.revision)}
        for proposal_id, number, content in query(ids=[key[0] for key in wanted]) if wanted else ():
            if content is not None and (case := wanted.get((proposal_id, number))):
                setattr(case.revision, name, content)


@contextmanager
def locked(
    ids: Collection[UUID], *, people: Collection[Any] = (), leasing: bool = False, durable: bool = False
) -> Iterator[dict[UUID, Case]]:
    """Lock these proposals, bring them up to date, and save what the block changes, all in one transaction.

    With `leasing`, the caller means to do any work that is left due, and no worker is woken for it.
    """
    with transaction.atomic(durable=durable):
        _lock(ids=list(ids))
        cases = load(ids, people=people)
        before = {case: _snapshot(case) for case in cases.values()}
        for case in cases.values():
            upkeep.catch_up(case)
        yield cases
        for case, (proposal, execution) in before.items():
            _settle(case, leasing=leasing)
            if _proposal_state(case.proposal) != proposal:
                case.amended.append((case.proposal, _PROPOSAL_STATE))
            if case.execution and execution and _execution_state(case.execution) != execution:
                case.amended.append((case.execution, _EXECUTION_STATE))
        _save(list(cases.values()), leasing=leasing)


def create(cases: Sequence[Case], *, leasing: bool) -> None:
    """Save new proposals, inside the caller's transaction."""
    for case in cases:
        _settle(case, leasing=leasing)
        case.added.insert(0, case.proposal)
    _save(cases, leasing=leasing)


def recheck(proposals: QuerySet[Proposal]) -> None:
    """Have the sweep look at these at once, because something that they depend on has changed."""
    # A row that is locked is being brought up to date anyway, and waiting for it could deadlock.
    waiting = proposals.filter(check_at__isnull=False).select_for_update(skip_locked=True, no_key=True, of=["self"])
    with transaction.atomic():
        Proposal.objects.filter(pk__in=waiting.values("pk")).update(check_at=0)


def is_due(case: Case) -> bool:
    return case.proposal.due_at is not None and case.proposal.due_at <= case.now


def _snapshot(case: Case) -> tuple[object, object]:
    return _proposal_state(case.proposal), case.execution and _execution_state(case.execution)


def _settle(case: Case, *, leasing: bool) -> None:
    row = case.proposal
    upkeep.schedule(case)
    if case.foreign:
        return
    if leasing or not is_due(case):
        row.leased_until = case.now + LEASE if is_due(case) else 0
    # A broken seal stays broken: saving must not vouch for what somebody else wrote.
    row.seal = keys.mac("proposal", case.sealed_bytes()) if case.sealed else ""


def _save(cases: Sequence[Case], *, leasing: bool) -> None:
    amended: dict[tuple[type[Model], tuple[str, ...]], list[Model]] = defaultdict(list)
    added: dict[type[Model], list[Model]] = defaultdict(list)
    for case in cases:
        for row, names in case.amended:
            amended[type(row), names].append(row)
        for row in (*case.added, *case.events):
            added[type(row)].append(row)
        case.amended, case.added = [], []
    for rows in added.values():
        sql.insert(rows)
    for (_, names), rows in amended.items():
        sql.update(rows, names)
    if eventful := [case for case in cases if case.events]:
        changed.send(Case, cases=eventful)
    if not leasing and any(is_due(case) for case in eventful):
        transaction.on_commit(wake.workers)
