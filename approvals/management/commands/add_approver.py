import sys
from getpass import getpass
from typing import TYPE_CHECKING, Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import transaction

from approvals.actors import OPERATOR
from approvals.errors import Refusal
from approvals.lifecycle import invitations, people

if TYPE_CHECKING:
    from django.contrib.auth.models import User


class Command(BaseCommand):
    help = "Add a person, or give more roles to one who exists. Without a password, it prints an invitation link."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="the name with which they sign in")
        parser.add_argument("--role", action="append", default=[], help="a role; repeat it, or list several")
        parser.add_argument("--email", default="", help="for notifications, password reset and single sign-on")
        parser.add_argument("--admin", action="store_true", help="let them administer people, tokens and policy")
        parser.add_argument("--password-stdin", action="store_true", help="read their password from standard input")

    def handle(self, *, name: str, role: list[str], email: str, admin: bool, password_stdin: bool, **_: Any) -> None:
        password = _read_password() if password_stdin else None
        try:
            with transaction.atomic():
                existing = people.find(name)
                user = existing or people.add(name, email=email, actor=OPERATOR)
                _update(user, role, email, admin, password)
        except Refusal as refusal:
            raise CommandError(refusal.message) from None

        roles, in_use = people.roles_of(user), people.roles_in_use()
        if unused := [each for each in roles if each not in in_use]:
            self.stderr.write(f"No action type names {', '.join(unused)}. Roles in use: {', '.join(sorted(in_use))}.")
        standing = ", ".join([*roles, *["administrator"] * user.is_superuser])
        self.stdout.write(f"{'Updated' if existing else 'Added'} {user.get_username()}: {standing}.")
        if invitations.is_open(user) and (link := invitations.link(user)):
            self.stdout.write(f"They set their password at this link, which works once:\n{link}")


def _update(user: "User", roles: list[str], email: str, admin: bool, password: str | None) -> None:
    name = user.get_username()
    if not user.is_active:
        raise CommandError(f"{name} is deactivated. An administrator can reactivate them in the console.")
    people.set_access(user, roles=[*people.roles_of(user), *roles], admin=admin or user.is_superuser, actor=OPERATOR)
    if not (user.is_superuser or user.groups.exists()):
        raise CommandError("Give at least one --role, or --admin.")
    if email.strip():
        people.set_email(user, email, actor=OPERATOR)
    if password is not None and not user.has_usable_password():
        people.set_password(user, password, actor=OPERATOR)
    elif password is not None and not user.check_password(password):
        raise CommandError(f"{name} already has another password. Leave out --password-stdin to add roles.")


def _read_password() -> str:
    line = getpass() if sys.stdin.isatty() else sys.stdin.readline()
    # Spaces may belong to a password. A line end or a byte order mark never does.
    password = line.removeprefix("\ufeff").rstrip("\r\n")
    if not password:
        raise CommandError("--password-stdin found no password on the first line of standard input.")
    if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in password):
        raise CommandError("The password on standard input is not UTF-8 text.")
    return password
