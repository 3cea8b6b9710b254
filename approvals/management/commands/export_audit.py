from argparse import ArgumentParser
from typing import Any

from approvals import keys
from approvals.audit import export
from approvals.audit.command import AuditCommand, add_selection, selection


class Command(AuditCommand):
    help = "Write a line for each proposal made in a period: who asked, who approved, the amount and the outcome."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_selection(parser)
        parser.add_argument("--format", type=str.lower, choices=export.FORMATS, default="csv")

    def handle(self, **options: Any) -> None:
        keys.keyring().fit()
        for chunk in export.FORMATS[options["format"]].write(export.lines(*selection(options))):
            self.stdout.write(chunk, ending="")
