"""Which proposals are on each list. The work is bounded by the page, however many are stored."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast, Replace

from approvals.console.viewer import Viewer
from approvals.lifecycle import hooks
from approvals.models import Approval, Proposal, Status
from approvals.models.proposals import GROUPED

MOST_COUNTED = 999
MOST_SEARCHED = 2000
"""No index finds a word inside a text, so words are looked for in this many proposals from the top of a list."""

Place = tuple[int, UUID]
Statement = tuple[str, Sequence[Any]]
_EACH_TYPE = "<each type>"
_SEARCHED = ("target", "reason", "proposer", "requested_by", "group", "type__name")


@dataclass(frozen=True)
class Listing:
    """The proposals that meet `condition`, and are of one of `types` or meet one of `own`."""

    condition: Q
    types: Sequence[str] = ()
    own: Sequence[Q] = ()
    key: str = "created_at"
    descending: bool = True

    def where(self, condition: Q) -> "Listing":
        return replace(self, condition=self.condition & condition)

    def of_type(self, name: str) -> "Listing":
        if name in self.types:
            return replace(self, types=[name], own=())
        return replace(self, types=(), own=[condition & Q(type=name) for condition in self.own])

    def in_group(self, group: str) -> "Listing":
        """One branch, which reads the group's own index."""
        branches = [self._scope & Q(GROUPED, group=group)] if self.types or self.own else []
        return replace(self, types=(), own=branches)

    @property
    def _scope(self) -> Q:
        return Q(Q(type__in=self.types), *self.own, _connector=Q.OR)

    def count(self, most: int = MOST_COUNTED) -> int:
        """Up to one more than `most`."""
        if not (self.types or self.own):
            return 0
        sql, params = self._first(most + 1)
        return int(_run(f"SELECT COUNT(*) FROM ({sql}) AS counted", params)[0][0])

    def places(self, limit: int, *, after: Place | None = None, search: str = "") -> list[Place]:
        if not (self.types or self.own):
            return []
        rest = self._beyond(after) if after else Q()
        statement = self._found(search, rest, limit) if search else self.where(rest)._first(limit)
        return [(value, UUID(str(proposal_id))) for value, proposal_id in _run(*statement)]

    def _found(self, search: str, rest: Q, limit: int) -> Statement:
        sql, params = self._first(MOST_SEARCHED)
        near = Proposal.objects.filter(rest, id__in=RawSQL(f"SELECT id FROM ({sql}) AS searched", params))
        for word in search.split():
            anywhere = [(f"{name}__icontains", word) for name in _SEARCHED]
            near = near.filter(Q(*anywhere, target_key__contains=word.casefold(), _connector=Q.OR))
        exact = [Q(target_key=hooks.target_key(search)), Q(GROUPED, group=search)]
        with suppress(ValueError):
            exact.append(Q(id=UUID(search.lower().removeprefix("xs_"))))
        listed = Proposal.objects.filter(self.condition, rest, self._scope)
        newest = Proposal.objects.order_by("-created_at").values("id")
        far = [listed.filter(id__in=newest.filter(match)[:MOST_SEARCHED]) for match in exact]
        return self._merged([self._top(rows, limit) for rows in (near, *far)], limit, overlap=True)

    def _beyond(self, place: Place) -> Q:
        value, last_id = place
        onward, back = ("lte", "gte") if self.descending else ("gte", "lte")
        return Q((f"{self.key}__{onward}", value)) & ~Q((self.key, value), (f"id__{back}", last_id))

    def _first(self, limit: int) -> Statement:
        # With `type IN (…)`, a rare type would be sought among all the rows of a common one. So each type reads the
        # top of its own stretch of an index. That branch is compiled once, which the ORM's union() cannot do.
        rows = Proposal.objects.filter(self.condition)
        sql, params = self._top(rows.filter(type=_EACH_TYPE), limit)
        branches: list[Statement] = [
            (sql, [name if each is _EACH_TYPE else each for each in params]) for name in self.types
        ]
        branches += [self._top(rows.filter(own), limit) for own in self.own]
        return self._merged(branches, limit, overlap=bool(self.own))

    def _top(self, rows: QuerySet[Proposal], limit: int) -> Statement:
        ordered = rows.order_by(self.key, "id").values(self.key, "id")
        sql, params = (ordered.reverse() if self.descending else ordered)[:limit].query.sql_with_params()
        return sql, params

    def _merged(self, branches: Sequence[Statement], limit: int, *, overlap: bool) -> Statement:
        """Branches that cannot overlap are read only as far as the limit needs."""
        union = " UNION ALL ".join(f"SELECT * FROM ({sql}) AS branch" for sql, _ in branches)
        order = f"{self.key} DESC, id DESC" if self.descending else f"{self.key}, id"
        params = [param for _, params in branches for param in params]
        select = "SELECT DISTINCT" if overlap else "SELECT"
        return f"{select} * FROM ({union}) AS merged ORDER BY {order} LIMIT {limit}", params


def _run(sql: str, params: Sequence[Any]) -> list[Any]:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # The driver quotes the values in. A prepared statement ends up with a plan that is blind to them.
            cursor.execute(connection.ops.compose_sql(sql, params))  # type: ignore[attr-defined]
        else:
            cursor.execute(sql, params)
        return list(cursor.fetchall())


def waiting(viewer: Viewer) -> Listing:
    """What has a seat for this person, who could approve and has not, the most urgent first."""
    me = viewer.actor
    my_vote_counts = Approval.objects.alias(counted=_hex(OuterRef("standing"))).filter(
        proposal=OuterRef("id"), user=me.user_id, counted__contains=_hex("id")
    )
    strict = [row.name for row in viewer.decides if not row.definition["editor_may_approve"]]
    mine = Q(user=me.user_id) | Q(requester=me.user_id) | Q(type__in=strict, editors__icontains=f'"{me.user_id}"')
    if me.email:
        mine |= Q(requested_by__iexact=me.email)
    seats = [Q(wanted_roles__contains=f"\n{role}\n") for role in sorted(viewer.roles)]
    fits = Q(Q(wanted_roles=""), *seats, _connector=Q.OR)
    condition = Q(~Exists(my_vote_counts), ~mine, fits, status=Status.PENDING.value, closes_at__gte=viewer.now)
    return Listing(condition, [row.name for row in viewer.decides], key="closes_at", descending=False)


def attention(viewer: Viewer) -> Listing:
    return Listing(Q(attention__gt=""), [row.name for row in viewer.reads])


def mine(viewer: Viewer) -> Listing:
    return Listing(Q(), own=[Q(user=viewer.actor.user_id), Q(requester=viewer.actor.user_id)])


def everything(viewer: Viewer) -> Listing:
    return Listing(Q(), [row.name for row in viewer.reads], own=() if viewer.reads_all else mine(viewer).own)


def _hex(ids: Any) -> Replace:
    """SQLite stores a UUID without its hyphens."""
    return Replace(Cast(ids, TextField()), Value("-"), output_field=TextField())
