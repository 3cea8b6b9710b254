from typing import Any

from django.contrib.auth.management.commands import changepassword
from django.core.management import CommandError


class Command(changepassword.Command):
    help = "Replaced by reset_sign_in, which is audited."

    def handle(self, *args: Any, **options: Any) -> str:
        raise CommandError("Use `exactsend reset_sign_in NAME`, which is audited.")
