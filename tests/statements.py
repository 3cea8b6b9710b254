from contextlib import contextmanager

from django.db import connection


@contextmanager
def recorded():
    """The text of each statement in the block. On PostgreSQL, Django's own query log has none for `sql.run`'s."""
    seen = []

    def note(execute, sql, *rest):
        seen.append(sql)
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        yield seen
