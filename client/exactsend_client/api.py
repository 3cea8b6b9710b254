"""Each call of the API, written once for `Client` and `AsyncClient`."""

import logging
import math
import time
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from http import HTTPStatus
from typing import Any, Generic, TypeVar

from msgspec import Raw, Struct

from exactsend_client import errors, wire
from exactsend_client.connection import Connection, Steps, retry_after, spread
from exactsend_client.models import MOVING, ActionType, Event, NewProposal, Proposal, Revision

logger = logging.getLogger("exactsend_client")

T = TypeVar("T")
Id = str | uuid.UUID

MAX_BULK = 500
# Well under the server's limit, so that one request is quick and takes little of its memory.
_BULK_BYTES = 8_000_000
_CLAIMS = ("reason", "context", "requested_by", "group")
_ENDED = {"executed", "failed", "rejected", "canceled", "expired"}
_STATUSES = _ENDED | MOVING | {"changes_requested", "outcome_unknown", "verification_failed"}
_USUAL_PAUSE, _LONGEST_PAUSE = 1.0, 10.0
# A poll has this long to be answered even when the wait has no time left.
_LAST_POLL = 2.0


class Page(Struct, Generic[T]):
    results: list[T]
    next_cursor: str | None = None


class _Result(Struct):
    proposal: Proposal | None = None
    problem: dict[str, Any] = {}


def action_types(server: Connection) -> Steps[list[ActionType]]:
    """The action types that this token may use, with their limits and schemas."""
    return server.read((yield from server.call("GET", "action-types/")), Page[ActionType]).results


def propose(
    server: Connection,
    type: str,  # noqa: A002
    target: str,
    draft: Mapping[str, Any],
    *,
    key: str | None = None,
    within: timedelta | None = None,
    not_before: datetime | None = None,
    not_after: datetime | None = None,
    reason: str | None = None,
    context: str | Mapping[str, str] | None = None,
    requested_by: str | None = None,
    group: str | None = None,
) -> Steps[Proposal]:
    """Ask for an action. Its window opens at `not_before`, or now, and lasts `within`, or until `not_after`.

    The same `key` always gives the same proposal. Without one, only this call's own retries are covered.
    """
    key = wire.key_text(uuid.uuid4() if key is None else key)
    window = yield from _window(server, within, not_before, not_after)
    claims = _given(reason=reason, context=context, requested_by=requested_by, group=group)
    body = {"type": type, "target": target, "draft": draft, "window": window, **claims}
    return server.read((yield from server.call("POST", "proposals/", body=body, key=key)), Proposal)


def propose_many(server: Connection, proposals: Iterable[NewProposal]) -> Steps[list[Proposal | errors.Refused]]:
    """Propose any number, up to 500 to a request. Each has its own result, in order: a proposal or a refusal."""
    # All are encoded first, so that one which cannot be sent does not leave the work half done.
    bodies = []
    for index, each in enumerate(proposals):
        try:
            bodies.append((yield from _bulk_item(server, each)))
        except (TypeError, ValueError) as error:
            error.add_note(f"That is in item {index}. Nothing was proposed.")
            raise
    results = []
    for batch in _batches(bodies):
        try:
            reply = yield from server.call("POST", "proposals/bulk/", body={"proposals": batch})
        except errors.TooLarge as refusal:
            results += [_Result(problem=dict(refusal.data))] * len(batch)
        else:
            results += server.read(reply, Page[_Result]).results
    return [result.proposal or errors.from_problem(result.problem) for result in results]


def _bulk_item(server: Connection, item: NewProposal) -> Steps[Raw]:
    if not isinstance(item, NewProposal):
        raise TypeError(f"Each of the proposals must be a NewProposal, not {type(item).__name__}.")
    window = yield from _window(server, item.within, item.not_before, item.not_after)
    claims = _given(**{name: getattr(item, name) for name in _CLAIMS})
    action = {"type": item.type, "target": item.target, "draft": item.draft, "window": window}
    return Raw(wire.dumps({"key": wire.key_text(item.key), **action, **claims}))


