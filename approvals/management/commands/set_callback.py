from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from approvals.actors import OPERATOR
from approvals.callbacks import configure
from approvals.errors import Refusal
from approvals.lifecycle import fields
from approvals.models import Service


class Command(BaseCommand):
    help = "Set where a service hears of its proposals' changes. The signing secret is the last line printed."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("service", help="the name given to add_service")
        parser.add_argument("url", nargs="?", help="leave it out to keep the present one")
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--new-secret", action="store_true", help="replace the signing secret")
        choice.add_argument("--off", action="store_true", help="stop callbacks, and drop those not yet delivered")

    def handle(self, *, service: str, url: str | None, new_secret: bool, off: bool, **_: Any) -> None:
        found, url = _find(service), (url or "").strip()
        if off and url:
            raise CommandError("Give a URL or --off, not both.")
        if not (off or url or found.callback_url):
            raise CommandError(f"{found.name} has no callback URL yet. Give one.")
        try:
            secret = configure.set_url(found, "" if off else url or None, actor=OPERATOR, new_secret=new_secret)
        except Refusal as refusal:
            raise CommandError(refusal.message) from None
        if secret:
            self.stdout.write(f"Callbacks for {found.name} go to {found.callback_url}, signed with:\n{secret}")
        else:
            self.stdout.write(f"Callbacks for {found.name} are off.")


def _find(name: str) -> Service:
    services = list(Service.objects.all())
    for service in services:
        if fields.same_name(service.name, name.strip()):
            return service
    known = ", ".join(service.name for service in services) or "none yet; see add_service"
    raise CommandError(f"There is no service {fields.printable(name)!r}. Services: {known}.")
