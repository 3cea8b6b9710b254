"""Which proposals are on each list. The work is bounded by the page, however many are stored."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast, Replace

from approvals.console.viewer import Viewer
from approvals.lifecycle import hooks
from approvals.models import Approval, Proposal, Status

MOST_COUNTED = 999
MOST_SEARCHED = 5000
"""No index finds a word inside a text, so words are looked for in this many proposals from the top of a list."""

Place = tuple[int, UUID]
_EACH_TYPE = "<each type>"


@dataclass(frozen=True)
class Listing:
    """The proposals that meet `condition`, and are of one of `types` or meet one of `own`."""

    condition: Q
    types: Sequence[str] = ()
    own: Sequence[Q] = ()
    order: tuple[str, str] = ("-created_at", "-id")

    def where(self, condition: Q) -> "Listing":
        return replace(self, condition=self.condition & condition)

    def of_type(self, name: str) -> "Listing":
        own = [condition & Q(type=name) for condition in self.own]
        return replace(self, types=[name] if name in self.types else [], own=own)

    def count(self, most: int = MOST_COUNTED) -> int:
        """Up to one more than `most`."""
        return self._first(most + 1).count()

    def places(self, limit: int, *, after: Place | None = None, search: str = "") -> list[Place]:
        rest = self._beyond(after) if after else Q()
        found = self._found(search, rest, limit) if search else self.where(rest)._first(limit)
        return list(found.order_by(*self.order).values_list(self.order[0].lstrip("-"), "id")[:limit])

    def _found(self, search: str, rest: Q, limit: int) -> QuerySet[Proposal]:
        exact = [Q(target_key=hooks.target_key(search)), Q(group=search, group__gt="")]
        with suppress(ValueError):
            exact.append(Q(id=UUID(search.lower().removeprefix("xs_"))))
        near = self._first(MOST_SEARCHED).filter(rest)
        for word in search.split():
            texts = ("target", "reason", "proposer", "requested_by", "group", "type__name")
            anywhere = [(f"{name}__icontains", word) for name in texts]
            near = near.filter(Q(*anywhere, target_key__contains=word.casefold(), _connector=Q.OR))
        visible = Q(Q(type__in=self.types), *self.own, _connector=Q.OR)
        far = [Proposal.objects.filter(self.condition, rest, visible, match) for match in exact]
        return self._merged([self._sql(rows, limit) for rows in (near, *far)] if self.types or self.own else [], limit)

    def _beyond(self, place: Place) -> Q:
        key, (value, last_id) = self.order[0].lstrip("-"), place
        onward, back = ("gte", "lte") if key == self.order[0] else ("lte", "gte")
        return Q((f"{key}__{onward}", value)) & ~Q((key, value), (f"id__{back}", last_id))

    def _first(self, limit: int) -> QuerySet[Proposal]:
        # With `type IN (…)`, a rare type would be sought among all the rows of a common one. So each type reads the
        # top of its own stretch of an index. That branch is compiled once, which the ORM's union() cannot do.
        rows = Proposal.objects.filter(self.condition)
        sql, params = self._sql(rows.filter(type=_EACH_TYPE), limit)
        branches = [(sql, [name if each is _EACH_TYPE else each for each in params]) for name in self.types]
        return self._merged([*branches, *(self._sql(rows.filter(own), limit) for own in self.own)], limit)

    def _sql(self, rows: QuerySet[Proposal], limit: int) -> tuple[str, Sequence[Any]]:
        return rows.order_by(*self.order).values(self.order[0].lstrip("-"), "id")[:limit].query.sql_with_params()

    def _merged(self, branches: Sequence[tuple[str, Sequence[Any]]], limit: int) -> QuerySet[Proposal]:
        if not branches:
            return Proposal.objects.none()
        union = " UNION ALL ".join(f"SELECT * FROM ({sql}) AS branch" for sql, _ in branches)
        key, direction = self.order[0].lstrip("-"), "DESC" if self.order[0].startswith("-") else "ASC"
        top = f"SELECT DISTINCT * FROM ({union}) AS every ORDER BY {key} {direction}, id {direction} LIMIT {limit}"
        params = [param for _, params in branches for param in params]
        return Proposal.objects.filter(id__in=RawSQL(f"SELECT id FROM ({top}) AS merged", params))


def waiting(viewer: Viewer) -> Listing:
    """What this person could approve and has not, the most urgent first."""
    me = viewer.actor
    my_vote_counts = Approval.objects.alias(counted=_hex(OuterRef("standing"))).filter(
        proposal=OuterRef("id"), user=me.user_id, counted__contains=_hex("id")
    )
    strict = [row.name for row in viewer.decides if not row.definition["editor_may_approve"]]
    mine = Q(user=me.user_id) | Q(requester=me.user_id) | Q(type__in=strict, editors__icontains=f'"{me.user_id}"')
    if me.email:
        mine |= Q(requested_by__iexact=me.email)
    condition = Q(~Exists(my_vote_counts), ~mine, status=Status.PENDING.value, closes_at__gte=viewer.now)
    return Listing(condition, [row.name for row in viewer.decides], order=("closes_at", "id"))


def attention(viewer: Viewer) -> Listing:
    return Listing(Q(attention__gt=""), [row.name for row in viewer.reads])


def mine(viewer: Viewer) -> Listing:
    return Listing(Q(), own=[Q(user=viewer.actor.user_id), Q(requester=viewer.actor.user_id)])


def everything(viewer: Viewer) -> Listing:
    return replace(mine(viewer), types=[row.name for row in viewer.reads])


def _hex(ids: Any) -> Replace:
    """SQLite stores a UUID without its hyphens."""
    return Replace(Cast(ids, TextField()), Value("-"), output_field=TextField())
