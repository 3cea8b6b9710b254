import gc
from unittest.mock import patch

import pytest
from django.core.management.color import no_style
from django.db import connection, transaction
from django.test import TransactionTestCase

from approvals import registry
from approvals.lifecycle.dispatch import dispatcher
from exactsend.testing import FakeHttp, isolation, pinned_clock
from tests.cast import START, Gate

pytest_plugins = ["exactsend.testing.plugin"]

_KEPT = ("django_migrations", "django_content_type", "auth_permission")


def _empty_tables(_test_case):
    """In place of Django's flush, which costs ten times as much."""
    tables = [table for table in connection.introspection.table_names() if table not in _KEPT]
    if connection.vendor == "postgresql":
        statements = [f'DELETE FROM "{table}"' for table in tables]
    else:
        statements = connection.ops.sql_flush(no_style(), tables)
    with isolation.emptying(), transaction.atomic(), connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


TransactionTestCase._fixture_teardown = _empty_tables


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup):
    yield
    # Sending threads may keep their connections, and a database in use cannot be dropped.
    for pool in dispatcher.pools.values():
        pool.shutdown()
    gc.collect()


@pytest.fixture(autouse=True)
def _own_action_types():
    with patch.dict(registry.definitions):
        yield


@pytest.fixture
def clock():
    with pinned_clock(START) as pinned:
        yield pinned


@pytest.fixture
def endpoint():
    with FakeHttp() as fake:
        yield fake


@pytest.fixture
def gate(transactional_db, clock, endpoint):
    """Commits are real, so that races, threads and `on_commit` behave as they do in production."""
    return Gate(clock, endpoint)
