"""Filters and cursor pages over a service's proposals. Each query walks an index, and nothing is counted."""

import re
from uuid import UUID

from django.db.models import QuerySet
from django.http import QueryDict

from approvals import clock, registry
from approvals.actors import Actor
from approvals.errors import Refusal
from approvals.lifecycle import access, fields, idempotency, store, window
from approvals.lifecycle.case import Case
from approvals.models import Proposal, Status
from approvals.models.proposals import GROUPED

PARAMETERS = ("status", "type", "group", "key", "created_after", "created_before", "limit", "cursor")
DEFAULT_LIMIT, MAX_LIMIT = 50, 500

_CURSOR = re.compile(r"([0-9]{1,15})-([0-9a-f]{32})")
# An unescaped + in a query string arrives as a space.
_LOST_PLUS = re.compile(r"(?<=:\d\d) (?=\d\d:\d\d$)|(?<=\.\d)(\d*) (?=\d\d:\d\d$)")


def page(query: QueryDict, actor: Actor) -> tuple[list[Case], str | None]:
    """The cases on this page, newest first, and the cursor of the next."""
    for name in query.keys() - PARAMETERS:
        raise _invalid(fields.printable(name), f"is not a parameter. Use: {', '.join(PARAMETERS)}.")
    limit = _limit(_one(query, "limit"))
    newest_first = _narrowed(query, actor).order_by("-created_at", "-id").values_list("created_at", "id")
    # An index gives one status in order, but several at once would have to be sorted whole.
    parts = [newest_first.filter(status=status) for status in _statuses(query)] or [newest_first]
    found = sorted((row for part in parts for row in part[: limit + 1]), reverse=True)
    cases = store.load([proposal_id for _, proposal_id in found[:limit]])
    cursor = f"{found[limit - 1][0]}-{found[limit - 1][1].hex}" if len(found) > limit else None
    return [cases[proposal_id] for _, proposal_id in found[:limit]], cursor


def _narrowed(query: QueryDict, actor: Actor) -> QuerySet[Proposal]:
    proposals = access.proposals_of(actor)
    if name := _one(query, "type"):
        proposals = proposals.filter(type=_type_name(name, actor))
    if group := _one(query, "group"):
        proposals = proposals.filter(GROUPED, group=group)
    if key := _one(query, "key"):
        proposals = proposals.filter(key_sha256=idempotency.key_sha256(key, actor))
    if after := _one(query, "created_after"):
        proposals = proposals.filter(created_at__gte=_moment(after, "created_after"))
    if before := _one(query, "created_before"):
        proposals = proposals.filter(created_at__lt=_moment(before, "created_before"))
    if cursor := _one(query, "cursor"):
        if not (parts := _CURSOR.fullmatch(cursor)):
            raise _invalid("cursor", "is not one that this API gave out. Follow the link in `next`.")
        at = int(parts[1])
        proposals = proposals.filter(created_at__lte=at).exclude(created_at=at, id__gte=UUID(parts[2]))
    return proposals


def _one(query: QueryDict, name: str) -> str:
    values = {value.strip() for value in query.getlist(name)} or {""}
    if len(values) > 1:
        raise _invalid(name, "takes one value.")
    if "\0" in (value := values.pop()):
        raise _invalid(name, "holds U+0000.")
    return value


def _statuses(query: QueryDict) -> set[str]:
    typed = [word.strip() for value in query.getlist("status") for word in re.split("[,;]", value)]
    statuses = {re.sub(r"[\s-]+", "_", word.lower()).replace("cancelled", "canceled") for word in typed if word}
    for stranger in statuses.difference(Status.values):
        raise _invalid("status", f"cannot be {fields.printable(stranger)!r}. Use: {', '.join(Status.values)}.")
    return statuses


def _type_name(typed: str, actor: Actor) -> str:
    """A token's types include any that code no longer defines, whose proposals can still be read."""
    names = actor.token.types if actor.token else [each.name for each in registry.definitions.values()]
    for name in names:
        if fields.same_name(name, typed):
            return str(name)
    raise _invalid("type", f"must be one of this token's types: {', '.join(names)}.")


def _limit(typed: str) -> int:
    if not typed:
        return DEFAULT_LIMIT
    if not (re.fullmatch("[0-9]{1,9}", typed) and 1 <= int(typed) <= MAX_LIMIT):
        raise _invalid("limit", f"must be a whole number from 1 to {MAX_LIMIT}.")
    return int(typed)


def _moment(typed: str, name: str) -> int:
    given: str | int = _LOST_PLUS.sub(r"\1+", typed)
    if re.fullmatch("[0-9]{1,20}", typed):
        given = int(typed)
    elif re.fullmatch(r"\d{4}-\d\d-\d\d", typed):
        given = f"{typed}T00:00:00Z"
    try:
        return window.moment(given, name, clock.estimate())
    except Refusal as refusal:
        raise Refusal("invalid-parameter", refusal.message, path=name) from None


def _invalid(name: str, problem: str) -> Refusal:
    return Refusal("invalid-parameter", f"{name} {problem}", path=name)
