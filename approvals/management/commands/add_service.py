from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from approvals.actors import OPERATOR
from approvals.errors import Refusal
from approvals.lifecycle import services


class Command(BaseCommand):
    help = "Add a service, or give another token to one that exists. The token is the last line printed."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="the agent or backend that will propose")
        parser.add_argument(
            "--type", action="append", required=True, dest="types", help="an action type; repeat it, or list several"
        )

    def handle(self, *, name: str, types: list[str], **_: Any) -> None:
        try:
            token = services.issue_token(name, types, actor=OPERATOR)
        except Refusal as refusal:
            raise CommandError(refusal.message) from None
        self.stdout.write(f"The token for {name.strip()} is not stored, and will not be shown again:\n{token}")
