"""Checking and rendering new proposals, and storing those that pass."""

import logging
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet, Subquery
from msgspec import Raw

from adapters.base import Action
from approvals import clock, conf, sql
from approvals.actors import POLICY, Actor
from approvals.audit import restore
from approvals.audit.events import text_sha256
from approvals.errors import Refusal, outcome_of
from approvals.lifecycle import access, drafting, fields, govern, hooks, idempotency, quotas, store, votes, window
from approvals.lifecycle.case import Case, execution_key
from approvals.models import ActionType, AuditEvent, Decision, Proposal
from approvals.models.proposals import CLAIMS
from approvals.registry import Definition, find
from approvals.sql import Among, Columns, Prepared

logger = logging.getLogger(__name__)

FIELDS = ("type", "target", "draft", "window", "reason", "context", "requested_by", "group")


@dataclass
class Submission:
    """`fields` is the request as it came. It is checked only after its key has been looked up."""

    fields: Any
    key: str | None = None
    follows: Proposal | None = None


@dataclass(frozen=True)
class _State:
    """What intake needs from the database, read in one statement."""

    types: dict[str, ActionType]
    last_event: int
    now: int
    may_run_directly: bool


@dataclass(frozen=True)
class _Ready:
    case: Case
    drafted: drafting.Drafted
    wants_direct: bool


def take_in(submissions: Sequence[Submission], actor: Actor, *, leasing: bool) -> list[Case | Refusal]:
    """Raises `IntegrityError`, and stores none of them, if one of their keys has been taken meanwhile."""
    types = [outcome_of(_definition_for, submission, actor) for submission in submissions]
    definitions = {each for each in types if isinstance(each, Definition)}
    state = _read_state(definitions)

    def prepare(pair: tuple[Submission, Definition | Refusal]) -> _Ready | Refusal:
        submission, definition = pair
        if isinstance(definition, Refusal):
            return definition
        return outcome_of(_prepare, submission, definition, actor, state)

    slow = any(hooks.asks_the_provider(definition.adapter) for definition in definitions)
    prepared = hooks.each(prepare, list(zip(submissions, types, strict=True)), slow=slow)
    ready = [each for each in prepared if isinstance(each, _Ready)]
    crowded = _admit(ready, actor, state, leasing=leasing) if ready else {}
    return [each if isinstance(each, Refusal) else crowded.get(each.case, each.case) for each in prepared]


def _definition_for(submission: Submission, actor: Actor) -> Definition:
    if submission.key is not None:
        fields.text(submission.key, "key", required=True)
    name = fields.text(fields.only(submission.fields, FIELDS).get("type"), "type", required=True)
    if (definition := find(name)) is None:
        raise Refusal("unknown-action-type", f"There is no action type {name!r}.", path="type")
    access.check_use(actor, definition.name)
    return definition


_type = Columns(ActionType)


@Prepared
def _types() -> QuerySet[Any, Any]:
    last_event = Subquery(AuditEvent.objects.order_by("-id").values("id")[:1])
    rows = ActionType.objects.filter(Among("name", "names")).order_by()
    return rows.values_list(*_type.paths, last_event, Subquery(restore.end_of_hold()), clock.DatabaseTime())


def _read_state(definitions: set[Definition]) -> _State:
    rows, last_event, held_until, sample, asked = {}, 0, 0, None, clock.ask()
    for values in _types(names=[definition.name for definition in definitions]) if definitions else ():
        if row := _type.take(values):
            rows[row.name], last_event, held_until, sample = row, values[0] or 0, values[1], (asked, values[2])
    if stale := [each for each in definitions if each.name not in rows or rows[each.name].definition != each.mirror]:
        govern.mirror(stale)
        rows = ActionType.objects.in_bulk([definition.name for definition in definitions])
        held_until = restore.end_of_hold().first() or 0
    now = clock.now(sample)
    return _State(rows, last_event, now, may_run_directly=now >= (held_until or 0))


