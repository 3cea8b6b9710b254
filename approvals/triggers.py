"""The database's own rule that evidence is append-only.

The triggers are installed after every `migrate` and not by a migration, because SQLite drops a table's triggers
whenever a migration rebuilds the table.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper

from approvals.models.proposals import FINISHED

# For each protected model: the columns that erasure may empty, and the column that names the proposal.
ERASABLE: dict[str, tuple[tuple[str, ...], str]] = {
    "Revision": (("manifest", "draft", "payload"), "proposal_id"),
    "Approval": (("comment",), "proposal_id"),
    "AuditEvent": (("note",), "subject"),
}
_STAMPS = ("consumed_at", "execution_key")
_MESSAGE = "exactsend: this table is append-only"
_REFUSE = f"""
    CREATE OR REPLACE FUNCTION approvals_refuse() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN RAISE EXCEPTION '{_MESSAGE}' USING ERRCODE = 'integrity_constraint_violation'; END $$
"""


def install(using: str = DEFAULT_DB_ALIAS) -> None:
    connection = connections[using]
    statements = _postgresql if connection.vendor == "postgresql" else _sqlite
    with connection.cursor() as cursor:
        for model, table in _tables(connection):
            for statement in statements(table, _allowed_change(model, connection)):
                cursor.execute(statement)


def remove(using: str = DEFAULT_DB_ALIAS) -> None:
    connection = connections[using]
    with connection.cursor() as cursor:
        for _, table in _tables(connection):
            where = f" ON {table}" if connection.vendor == "postgresql" else ""
            for operation in ("update", "delete", "replace"):
                cursor.execute(f"DROP TRIGGER IF EXISTS {table}_{operation}{where}")


@contextmanager
def lifted(using: str = DEFAULT_DB_ALIAS) -> Iterator[None]:
    """For a test database's flush. It takes the rights of the tables' owner."""
    remove(using)
    try:
        yield
    finally:
        install(using)


def _tables(connection: BaseDatabaseWrapper) -> list[tuple[str, str]]:
    present = connection.introspection.table_names()
    tables = {model: apps.get_model("approvals", model)._meta.db_table for model in ERASABLE}
    return [(model, table) for model, table in tables.items() if table in present]


def _allowed_change(model: str, connection: BaseDatabaseWrapper) -> str:
    on_postgresql = connection.vendor == "postgresql"
    erasable, owner = ERASABLE[model]
    proposal = f"replace(CAST(OLD.{owner} AS text), '-', '')"
    finished = f"""EXISTS (
        SELECT 1 FROM approvals_proposal
        WHERE id = {f"CAST({proposal} AS uuid)" if on_postgresql else proposal}
        AND status IN ({", ".join(f"'{status}'" for status in FINISHED)})
    )"""
    conditions = []
    for field in apps.get_model("approvals", model)._meta.concrete_fields:
        new, old = f'NEW."{field.column}"', f'OLD."{field.column}"'
        same = f"{new} {'IS NOT DISTINCT FROM' if on_postgresql else 'IS'} {old}"
        if field.column in erasable:
            conditions.append(f"({same} OR (length({new}) = 0 AND {finished}))")
        elif field.column in _STAMPS:
            conditions.append(f"({same} OR {old} IS NULL)")
        else:
            conditions.append(same)
    return " AND ".join(conditions)


def _postgresql(table: str, allowed: str) -> Iterator[str]:
    yield _REFUSE
    yield f"""
        CREATE OR REPLACE FUNCTION {table}_update() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF {allowed} THEN RETURN NEW; END IF;
            RAISE EXCEPTION '{_MESSAGE}' USING ERRCODE = 'integrity_constraint_violation';
        END $$
    """
    create = f"CREATE OR REPLACE TRIGGER {table}"
    yield f"{create}_update BEFORE UPDATE ON {table} FOR EACH ROW EXECUTE FUNCTION {table}_update()"
    yield f"{create}_delete BEFORE DELETE OR TRUNCATE ON {table} EXECUTE FUNCTION approvals_refuse()"


def _sqlite(table: str, allowed: str) -> Iterator[str]:
    create, refuse = f"CREATE TRIGGER IF NOT EXISTS {table}", f"BEGIN SELECT RAISE(ABORT, '{_MESSAGE}'); END"
    yield f"{create}_update BEFORE UPDATE ON {table} WHEN NOT ({allowed}) {refuse}"
    yield f"{create}_delete BEFORE DELETE ON {table} {refuse}"
    # INSERT OR REPLACE deletes the row in its way without running the trigger above.
    clash = {
        "approvals_revision": "proposal_id = NEW.proposal_id AND number = NEW.number",
        "approvals_auditevent": "id = NEW.id OR (subject = NEW.subject AND position = NEW.position)",
    }.get(table, "id = NEW.id")
    yield f"{create}_replace BEFORE INSERT ON {table} WHEN EXISTS (SELECT 1 FROM {table} WHERE {clash}) {refuse}"
