"""Querysets that are compiled once and run many times."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Expression, F, Lookup, QuerySet

from approvals.sql import rows
from approvals.sql.running import run

M = TypeVar("M", bound=models.Model)


class Slot(Expression):
    """A value that is given, by name, each time a `Prepared` query runs."""

    def __init__(self, name: str) -> None:
        super().__init__(output_field=models.BigIntegerField())
        self.name = name

    def as_sql(self, compiler: Any, connection: BaseDatabaseWrapper) -> Any:
        return "%s", [self]


class Among(Lookup):
    """`field IN (…)` as one statement, however long the list in its slot is."""

    def __init__(self, field: str, slot: str) -> None:
        super().__init__(F(field), Slot(slot))

    def as_sql(self, compiler: Any, connection: BaseDatabaseWrapper) -> Any:
        column, _ = self.process_lhs(compiler, connection)
        return f"{column} {among(connection)}", [self.rhs]


def among(connection: BaseDatabaseWrapper) -> str:
    return "= ANY(%s)" if connection.vendor == "postgresql" else "IN (SELECT value FROM json_each(%s))"


class _Compiled(NamedTuple):
    sql: str
    params: Sequence[Any]
    converters: list[tuple[int, Callable[..., Any], Any]]


class Prepared:
    """Decorates a function that builds a `values_list` queryset with slots in it. Calling it fetches the rows."""

    def __init__(self, build: Callable[[], QuerySet[Any, Any]]) -> None:
        self._build = build

    def __call__(self, **slots: Any) -> list[list[Any]]:
        sql, params, converters = self._compiled
        found = [list(row) for row in run(sql, [slots[each.name] if type(each) is Slot else each for each in params])]
        if converters:
            connection = connections[DEFAULT_DB_ALIAS]
            for row in found:
                for index, convert, column in converters:
                    row[index] = convert(row[index], column, connection)
        return found

    @cached_property
    def _compiled(self) -> _Compiled:
        compiler = self._build().query.get_compiler(DEFAULT_DB_ALIAS)
        sql, params = compiler.as_sql()
        found = compiler.get_converters([column for column, _, _ in compiler.select])
        converters = [(at, step, column) for at, (steps, column) in found.items() for step in steps]
        # psycopg already returns each type as its field would.
        return _Compiled(sql, params, [] if compiler.connection.vendor == "postgresql" else converters)


class Columns(Generic[M]):
    """A model's columns within a row, and the way back to an instance. Those left out load on first use."""

    def __init__(self, model: type[M], *, through: str = "", without: Sequence[str] = ()) -> None:
        self._model = model
        self._names = [field.attname for field in model._meta.concrete_fields if field.name not in without]
        self.paths = [f"{through}__{name}" if through else name for name in self._names]

    def take(self, row: list[Any], shared: dict[Any, Any] | None = None) -> M | None:
        """Remove these columns from the front of `row`. `None` where an outer join found nothing.

        Rows of one result that are given the same `shared` get one instance for each primary key.
        """
        values, row[: len(self._names)] = row[: len(self._names)], []
        if values[0] is None:
            return None
        shared = {} if shared is None else shared
        if (key := (self, values[0])) not in shared:
            shared[key] = rows.restore(self._model, zip(self._names, values, strict=True))
        instance: M = shared[key]
        return instance
