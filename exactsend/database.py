"""Looking after database connections, and saying what is wrong with one."""

import fcntl
import selectors
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

MIGRATION_LOCK = int.from_bytes(b"exactsnd")

SERVER_SESSION = {
    # A process that freezes or is cut off must not hold a proposal's lock for ever.
    "idle_in_transaction_session_timeout": "30s",
    # A prepared statement is planned once. That may happen while the tables are nearly empty and a scan looks
    # cheapest, but the plan lives as long as the connection, and every hot statement is a look-up by key.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "jit": "off",
    # At a million rows, starting them costs more than a list's query does.
    "max_parallel_workers_per_gather": "0",
}


def drop_dead_connections(**_: object) -> None:
    """Close idle PostgreSQL connections that the server has hung up on, so that the next query opens a new one.

    An idle connection has nothing to read unless it is dead. Asking the socket saves the round trip on every
    request that CONN_HEALTH_CHECKS would cost. One that approvals.sql has marked as worn out, since it holds the
    buffer of a large payload, is closed too.
    """
    for wrapper in connections.all(initialized_only=True):
        is_idle = wrapper.vendor == "postgresql" and wrapper.connection and not wrapper.in_atomic_block
        if is_idle and (wrapper.close_at == 0 or wrapper.connection.closed or _readable(wrapper.connection.fileno())):
            wrapper.close()


def _readable(descriptor: int) -> bool:
    with selectors.PollSelector() as selector:
        selector.register(descriptor, selectors.EVENT_READ)
        return bool(selector.select(0))


def tune_sessions(**_: object) -> None:
    """For web and worker processes only: a command may rightly scan a table, or pause while its output is read."""
    if not settings.EXACTSEND_PGBOUNCER:
        connection_created.connect(_tune_session)


def _tune_session(connection: BaseDatabaseWrapper, **_: object) -> None:
    if connection.vendor == "postgresql":
        statements = "; ".join(f"SET {name} = '{value}'" for name, value in SERVER_SESSION.items())
        connection.connection.execute(statements, prepare=False)


@contextmanager
def migration_lock() -> Iterator[None]:
    """Let one process migrate at a time. The lock dies with its holder."""
    if connection.vendor == "sqlite":
        with Path(f"{connection.settings_dict['NAME']}.lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
    else:
        # A transaction's lock on a second connection, since a session's lock is not safe behind PgBouncer.
        with closing(connection.copy()) as second:
            second.set_autocommit(False)
            second.cursor().execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            second.cursor().execute("SELECT pg_advisory_xact_lock(%s)", [MIGRATION_LOCK])
            yield


def create_if_empty() -> None:
    with migration_lock():
        is_empty = not connection.introspection.table_names()
    if is_empty:
        call_command("migrate", verbosity=0)


def explain(error: Exception) -> str:
    """A message for the person at the terminal."""
    if not isinstance(error, DatabaseError):
        return str(error)
    cause = str(error).strip().partition("\n")[0]
    where = connection.settings_dict["NAME"] if connection.vendor == "sqlite" else "that DATABASE_URL names"
    with suppress(DatabaseError):
        if not connection.introspection.table_names():
            cause += ". It has no tables yet: `exactsend migrate` or `exactsend serve` creates them."
    return f"cannot use the database {where}: {cause}"
