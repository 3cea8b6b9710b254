from typing import Any

from django.core.management.commands import migrate

from exactsend.database import migration_lock


class Command(migrate.Command):
    """Django's `migrate`, safe to start on several hosts at once."""

    def handle(self, *args: Any, **options: Any) -> None:
        with migration_lock():
            super().handle(*args, **options)
