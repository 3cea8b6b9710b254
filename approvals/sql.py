"""The few statements that every action runs, compiled from the models once.

Building a statement costs the ORM several times what running it does. Only the lifecycle's hot path uses this
module; everything else uses querysets.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Expression, F, Lookup, QuerySet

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
        return f"{column} {_among(connection)}", [self.rhs]


def _among(connection: BaseDatabaseWrapper) -> str:
    return "= ANY(%s)" if connection.vendor == "postgresql" else "IN (SELECT value FROM json_each(%s))"


class _Compiled(NamedTuple):
    sql: str
    params: Sequence[Any]
    converters: list[tuple[int, Callable[..., Any], Any]]


class Prepared:
    """Decorates a function that builds a `values_list` queryset with slots in it. Calling it fetches the rows."""

    def __init__(self, build: Callable[[], QuerySet[Any, Any]]) -> None:
        self._build = build
        self._compiled: _Compiled | None = None

    def __call__(self, **slots: Any) -> list[list[Any]]:
        connection = connections[DEFAULT_DB_ALIAS]
        sql, params, converters = self._compiled = self._compiled or self._compile(connection)
        if connection.vendor == "sqlite":
            slots = {name: _as_json(value) if isinstance(value, list) else value for name, value in slots.items()}
        with connection.cursor() as cursor:
            cursor.execute(sql, [slots[param.name] if isinstance(param, Slot) else param for param in params])
            rows = [list(row) for row in cursor.fetchall()]
        for row in rows:
            for index, convert, column in converters:
                row[index] = convert(row[index], column, connection)
        return rows

    def _compile(self, connection: BaseDatabaseWrapper) -> _Compiled:
        compiler = self._build().query.get_compiler(connection=connection)
        sql, params = compiler.as_sql()
        found = compiler.get_converters([column for column, _, _ in compiler.select])
        return _Compiled(sql, params, [(at, step, column) for at, (steps, column) in found.items() for step in steps])


def _as_json(values: list[Any]) -> str:
    return json.dumps([value.hex if isinstance(value, UUID) else value for value in values])


class Columns(Generic[M]):
    """A model's columns within a row, and the way back to an instance. Those left out load on first use."""

    def __init__(self, model: type[M], *, through: str = "", without: Sequence[str] = ()) -> None:
        self._model = model
        self._names = [field.attname for field in model._meta.concrete_fields if field.name not in without]
        self.paths = [f"{through}__{name}" if through else name for name in self._names]

    def take(self, row: list[Any]) -> M | None:
        """Remove these columns from the front of `row`. `None` where an outer join found nothing."""
        values, row[: len(self._names)] = row[: len(self._names)], []
        return None if values[0] is None else self._model.from_db(DEFAULT_DB_ALIAS, self._names, values)


class _Write(NamedTuple):
    sql: str
    names: list[str]
    # Drivers take text, numbers and bytes as they are. Only these need the field's help.
    special: list[tuple[int, "models.Field[Any, Any]"]]


def insert(rows: Sequence[models.Model]) -> None:
    """Insert rows of one model. An automatic primary key is not read back."""
    if rows:
        _write(rows, _statement(type(rows[0]), None))


def update(rows: Sequence[models.Model], names: tuple[str, ...]) -> None:
    if rows:
        _write(rows, _statement(type(rows[0]), names))


def assign(model: type[models.Model], keys: list[Any], name: str, value: int) -> None:
    """Set one column in the rows with these primary keys."""
    if keys:
        connection, meta = connections[DEFAULT_DB_ALIAS], model._meta
        table, column, key = map(connection.ops.quote_name, (meta.db_table, name, meta.pk.attname))
        with connection.cursor() as cursor:
            listed = _as_json(keys) if connection.vendor == "sqlite" else keys
            cursor.execute(f"UPDATE {table} SET {column} = %s WHERE {key} {_among(connection)}", [value, listed])


@cache
def _statement(model: type[models.Model], names: tuple[str, ...] | None) -> _Write:
    meta, quote = model._meta, connections[DEFAULT_DB_ALIAS].ops.quote_name

    def each(fields: Sequence[Any], form: str, joint: str = ", ") -> str:
        return joint.join(form.format(quote(field.column)) for field in fields)

    if names is None:
        fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
        sql = f"INSERT INTO {quote(meta.db_table)} ({each(fields, '{}')}) VALUES ({each(fields, '%s')})"
    else:
        changed = [field for field in meta.concrete_fields if field.attname in names]
        fields = [*changed, *meta.pk_fields]
        key = each(meta.pk_fields, "{} = %s", " AND ")
        sql = f"UPDATE {quote(meta.db_table)} SET {each(changed, '{} = %s')} WHERE {key}"
    special = [
        (index, field)
        for index, field in enumerate(fields)
        if isinstance(getattr(field, "target_field", field), models.UUIDField | models.JSONField)
    ]
    return _Write(sql, [field.attname for field in fields], special)


def _write(rows: Sequence[models.Model], statement: _Write) -> None:
    connection = connections[DEFAULT_DB_ALIAS]
    table = [[row.__dict__[name] for name in statement.names] for row in rows]
    for values in table:
        for index, field in statement.special:
            values[index] = field.get_db_prep_save(values[index], connection)
    with connection.cursor() as cursor:
        if len(table) == 1:
            cursor.execute(statement.sql, table[0])
        else:
            cursor.executemany(statement.sql, table)


def lock_name(name: str) -> None:
    """Hold a lock on something that has no row, until the transaction ends. SQLite has one writer anyway."""
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.vendor == "postgresql":
        number = int.from_bytes(hashlib.sha256(f"exactsend {name}".encode()).digest()[:8], signed=True)
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s::bigint)", [number])
