"""Loading cases and saving their changes, in a fixed number of statements for any number of proposals."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any
from uuid import UUID

from django.contrib.auth import get_user_model
from django.db import models, transaction
from django.db.models import F, FilteredRelation, Q, QuerySet, When

from approvals import clock, keys, sql
from approvals.errors import Refusal
from approvals.lifecycle import lineage, upkeep, wake
from approvals.lifecycle.case import Case
from approvals.models import ActionType, Approval, Execution, Proposal, Revision, Service
from approvals.signals import changed
from approvals.sql import Among, Columns, Prepared

LEASE = 3000
"""How long other workers leave due work to the one that took it. It saves effort; the row's lock gives safety."""

_PROPOSAL_STATE = (
    *("updated_at", "token_id", "editors", "revision_number", "target", "target_key", "amount", "currency"),
    *("status", "code", "detail", "attention", "standing", "closes_at", "due_at", "leased_until", "tries"),
    *("check_at", "event_count", "event_sha256", "seal", "wanted_roles"),
)
_EXECUTION_STATE = (
    *("attempt_count", "open_until", "doubts", "doubted_at", "stopped", "accepted_at", "provider_ref", "result"),
    *("verified", "reason", "finding", "looked_at", "resolved_by"),
)
_proposal_state, _execution_state = attrgetter(*_PROPOSAL_STATE), attrgetter(*_EXECUTION_STATE)

_CONTENT = ("draft", "payload")
_proposal = Columns(Proposal)
_revision = Columns(Revision, through="newest", without=_CONTENT)
_type = Columns(ActionType, through="type")
_execution = Columns(Execution, through="execution")
_service = Columns(Service, through="service")
_vote = Columns(Approval)


def _with_newest_revision(*paths: Any) -> QuerySet[Any, Any]:
    newest = FilteredRelation("revisions", condition=Q(revisions__number=F("revision_number")))
    return Proposal.objects.filter(Among("id", "ids")).alias(newest=newest).values_list(*paths)


@Prepared
def _lock() -> QuerySet[Any, Any]:
    # Always in the same order, so that two batches cannot deadlock.
    rows = Proposal.objects.filter(Among("id", "ids")).order_by("id")
    return rows.select_for_update(no_key=True).values_list("id", "seal")


def _heads_and(*more: Any) -> QuerySet[Any, Any]:
    paths = [*_proposal.paths, *_revision.paths, *_execution.paths, *_type.paths, *_service.paths]
    return _with_newest_revision(*paths, "token__revoked_at", *more, clock.DatabaseTime())


_heads = Prepared(_heads_and)


@Prepared
def _heads_with_content() -> QuerySet[Any, Any]:
    small = (When(newest__payload_size__lte=sql.BULKY, then=f"newest__{name}") for name in _CONTENT)
    return _heads_and(*map(models.Case, small))


@Prepared
def _votes() -> QuerySet[Any, Any]:
    return Approval.objects.filter(Among("proposal", "ids")).order_by("position").values_list(*_vote.paths)


@Prepared
def _roles() -> QuerySet[Any, Any]:
    active = get_user_model()._default_manager.filter(Among("pk", "ids"), is_active=True)
    return active.values_list("pk", "is_staff", "groups__name")


def _content(*names: str) -> Prepared:
    return Prepared(lambda: _with_newest_revision("id", "revision_number", *(f"newest__{name}" for name in names)))


_contents = {names: _content(*names) for names in [("draft",), ("payload",), _CONTENT]}


def load(ids: Collection[UUID], *, people: Collection[Any] = ()) -> dict[UUID, Case]:
    """The cases that exist, without their drafts and payloads. The roles of `people` are loaded with the voters'."""
    cases = load_without_votes(ids)
    fetch_votes(cases.values(), people=people)
    lineage.fetch(cases)
    return cases


def load_without_votes(ids: Collection[UUID], *, content: bool = False) -> dict[UUID, Case]:
    """Such a case counts as not approved until `fetch_votes` has completed it. `content` leaves out what is bulky."""
    asked, read = clock.ask(), _heads_with_content if content else _heads
    if not (rows := read(ids=list(ids)) if ids else []):
        return {}
    now = clock.now((asked, rows[-1][-1]))
    shared: dict[Any, Any] = {}
    return {case.id: case for case in (_case(row, now, shared) for row in rows)}