def _batches(bodies: Iterable[Raw]) -> Iterator[list[Raw]]:
    batch: list[Raw] = []
    size = 0
    for body in bodies:
        if batch and (len(batch) == MAX_BULK or size + len(body) > _BULK_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(body)
        size += len(body)
    if batch:
        yield batch


def get(server: Connection, proposal_id: Id) -> Steps[Proposal]:
    """The proposal as it stands."""
    return server.read((yield from server.call("GET", _path(proposal_id))), Proposal)


def find(server: Connection, key: str) -> Steps[Proposal | None]:
    """The proposal made under `key`, without its draft, or None. It proposes nothing."""
    return next(iter((yield from page(server, {"key": wire.key_text(key)})).results), None)


def page(server: Connection, query: Mapping[str, Any]) -> Steps[Page[Proposal]]:
    return server.read((yield from server.call("GET", "proposals/", query=query)), Page[Proposal])


def filters(
    status: str | Collection[str] | None,
    type_name: str | None,
    group: str | None,
    created_after: datetime | None,
    created_before: datetime | None,
) -> dict[str, Any]:
    return _given(
        status=None if status is None else ",".join(sorted(_statuses(status, "status"))),
        type=type_name,
        group=group,
        created_after=created_after and wire.epoch_ms(created_after, "created_after"),
        created_before=created_before and wire.epoch_ms(created_before, "created_before"),
    )


def wait(
    server: Connection,
    proposal_id: Id,
    timeout: float | timedelta | None = None,
    *,
    until: str | Collection[str] | None = None,
) -> Steps[Proposal]:
    """Poll until the proposal is settled or needs the proposer, or else until it has ended or is in `until`.

    An outage is ridden out. After `timeout` seconds it raises `WaitTimeout`, or `Unavailable` if no poll was answered.
    """
    timeout = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    wanted = None if until is None else _ENDED | _statuses(until, "until")
    proposal, etag, outage, pause = None, "", None, _USUAL_PAUSE
    while True:
        patience = max(deadline - time.monotonic(), _LAST_POLL)
        try:
            reply = yield from server.call("GET", _path(proposal_id), etag=etag, once_within=patience)
        except errors.Unavailable as error:
            if outage is None:
                logger.warning("Still waiting for proposal %s. %s", proposal_id, error)
            pause = error.retry_after or (min(pause * 2, _LONGEST_PAUSE) if outage else _USUAL_PAUSE)
            outage = error
        else:
            if proposal is None or reply.status_code != HTTPStatus.NOT_MODIFIED:
                proposal, etag = server.read(reply, Proposal), reply.headers.get("ETag", "")
            if proposal.status in wanted if wanted else not proposal.moving:
                return proposal
            outage, pause = None, retry_after(reply) or _USUAL_PAUSE
        if (left := deadline - time.monotonic()) <= 0:
            break
        yield min(spread(pause), left)
    if proposal is None:
        raise outage or AssertionError
    late = errors.WaitTimeout(f"After {timeout} s, proposal {proposal.id} was last seen {proposal.status}.")
    late.proposal = proposal
    raise late from outage


def revise(
    server: Connection,
    proposal_id: Id,
    *,
    target: str | None = None,
    draft: Mapping[str, Any] | None = None,
    within: timedelta | None = None,
    not_before: datetime | None = None,
    not_after: datetime | None = None,
    digest: str | None = None,
) -> Steps[Proposal]:
    """Add a revision, which starts with no votes. `draft` is the whole new draft; what is left out stays.

    So does a bound of the window, but `within` makes a whole new window, as in `propose`.
    With the `digest` of the revision that you saw, it raises `StaleDigest` and does not overwrite a newer one.
    """
    window = None
    if within is not None or (not_before and not_after):
        window = yield from _window(server, within, not_before, not_after)
    elif bounds := _given(not_before=not_before, not_after=not_after):
        moved = {name: wire.epoch_ms(moment, name) for name, moment in bounds.items()}
        seen = (yield from get(server, proposal_id)).revision
        window, digest = (yield from _with_one_bound(server, seen, moved)), digest or seen.digest
    body = _given(target=target, draft=draft, window=window, digest=digest)
    # A repeat could undo an approver's edit that came between the two.
    reply = yield from server.call("POST", _path(proposal_id, "revisions/"), body=body, repeatable=False)
    return server.read(reply, Proposal)


def cancel(server: Connection, proposal_id: Id, *, comment: str | None = None) -> Steps[Proposal]:
    """Stop the action. Raises `AlreadyConsumed` when the send got there first."""
    reply = yield from server.call("POST", _path(proposal_id, "cancel/"), body=_given(comment=comment))
    return server.read(reply, Proposal)


def execute(server: Connection, proposal_id: Id) -> Steps[Proposal]:
    """Send an approved action now, without waiting for a worker. Every guard applies."""
    # A repeat would hear "already consumed", about its own first attempt.
    reply = yield from server.call("POST", _path(proposal_id, "execute/"), body={}, repeatable=False)
    return server.read(reply, Proposal)


def reconcile(server: Connection, proposal_id: Id) -> Steps[Proposal]:
    """Have the server ask the provider now what became of the send. It sends nothing."""
    return server.read((yield from server.call("POST", _path(proposal_id, "reconcile/"), body={})), Proposal)


def payload(server: Connection, proposal_id: Id, revision: int) -> Steps[bytes]:
    """The exact bytes of a revision."""
    return (yield from server.call("GET", _path(proposal_id, f"revisions/{revision:d}/payload/"))).content


def events(server: Connection, proposal_id: Id) -> Steps[list[Event]]:
    """The proposal's history, oldest first."""
    return server.read((yield from server.call("GET", _path(proposal_id, "events/"))), Page[Event]).results


def receipt(server: Connection, proposal_id: Id) -> Steps[bytes]:
    """The offline proof, as the file that `exactsend verify_receipt` reads."""
    return (yield from server.call("GET", _path(proposal_id, "receipt/"))).content


def _path(proposal_id: Id, rest: str = "") -> str:
    try:
        return f"proposals/{uuid.UUID(str(proposal_id).strip())}/{rest}"
    except ValueError:
        raise ValueError(f"{str(proposal_id)[:40]!r} is not a proposal's id, which is a UUID.") from None


def _statuses(given: str | Collection[str], name: str) -> set[str]:
    """An empty filter would match every proposal, and a misspelt `until` would never be met."""
    statuses = {each.strip().lower() for each in (given.split(",") if isinstance(given, str) else given)}
    if not statuses or statuses - _STATUSES:
        raise ValueError(f"{name} must be one or more of {', '.join(sorted(_STATUSES))}, not {given!r}.")
    return statuses


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _window(
    server: Connection, within: timedelta | None, not_before: datetime | None, not_after: datetime | None
) -> Steps[dict[str, int]]:
    if (within is None) == (not_after is None):
        raise TypeError("Say when the window closes with one of within= (a timedelta) and not_after= (a datetime).")
    if not isinstance(within, timedelta | None):
        raise TypeError(f"within must be a timedelta, such as timedelta(minutes=30), not {type(within).__name__}.")
    closes = None if not_after is None else wire.epoch_ms(not_after, "not_after")
    opens = (yield from server.server_now()) if not_before is None else wire.epoch_ms(not_before, "not_before")
    return {"not_before": opens, "not_after": opens + within // wire.MILLISECOND if within is not None else closes or 0}


def _with_one_bound(server: Connection, revision: Revision, moved: dict[str, int]) -> Steps[dict[str, int]]:
    kept: dict[str, int] = (revision.manifest or {}).get("window", {})
    window = kept | moved
    if kept and window["not_after"] > kept["not_after"]:
        # An opening that has passed counts against the type's widest window, and holds nothing back.
        window["not_before"] = max(window["not_before"], (yield from server.server_now()))
    return window
