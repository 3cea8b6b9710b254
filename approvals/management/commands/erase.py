import re
from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.core.management import CommandError
from django.utils import timezone

from approvals import keys
from approvals.actors import OPERATOR
from approvals.audit import records, typed
from approvals.audit.command import AuditCommand
from approvals.lifecycle import erase


class Command(AuditCommand):
    help = "Erase the content of finished proposals, recipients included. It cannot be undone. The log still verifies."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("ids", nargs="*", metavar="ID", help="a proposal's id")
        add("--before", default="", metavar="DATE", help="all that finished before this day and need no attention")
        add("--mentioning", default="", metavar="TEXT", help="all that hold this text, such as an address, in any case")
        add("--dry-run", action="store_true", help="list the proposals, and change nothing")

    def handle(self, *, ids: list[str], before: str, mentioning: str, dry_run: bool, **_: Any) -> None:
        keys.keyring().fit()
        chosen = _choose(ids, before.strip(), mentioning.strip())
        if dry_run:
            for proposal_id in chosen:
                self.say(str(proposal_id))
            return
        refused = 0
        for at in range(0, len(chosen), erase.BATCH):
            for proposal_id, refusal in erase.erase(chosen[at : at + erase.BATCH], actor=OPERATOR).items():
                if refusal:
                    refused += 1
                    self.say(f"{proposal_id} was not erased. {refusal.message}")
        self.say(f"Proposals erased: {len(chosen) - refused:,}.")
        if refused:
            raise CommandError(f"Proposals not erased: {refused:,}.")


def _choose(ids: list[str], before: str, mentioning: str) -> list[UUID]:
    if sum(map(bool, (ids, before, mentioning))) != 1:
        raise CommandError("Say what to erase in one way: ids, --before or --mentioning.")
    if before:
        moment = typed.Period(typed.day(before), None, timezone.get_default_timezone()).span.start
        return list(erase.finished_before(moment).values_list("id", flat=True))
    if mentioning:
        return list(_mentioning(mentioning.casefold()))
    try:
        return list(dict.fromkeys(UUID(each.strip(" ,\r\n")) for each in ids))
    except ValueError:
        raise CommandError("A proposal's id looks like 01a2d5fd-730b-7f91-b8b3-0def1e5de83b.") from None


def _mentioning(text: str) -> Iterator[UUID]:
    # Whole words only, since erasing ann@example.test must not take joann@example.test with it.
    pattern = re.compile(rf"(?<![\w.+-]){re.escape(text)}(?![\w-]|\.\w)")
    for batch in records.everything():
        for record in batch:
            if any(text in (folded := each.casefold()) and pattern.search(folded) for each in records.texts(record)):
                yield record.proposal.id
