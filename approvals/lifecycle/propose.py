"""Proposing: one action or many, under their idempotency keys."""

import logging
import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import IntegrityError, transaction
from django.db.models import QuerySet, Subquery

from adapters import jsontext
from adapters.base import Action
from approvals import clock, conf, keys, registry
from approvals.actors import POLICY, Actor
from approvals.audit.events import text_sha256
from approvals.errors import Refusal, unwrap
from approvals.lifecycle import access, advance, drafting, fields, govern, hooks, quotas, store, verify, votes, window
from approvals.lifecycle.case import Case, execution_key
from approvals.models import ActionType, AuditEvent, Decision, Proposal
from approvals.sql import Among, Columns, Prepared

logger = logging.getLogger(__name__)

FIELDS = ("type", "target", "draft", "window", "reason", "context", "requested_by", "group")


@dataclass(frozen=True)
class Submission:
    """`fields` is the request as it came. It is checked here, after its key has been looked up."""

    fields: Any
    key: str | None = None
    follows: Proposal | None = None


@dataclass
class Proposed:
    case: Case
    replayed: bool = False


@dataclass
class _Ready:
    case: Case
    drafted: drafting.Drafted
    wants_direct: bool


def propose(submission: Submission, *, actor: Actor) -> Proposed:
    """Store one proposal. A direct run starts here, as soon as the caller's transaction, if any, commits."""
    proposed = unwrap(propose_many([submission], actor=actor, leasing=True)[0])
    if not proposed.replayed and proposed.case.proposal.direct:

        def run() -> None:
            proposed.case = advance.as_far_as_due(proposed.case)

        transaction.on_commit(run, robust=True)
    return proposed


def propose_many(submissions: Sequence[Submission], *, actor: Actor, leasing: bool = False) -> list[Proposed | Refusal]:
    """Each submission has its own result. Unless the caller is `leasing` them, workers take the direct runs."""
    if len(submissions) > registry.MAX_BATCH:
        raise Refusal("too-large", f"One call takes at most {registry.MAX_BATCH} proposals.")
    hashed = ["" if each.key is None else key_sha256(each.key, actor) for each in submissions]
    results: dict[int, Proposed | Refusal] = {}

    def answer_replays() -> bool:
        open_keys = {at: key for at, key in enumerate(hashed) if key and not isinstance(results.get(at), Proposed)}
        originals = _originals(open_keys.values())
        found = {at: originals[key] for at, key in open_keys.items() if key in originals}
        was_new = any(at not in results for at in found)
        results.update({at: _replay(original, submissions[at], actor) for at, original in found.items()})
        return was_new

    answer_replays()
    while len(results) < len(submissions):
        # Of several items under one key, the first is stored and the others are its replays.
        firsts = {hashed[at] or at: at for at in reversed(range(len(submissions))) if at not in results}
        turn = sorted(firsts.values())
        try:
            stored = _store([(submissions[at], hashed[at]) for at in turn], actor, leasing)
        except IntegrityError:
            if answer_replays():  # Another request under one of these keys got there first.
                continue
            raise
        results.update(zip(turn, stored, strict=True))
        # This also covers a denial that was caused by the effect of a parallel request under the same key.
        answer_replays()
    answers = [results[at] for at in range(len(submissions))]
    replays = [answer for answer in answers if isinstance(answer, Proposed) and answer.replayed]
    if landed := [replay for replay in replays if verify.applies(replay.case)]:
        transaction.on_commit(lambda: hooks.each(_verify_again, landed, slow=True), robust=True)
    return answers


def _verify_again(replay: Proposed) -> None:
    replay.case = verify.verify(replay.case, replayed=True)


def key_sha256(key: str, actor: Actor) -> str:
    return keys.sha256(f"{actor.scope} {key}".encode(errors="surrogatepass"))


@Prepared
def _under_keys() -> QuerySet[Any, Any]:
    return Proposal.objects.filter(Among("key_sha256", "keys")).values_list("id")


