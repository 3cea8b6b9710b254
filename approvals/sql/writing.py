"""Inserting and updating any number of rows in a fixed number of statements."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import filterfalse
from typing import Any

import msgspec
from django.db import DEFAULT_DB_ALIAS, connections, models

from approvals.sql.running import BULKY, run


class Writes:
    """Changes to be made together. No row may appear twice, and an automatic primary key is not read back."""

    def __init__(self) -> None:
        self._rows: dict[_Shape, list[models.Model]] = defaultdict(list)

    def insert(self, row: models.Model) -> None:
        self._rows[_shape(type(row), None)].append(row)

    def update(self, row: models.Model, names: tuple[str, ...]) -> None:
        self._rows[_shape(type(row), names)].append(row)

    def apply(self) -> None:
        """PostgreSQL takes them all as JSON in one statement, which spares the driver a call for each value."""
        connection = connections[DEFAULT_DB_ALIAS]
        together: dict[_Shape, str] = {}
        for shape, rows in self._rows.items():
            for row in filter(shape.is_bulky, rows):
                shape.insert_alone(row, connection)
            ordinary = filterfalse(shape.is_bulky, rows)
            if connection.vendor == "postgresql":
                together[shape] = shape.as_json(ordinary)
            else:
                with connection.cursor() as cursor:
                    cursor.executemany(shape.one_row_sql, [shape.as_params(row, connection) for row in ordinary])
        if together:
            run(_one_statement(tuple(together)), list(together.values()))


def insert(rows: Sequence[models.Model]) -> None:
    writes = Writes()
    for row in rows:
        writes.insert(row)
    writes.apply()


class _Shape:
    """An insert into a model's table or, given `names`, an update of those columns."""

    def __init__(self, model: type[models.Model], names: tuple[str, ...] | None) -> None:
        meta = model._meta
        self._table = f'"{meta.db_table}"'
        self._key: list[Any] = [] if names is None else list(meta.pk_fields)
        self._set = [
            field
            for field in meta.concrete_fields
            if (field is not meta.auto_field if names is None else field.attname in names)
        ]
        self._fields = [*self._set, *self._key]
        self._names = [field.attname for field in self._fields]
        self._binary = [field.attname for field in self._fields if isinstance(field, models.BinaryField)]

    def is_bulky(self, row: models.Model) -> bool:
        return bool(self._binary) and any(len(vars(row)[name]) > BULKY for name in self._binary)

    def as_json(self, rows: Iterable[models.Model]) -> str:
        return msgspec.json.encode([{name: row[name] for name in self._names} for row in map(vars, rows)]).decode()

    def as_params(self, row: models.Model, connection: Any) -> list[Any]:
        values = [(field, vars(row)[field.attname]) for field in self._fields]
        return [value if type(value) is bytes else field.get_db_prep_save(value, connection) for field, value in values]

    def insert_alone(self, row: models.Model, connection: Any) -> None:
        params = dict(zip(self._names, self.as_params(row, connection), strict=True))
        if connection.vendor == "postgresql":
            run(self.one_row_sql, list(params.values()))
            return
        # SQLite copies a parameter twice. Given room of the right size, it writes the bytes straight to their pages.
        room = self._sql({name: "zeroblob(%s)" if name in self._binary else "%s" for name in params}, source="")
        sizes = {name: len(params[name]) for name in self._binary}
        [(rowid,)] = run(f"{room} RETURNING rowid", list((params | sizes).values()))
        for name in self._binary:
            with connection.connection.blobopen(row._meta.db_table, name, rowid) as blob:
                blob.write(params[name])

    @cached_property
    def one_row_sql(self) -> str:
        return self._sql(dict.fromkeys(self._names, "%s"), source="")

    @cached_property
    def json_sql(self) -> str:
        connection, values, types = connections[DEFAULT_DB_ALIAS], {}, []
        for field in self._fields:
            name, is_binary = field.attname, field.attname in self._binary
            values[name] = f"decode(given.\"{name}\", 'base64')" if is_binary else f'given."{name}"'
            types.append(f'"{name}" {"text" if is_binary else field.db_type(connection)}')
        return self._sql(values, source=f"FROM json_to_recordset(%s::json) AS given({', '.join(types)})")

    def _sql(self, values: dict[str, str], source: str) -> str:
        if not self._key:
            columns = ", ".join(f'"{field.column}"' for field in self._set)
            row = ", ".join(values.values())
            return f"INSERT INTO {self._table} ({columns}) " + (
                f"SELECT {row} {source}" if source else f"VALUES ({row})"
            )
        changes = ", ".join(f'"{field.column}" = {values[field.attname]}' for field in self._set)
        key = " AND ".join(f'{self._table}."{field.column}" = {values[field.attname]}' for field in self._key)
        return f"UPDATE {self._table} SET {changes} {source} WHERE {key}"


_shape = cache(_Shape)


@cache
def _one_statement(shapes: tuple[_Shape, ...]) -> str:
    return "WITH " + ", ".join(f"step{at} AS ({shape.json_sql})" for at, shape in enumerate(shapes)) + " SELECT"