def _new_id() -> UUID:
    """A version 7 UUID. Ids in order of time keep the indexes compact, and a batch in the order given."""
    milliseconds, rest = divmod(time.time_ns(), 1_000_000)
    return UUID(int=milliseconds << 80 | 7 << 76 | (rest * 4096 // 1_000_000) << 64 | 2 << 62 | secrets.randbits(62))


def _prepare(submission: Submission, definition: Definition, actor: Actor, state: _State) -> _Ready:
    row, now = state.types[definition.name], state.now
    given, follows, proposal_id = submission.fields, submission.follows, _new_id()
    target, draft = fields.text(given.get("target"), "target", required=True), fields.draft(given.get("draft"))
    bounds = window.parse(given.get("window"), now=now, widest=clock.ms(definition.max_window))
    requested_by, requester_id = fields.requester(given.get("requested_by"), required=definition.require_requester)
    context_text, context_url = fields.context(given.get("context"))
    proposal = sql.new(
        Proposal,
        id=proposal_id,
        type_id=row.name,
        created_at=now,
        proposer=actor.name,
        token_id=actor.token.pk if actor.token else None,
        user_id=actor.user_id,
        requested_by=requested_by,
        requester_id=requester_id,
        follows_id=follows.pk if follows else None,
        key_sha256=None if submission.key is None else idempotency.key_sha256(submission.key, actor),
        request_sha256=idempotency.request_sha256(row.name, target, draft),
        reason=fields.text(given.get("reason"), "reason"),
        context_text=context_text,
        context_url=context_url,
        group=fields.text(given.get("group"), "group"),
    )
    proposal.service = follows.service if follows else actor.service
    if follows:
        proposal.editors = follows.authors  # The draft is still their work.
    action = Action(row.name, target, draft, execution_key(proposal_id), actor.name, requested_by or None, now)
    drafted = drafting.draft_revision(definition, action, bounds, proposal_id=proposal_id, number=1, author=actor)
    # Parsed, a draft can take five times its size. It is wanted again only if another request races for its key.
    submission.fields = {**given, "draft": Raw(drafted.revision.draft)}
    case = Case(proposal, drafted.revision, row, now, roles={actor.user_id: frozenset()})
    return _Ready(case, drafted, state.may_run_directly and follows is None and _matches_direct(case, action))


def _matches_direct(case: Case, action: Action) -> bool:
    direct = case.defined.direct
    if direct is None or case.now < case.approvable_from:
        return False
    try:
        return bool(direct.when(action))
    except Exception as error:
        logger.warning("Direct.when raised %s, so a person decides.", type(error).__name__, extra={"proposal": case.id})
        return False


def _admit(ready: Sequence[_Ready], actor: Actor, state: _State, *, leasing: bool) -> dict[Case, Refusal]:
    """Store all that fit under the proposer's limits, and refuse the rest."""
    with transaction.atomic():
        hopeful = [each.case for each in ready if each.wants_direct]
        granted = quotas.grant_direct(actor, [case.defined for case in hopeful], now=state.now)
        for case, is_direct in zip(hopeful, granted, strict=True):
            case.proposal.direct = is_direct
        held = [each.case for each in ready if not each.case.proposal.direct]
        room = quotas.room_for_pending(actor, len(held), last_event=state.last_event) if held else 0
        full = f"{conf.max_pending():,} of this proposer's proposals are already undecided."
        crowded = {case: Refusal("too-many-pending", full) for case in held[room:]}
        admitted = [_open(each, actor) for each in ready if each.case not in crowded]
        # In the order of their keys, so that two batches with keys in common cannot deadlock.
        store.create(sorted(admitted, key=lambda case: case.proposal.key_sha256 or ""), leasing=leasing)
    return crowded


def _open(ready: _Ready, actor: Actor) -> Case:
    case, row = ready.case, ready.case.proposal
    case.record(
        "approval.requested",
        actor=actor,
        type=row.type_id,
        user=None if row.user_id is None else str(row.user_id),
        requester=None if row.requester_id is None else str(row.requester_id),
        follows=row.follows_id,
        claims_sha256={name: text_sha256(text) for name in CLAIMS if (text := getattr(row, name))},
        **drafting.adopt(case, ready.drafted),
    )
    if row.direct:
        votes.cast(case, Decision.APPROVE, actor=POLICY)
    return case
