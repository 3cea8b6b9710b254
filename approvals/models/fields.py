from typing import TYPE_CHECKING, Any

from django.db import models

if TYPE_CHECKING:
    _Binary = models.Field[bytes, bytes]
else:
    _Binary = models.BinaryField


class BytesField(_Binary):
    """Always reads as bytes. SQLite lets an UPDATE put text in any column, and that must read as damage, not crash."""

    def select_format(self, compiler: Any, sql: str, params: Any) -> tuple[str, Any]:
        return f"CAST({sql} AS BLOB)" if compiler.connection.vendor == "sqlite" else sql, params
