"""Keeping a test run away from the real keys, checkpoints and broker, and the helpers away from real data."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.creation import TEST_DATABASE_PREFIX
from django.db.backends.base.operations import BaseDatabaseOperations
from django.test import TransactionTestCase, override_settings

from approvals import keys, triggers
from approvals.checks import TEST_HOME_PREFIX, in_test_run
from approvals.lifecycle import quotas, wake

# The same in every run and process, so that a kept or cloned test database still opens. It is no secret.
_KEY = hashlib.sha256(b"exactsend tests").digest()
_NOTHING_OUTSIDE = {"EXACTSEND_CHECKPOINT_STORAGE": None, "EXACTSEND_EMAIL_URL": "", "EXACTSEND_SLACK_WEBHOOK_URL": ""}
_HOW = "Set TEST_RUNNER = 'exactsend.testing.Runner', or run the tests with pytest-django."

_homes: list[Path] = []


class NotATest(RuntimeError):
    """A test helper was called where it could touch real data."""


@contextmanager
def isolated() -> Iterator[None]:
    """For a whole test run. Enter it after `setup_test_environment`, and before the test database is made."""
    if not in_test_run():
        raise NotATest(f"exactsend.testing works only in a test run. {_HOW}")
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory(prefix=TEST_HOME_PREFIX, ignore_cleanup_errors=True)))
        keys.Keyring(home / "keys").add(_KEY)
        stack.enter_context(override_settings(EXACTSEND_HOME=home, **_NOTHING_OUTSIDE))
        stack.enter_context(patch.object(wake.Bell, "ring", lambda bell, *args: None))
        stack.enter_context(patch.object(BaseDatabaseOperations, "execute_sql_flush", _flush))
        stack.enter_context(patch.object(TransactionTestCase, "_post_teardown", _after_test))
        _homes.append(home)
        stack.callback(_homes.pop)
        yield


def require_test_run() -> None:
    if not _homes:
        raise NotATest(f"exactsend.testing works only in a test run that it has isolated. {_HOW}")


def require_test_database() -> None:
    require_test_run()
    if not _on_test_database():
        name = connections[DEFAULT_DB_ALIAS].settings_dict["NAME"]
        raise NotATest(f"{name} is not a test database. Use Django's TestCase, or pytest-django's `db` fixture.")


def _on_test_database() -> bool:
    connection: Any = connections[DEFAULT_DB_ALIAS]
    if connection.vendor == "sqlite" and connection.is_in_memory_db():
        return True
    # A parallel run adds a number to the name, ahead of a file's extension.
    expected = connection.settings_dict["TEST"]["NAME"]
    start = str(Path(expected).with_suffix("")) + "_" if expected else TEST_DATABASE_PREFIX
    name = str(connection.settings_dict["NAME"])
    return name == str(expected) or name.startswith(start)


@contextmanager
def emptying() -> Iterator[None]:
    """Let the block delete a test database's append-only rows."""
    require_test_database()
    with triggers.lifted():
        yield
    forget()


def forget() -> None:
    """Drop what is remembered outside the database. An emptied one is behind its checkpoints, which halts sending."""
    require_test_run()
    shutil.rmtree(_homes[-1] / "checkpoints", ignore_errors=True)
    quotas._last_counts.clear()


_djangos_flush = BaseDatabaseOperations.execute_sql_flush
_djangos_teardown = TransactionTestCase._post_teardown  # type: ignore[attr-defined]


def _flush(operations: BaseDatabaseOperations, sql_list: Sequence[str]) -> None:
    with emptying() if operations.connection.alias == DEFAULT_DB_ALIAS else nullcontext():
        _djangos_flush(operations, sql_list)


def _after_test(test: TransactionTestCase) -> None:
    """Both `TestCase` and pytest-django end here, and a rollback undoes the log just as a flush does."""
    try:
        _djangos_teardown(test)
    finally:
        forget()
