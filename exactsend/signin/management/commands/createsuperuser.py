from typing import Any

from django.contrib.auth.management.commands import createsuperuser
from django.core.management import CommandError


class Command(createsuperuser.Command):
    help = "Replaced by add_approver --admin, which is audited."

    def handle(self, *args: Any, **options: Any) -> None:
        raise CommandError("Use `exactsend add_approver NAME --admin`, which is audited.")