def fetch_votes(cases: Collection[Case], *, people: Collection[Any] = ()) -> None:
    # Every vote has an event, so a proposal whose only event is its first has none.
    voted = {case.id: case for case in cases if case.proposal.event_count > 1}
    involved = {*people, *(case.proposal.user_id for case in cases)}
    for row in _votes(ids=list(voted)) if voted else ():
        if vote := _vote.take(row):
            voted[vote.proposal_id].votes.append(vote)
            involved.add(vote.user_id)
    roles = roles_of(involved - {None}) if cases else {}
    for case in cases:
        case.roles = roles


def _case(row: list[Any], now: int, shared: dict[Any, Any]) -> Case:
    proposal, revision, execution = _proposal.take(row), _revision.take(row), _execution.take(row)
    action_type = _type.take(row, shared)
    assert proposal is not None
    assert action_type is not None
    proposal.service = _service.take(row, shared)
    # A missing revision reads as a broken seal, like any other tampering.
    revision = revision or Revision(proposal_id=proposal.id, number=proposal.revision_number, payload_size=0)
    token_revoked_at, *content, _ = row
    if any(content):
        revision.draft, revision.payload = content
    case = Case(proposal, revision, action_type, now, execution, token_revoked=token_revoked_at is not None)
    case.sealed = keys.is_authentic("proposal", case.sealed_bytes(), proposal.seal)
    case.status_before = proposal.status
    return case


def get(proposal_id: UUID, *, people: Collection[Any] = ()) -> Case:
    if case := load([proposal_id], people=people).get(proposal_id):
        return case
    raise unknown(proposal_id)


def unknown(proposal_id: object) -> Refusal:
    return Refusal("unknown-proposal", f"There is no proposal {proposal_id}.")


def roles_of(user_ids: Collection[Any]) -> dict[Any, frozenset[str]]:
    """The group names of each of these people who is active. Only staff hold any."""
    roles: dict[Any, frozenset[str]] = defaultdict(frozenset)
    for user_id, is_staff, role in _roles(ids=list(user_ids)) if user_ids else ():
        roles[user_id] |= {role} if role and is_staff else set()
    return dict(roles)


def fetch_content(cases: Collection[Case], *, payload: bool = True) -> None:
    """Load the drafts, and the payloads, which otherwise take a statement each on first use."""
    names = _CONTENT if payload else ("draft",)
    wanted = [case for case in cases if any(name not in vars(case.revision) for name in names)]
    _fetch([case for case in wanted if not is_bulky(case)], names)
    for case in filter(is_bulky, wanted):
        for name in names:
            if name not in vars(case.revision):
                _fetch([case], (name,))


def is_bulky(case: Case) -> bool:
    return case.revision.payload_size > sql.BULKY


def _fetch(cases: Sequence[Case], names: tuple[str, ...]) -> None:
    revisions = {(case.id, case.revision.number): case.revision for case in cases}
    for proposal_id, number, *content in _contents[names](ids=[case.id for case in cases]) if cases else ():
        if content[0] is not None and (revision := revisions.get((proposal_id, number))):
            vars(revision).update(zip(names, content, strict=True))


@contextmanager
def locked(
    ids: Collection[UUID], *, people: Collection[Any] = (), leasing: bool = False, known: Collection[Case] = ()
) -> Iterator[dict[UUID, Case]]:
    """Lock these proposals, bring them up to date, and save what the block changes, all in one transaction.

    With `leasing`, the caller means to do any work that is left due, and no worker is woken for it. Cases that are
    `known` from the caller's last transaction are not loaded again if their seals still match. Their policy and roles
    are then as they were, so nothing may be spent on them.
    """
    # The executor leases, and its transactions fail whole, so it is spared the savepoint.
    with transaction.atomic(savepoint=not leasing):
        seals = dict(map(tuple, _lock(ids=list(ids))))
        cases = {case.id: case for case in known if case.sealed and case.proposal.seal == seals.get(case.id)}
        now = clock.now() if cases else 0
        for case in cases.values():
            case.now, case.status_before, case.events = now, case.status, []
        cases |= load(seals.keys() - cases.keys(), people=people)
        before = {case: _snapshot(case) for case in cases.values()}
        try:
            for case in cases.values():
                upkeep.catch_up(case)
            yield cases
        except BaseException:
            for case in known:
                case.sealed = False  # Half changed, and so no longer known.
            raise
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
    eventful = [case for case in cases if case.events]
    if not leasing and any(map(is_due, eventful)):
        wake.workers()
    writes = sql.Writes()
    for case in cases:
        for row in (*case.added, *case.events):
            writes.insert(row)
        for row, names in case.amended:
            writes.update(row, names)
        case.amended, case.added = [], []
    writes.apply()
    if eventful:
        changed.send(Case, cases=eventful)
