"""Reading the database as it stood at one moment, without holding up its writers."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, transaction


@contextmanager
def snapshot() -> Iterator[None]:
    """Inside a caller's transaction, that transaction's own view is all there is."""
    connection: Any = connections[DEFAULT_DB_ALIAS]
    connection.ensure_connection()
    with ExitStack() as stack:
        if connection.vendor == "sqlite":
            # Transactions otherwise begin IMMEDIATE, which takes the write lock.
            mode, connection.transaction_mode = connection.transaction_mode, None
            stack.callback(setattr, connection, "transaction_mode", mode)
            stack.enter_context(transaction.atomic())
        elif not connection.in_atomic_block:
            stack.enter_context(transaction.atomic())
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield
