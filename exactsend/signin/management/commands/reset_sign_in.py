from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from approvals.lifecycle import invitations, people
from exactsend.signin import accounts


class Command(BaseCommand):
    help = "Remove a person's password and second factors, end their sessions, and print a new invitation link."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="the name with which they sign in")

    def handle(self, *, name: str, **_: Any) -> None:
        user = people.find(name)
        if user is None or not user.is_active:
            raise CommandError(f"There is no active account named {name.strip()!r}.")
        accounts.reset_sign_in(user)
        self.stdout.write(f"{user} sets a new password at this link, which works once:\n{invitations.link(user)}")
