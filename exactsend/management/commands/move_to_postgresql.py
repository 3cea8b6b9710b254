from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.management import BaseCommand, CommandError, call_command
from django.core.management.color import no_style
from django.db import DatabaseError, connection, connections, transaction
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model

from approvals import triggers
from approvals.models import Proposal, Service

SOURCE = "moving"
# A row may hold a 25 MB email.
ROWS_AT_A_TIME = 4


class Command(BaseCommand):
    help = "Copy the SQLite database into the new PostgreSQL database that DATABASE_URL names, then retire it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        default = settings.EXACTSEND_HOME / "db.sqlite3"
        parser.add_argument("file", nargs="?", type=Path, default=default, help="default: the one in EXACTSEND_HOME")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        if connection.vendor != "postgresql":
            raise CommandError("Set DATABASE_URL to the PostgreSQL database to move to.")
        if not file.is_file():
            raise CommandError(f"There is no SQLite database at {file}.")
        retired = file.with_name(f"{file.name}.moved")
        with _alone_in(file):
            _prepare_target()
            with transaction.atomic():
                rows = _copy_everything()
                # Before the commit, so that there are never two live copies that could each send an approved action.
                file.rename(retired)
        self.stdout.write(f"Moved {rows:,} rows. The SQLite file is now {retired}; never run exactsend on it again.")


@contextmanager
def _alone_in(file: Path) -> Iterator[None]:
    # Leaving WAL mode fails while any other process has the file open, and the lock then keeps them out.
    alone = "PRAGMA journal_mode=DELETE; PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT"
    options = {"NAME": str(file), "OPTIONS": {"timeout": 1, "init_command": alone}}
    source = connections[SOURCE] = DatabaseWrapper(connection.settings_dict | options, SOURCE)
    try:
        source.ensure_connection()
    except DatabaseError as error:
        raise CommandError(f"Cannot take over {file}: {error}. Stop every exactsend process first.") from None
    try:
        yield
    finally:
        source.close()


def _prepare_target() -> None:
    call_command("migrate", verbosity=0)
    if any(model._default_manager.exists() for model in (Proposal, Service, get_user_model())):
        raise CommandError("The PostgreSQL database is already in use. Move into a new, empty one.")
    source, target = (MigrationRecorder(each).applied_migrations() for each in (connections[SOURCE], connection))
    if source.keys() != target.keys():
        raise CommandError("The SQLite database is from another version. Run `exactsend migrate` on it first.")


def _copy_everything() -> int:
    models = [model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy]
    tables = [model._meta.db_table for model in models]
    # Migrating has filled in a few rows, such as permissions, under ids of its own.
    with triggers.lifted():
        connection.ops.execute_sql_flush(connection.ops.sql_flush(no_style(), tables))
    rows = sum(map(_copy, models))
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
    connection.check_constraints()
    return rows


def _copy(model: type[Model]) -> int:
    """Value for value. `dumpdata` would round times, and `loaddata` would run signals that write new events."""
    fields, quote = model._meta.concrete_fields, connection.ops.quote_name
    statement = (
        f"COPY {quote(model._meta.db_table)} ({', '.join(quote(str(field.column)) for field in fields)}) FROM STDIN"
    )
    rows = model._base_manager.using(SOURCE).order_by().values_list(*(field.attname for field in fields))
    with connection.cursor() as cursor:
        with cursor.copy(statement) as copy:
            for row in rows.iterator(ROWS_AT_A_TIME):
                copy.write_row(
                    [field.get_db_prep_save(value, connection) for field, value in zip(fields, row, strict=True)]
                )
        return int(cursor.rowcount)
