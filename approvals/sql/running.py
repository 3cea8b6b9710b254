"""Running a statement with as little Python as the driver allows."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any
from uuid import UUID

import msgspec
import psycopg
from django.db import DEFAULT_DB_ALIAS, InterfaceError, InternalError, OperationalError, connections
from psycopg.adapt import Dumper
from psycopg.types.json import set_json_loads
from psycopg.types.string import BytesBinaryDumper

DISCONNECTS = (OperationalError, InterfaceError, InternalError)
"""The database went away or ended the session. The same work may succeed on a new connection."""

BULKY = 256 * 1024
"""Above this many bytes, a value is worth a statement of its own, so that it is copied as few times as possible."""

# libpq never shrinks its buffers, so a connection that has carried this much is closed when its request ends.
_WEARS_OUT = 16 * BULKY


class _Uncopied(BytesBinaryDumper):
    """psycopg swaps its own dumper for one in C, which copies the bytes. It leaves a subclass alone."""


class _Array(Dumper):
    """A list as an array literal, whose type the server infers. psycopg's own dumper works it out at every call."""

    def dump(self, values: list[object]) -> bytes:
        escaped = (str(value).replace("\\", r"\\").replace('"', r"\"") for value in values)
        return ("{" + ",".join(f'"{value}"' for value in escaped) + "}").encode()


def run(sql: str, params: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
    """Run a statement whose text never varies, and return its rows, if any."""
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.vendor != "postgresql":
        with connection.cursor() as cursor:
            return list(cursor.execute(sql, [_as_json(value) for value in params]).fetchall())
    connection.ensure_connection()
    # A cursor that always runs the same statement keeps its adapters. Each lasts as long as its connection.
    kept: dict[str, Any] = vars(connection.connection).setdefault("exactsend_cursors", {})
    raw: Any = kept.pop(sql, None) or _new_cursor(connection.connection)
    wrap = connection.make_debug_cursor if connection.queries_logged else connection.make_cursor
    wrap(raw).execute(sql, params)
    rows: list[tuple[Any, ...]] = raw.fetchall() if raw.pgresult.nfields else []
    sent, received = _size(params), _size(rows[0]) if rows else 0
    # It also keeps its last parameters and result.
    if sent + received * len(rows) <= BULKY:
        kept[sql] = raw
    elif sent + received > _WEARS_OUT:
        connection.close_at = 0
    return rows


def _size(values: Sequence[Any]) -> int:
    return sum([len(value) for value in values if type(value) in (bytes, str)])


def _new_cursor(connection: "psycopg.Connection[Any]") -> "psycopg.Cursor[Any]":
    cursor = psycopg.Cursor(connection)
    cursor.format = psycopg.pq.Format.BINARY
    cursor.adapters.register_dumper(bytes, _Uncopied)
    cursor.adapters.register_dumper(list, _Array)
    set_json_loads(msgspec.json.decode, cursor)
    return cursor


def _as_json(value: Any) -> Any:
    """SQLite has no arrays."""
    return json.dumps([each.hex if type(each) is UUID else each for each in value]) if type(value) is list else value


def lock_name(name: str) -> None:
    """Hold a lock on something that has no row, until the transaction ends. SQLite has one writer anyway."""
    if connections[DEFAULT_DB_ALIAS].vendor == "postgresql":
        number = int.from_bytes(hashlib.sha256(f"exactsend {name}".encode()).digest()[:8], signed=True)
        run("SELECT pg_advisory_xact_lock(%s::bigint)", [number])