def _originals(hashed: Iterable[str]) -> dict[str | None, Case]:
    ids = [row[0] for row in _under_keys(keys=wanted)] if (wanted := list(hashed)) else []
    return {case.proposal.key_sha256: case for case in store.load(ids).values()}


def _request_sha256(type_name: str, target: str, draft: Mapping[str, Any]) -> str:
    # The window is left out, because an agent that replays a call computes it from a new "now".
    return keys.sha256(jsontext.dumps([type_name.lower(), target, draft], sort_keys=True))


def _replay(original: Case, submission: Submission, actor: Actor) -> Proposed | Refusal:
    given = submission.fields if isinstance(submission.fields, Mapping) else {}
    try:
        name, target = (fields.text(given.get(name), name) for name in ("type", "target"))
        same = _request_sha256(name, target, fields.draft(given.get("draft"))) == original.proposal.request_sha256
    except Refusal:
        same = False
    if not same:
        message = "This key was used for a proposal with another type, target or draft. Use a new key for a new action."
        return Refusal("idempotency-key-reused", message, path="Idempotency-Key")
    return Proposed(original, replayed=True) if access.may_use(actor, original.type.name) else _not_allowed()


def _not_allowed() -> Refusal:
    return Refusal("type-not-allowed", "This token may not use this action type.", path="type")


_type = Columns(ActionType)


@Prepared
def _types() -> QuerySet[Any, Any]:
    last_event = Subquery(AuditEvent.objects.order_by("-id").values("id")[:1])
    return (
        ActionType.objects.filter(Among("name", "names"))
        .order_by()
        .values_list(*_type.paths, last_event, clock.DatabaseTime())
    )


def _store(items: Sequence[tuple[Submission, str]], actor: Actor, leasing: bool) -> list[Proposed | Refusal]:
    found = [_attempt(_definition_for, submission, actor) for submission, _ in items]
    definitions = {each for each in found if isinstance(each, registry.Definition)}
    rows, last_event, now = _rows_of(definitions)

    def prepare(at: int) -> _Ready | Refusal:
        if isinstance(definition := found[at], Refusal):
            return definition
        return _attempt(_prepare, *items[at], actor, rows[definition.name], now)  # type: ignore[no-any-return]

    slow = any(hooks.asks_the_provider(definition.adapter) for definition in definitions)
    results = hooks.each(prepare, range(len(items)), slow=slow)
    ready = [result for result in results if isinstance(result, _Ready)]
    crowded = _admit(ready, actor, last_event, leasing) if ready else []
    full = Refusal("too-many-pending", f"{conf.max_pending():,} of this proposer's proposals are already undecided.")
    return [
        result if isinstance(result, Refusal) else full if result.case in crowded else Proposed(result.case)
        for result in results
    ]


def _attempt(work: Any, *args: Any) -> Any:
    try:
        return work(*args)
    except Refusal as refusal:
        return refusal


def _definition_for(submission: Submission, actor: Actor) -> registry.Definition:
    if submission.key is not None:
        fields.text(submission.key, "key", required=True)
    name = fields.text(fields.only(submission.fields, FIELDS).get("type"), "type", required=True)
    if (definition := registry.find(name)) is None:
        raise Refusal("unknown-action-type", f"There is no action type {name!r}.", path="type")
    if not access.may_use(actor, definition.name):
        raise _not_allowed()
    return definition


def _rows_of(definitions: set[registry.Definition]) -> tuple[dict[str, ActionType], int, int]:
    """The types' rows, the id of the newest event, and the time."""
    rows, last_event, sample, asked = {}, 0, None, clock.ask()
    for values in _types(names=[definition.name for definition in definitions]) if definitions else ():
        if row := _type.take(values):
            rows[row.name], last_event, sample = row, values[0] or 0, (asked, values[1])
    if stale := [each for each in definitions if each.name not in rows or rows[each.name].definition != each.mirror]:
        govern.mirror(stale)
        rows = ActionType.objects.in_bulk([definition.name for definition in definitions])
    return rows, last_event, clock.now(sample)


