"""What the audit commands share."""

import sys
from argparse import ArgumentParser
from typing import Any
from zoneinfo import ZoneInfo

from django.core.management import BaseCommand, CommandError
from django.utils import timezone

from approvals.audit import typed
from approvals.audit.verifier import Invalid
from approvals.audit.verifier.cli import printable
from approvals.errors import Refusal


class AuditCommand(BaseCommand):
    _shown = 0

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(printable(refusal.message)) from None
        except Invalid as damage:
            raise CommandError(f"The audit log is damaged. {printable(str(damage))}") from None

    def say(self, line: str) -> None:
        self.stdout.write(printable(line))

    def show_progress(self, share: float) -> None:
        on_terminal = sys.stderr.isatty()
        step = 1 if on_terminal else 10
        if (percent := int(share * 100) // step * step) > self._shown:
            self._shown = percent
            self.stderr.write(f"Verifying: {percent}%", str, ending="\r" if on_terminal and percent < 100 else "\n")


def add_selection(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--type", action="append", default=[], help="an action type; repeat for several (default: all)")
    add("--period", default="", help="last-quarter, this-month, last-year, 2026-Q4, 2026-10, 2026 and the like")
    add("--from", dest="first", default="", metavar="DATE", help="the first day, as 2026-10-01")
    add("--to", dest="last", default="", metavar="DATE", help="the last day, included")
    add("--zone", default="", help="the time zone of the days, as Europe/Berlin (default: the project's)")


def selection(options: dict[str, Any]) -> tuple[typed.Period, list[str]]:
    try:
        zone = ZoneInfo(options["zone"].strip()) if options["zone"] else timezone.get_default_timezone()
    except (KeyError, ValueError, OSError):
        raise CommandError(f"There is no time zone {options['zone']!a}. Write one like Europe/Berlin.") from None
    period = typed.Period(typed.day(options["first"]), typed.day(options["last"]), zone)
    if options["period"] and (period.first or period.last):
        raise CommandError("Give either --period, or --from and --to.")
    return typed.period(options["period"], zone) if options["period"] else period, typed.type_names(options["type"])