def _new_id() -> UUID:
    """A version 7 UUID. Ids in order of time keep the indexes compact, and a batch in the order given."""
    milliseconds, rest = divmod(time.time_ns(), 1_000_000)
    return UUID(int=milliseconds << 80 | 7 << 76 | (rest * 4096 // 1_000_000) << 64 | 2 << 62 | secrets.randbits(62))


def _prepare(submission: Submission, hashed_key: str, actor: Actor, row: ActionType, now: int) -> _Ready:
    given, definition, proposal_id = submission.fields, registry.definitions[row.name.lower()], _new_id()
    target, draft = fields.text(given.get("target"), "target", required=True), fields.draft(given.get("draft"))
    bounds = window.parse(given.get("window"), now=now, widest=clock.ms(definition.max_window))
    requested_by, requester_id = fields.requester(given.get("requested_by"), required=definition.require_requester)
    context_text, context_url = fields.context(given.get("context"))
    follows = submission.follows
    proposal = Proposal(
        id=proposal_id,
        type=row,
        created_at=now,
        proposer=actor.name,
        service=follows.service if follows else actor.service,
        token=actor.token,
        user_id=actor.user_id,
        requested_by=requested_by,
        requester_id=requester_id,
        follows=follows,
        key_sha256=hashed_key or None,
        request_sha256=_request_sha256(row.name, target, draft),
        reason=fields.text(given.get("reason"), "reason"),
        context_text=context_text,
        context_url=context_url,
        group=fields.text(given.get("group"), "group"),
    )
    action = Action(row.name, target, draft, execution_key(proposal_id), actor.name, requested_by or None, now)
    drafted = drafting.draft_revision(definition, action, bounds, proposal_id=proposal_id, number=1, author=actor)
    case = Case(proposal, drafted.revision, row, now, roles={actor.user_id: frozenset()})
    return _Ready(case, drafted, follows is None and _matches_direct(case, action))


def _matches_direct(case: Case, action: Action) -> bool:
    direct = case.defined.direct
    if direct is None or case.now + case.policy.ttl < case.not_before:
        return False
    try:
        return bool(direct.when(action))
    except Exception as error:
        logger.warning("Direct.when raised %s, so a person decides.", type(error).__name__, extra={"proposal": case.id})
        return False


def _admit(ready: Sequence[_Ready], actor: Actor, last_event: int, leasing: bool) -> list[Case]:
    """Store all that fit under the proposer's limits, and return the rest."""
    with transaction.atomic():
        hopeful = [each for each in ready if each.wants_direct]
        granted = quotas.grant_direct(actor, [each.case.defined for each in hopeful], now=ready[0].case.now)
        for each, is_direct in zip(hopeful, granted, strict=True):
            each.case.proposal.direct = is_direct
        held = [each.case for each in ready if not each.case.proposal.direct]
        crowded = held[quotas.room_for_pending(actor, len(held), last_event=last_event) :] if held else []
        admitted = [_open(each, actor) for each in ready if each.case not in crowded]
        # In the order of their keys, so that two batches with keys in common cannot deadlock.
        store.create(sorted(admitted, key=lambda case: case.proposal.key_sha256 or ""), leasing=leasing)
    return crowded


def _open(ready: _Ready, actor: Actor) -> Case:
    case, row = ready.case, ready.case.proposal
    claims = {
        name: text_sha256(getattr(row, name)) for name in ("reason", "context_text", "context_url", "requested_by")
    }
    case.record(
        "approval.requested",
        actor=actor,
        type=row.type_id,
        user=None if row.user_id is None else str(row.user_id),
        requester=None if row.requester_id is None else str(row.requester_id),
        follows=row.follows_id,
        claims_sha256={name: sha256 for name, sha256 in claims.items() if sha256},
        **drafting.adopt(case, ready.drafted),
    )
    if row.direct:
        votes.cast(case, Decision.APPROVE, actor=POLICY)
    return case
