from argparse import ArgumentParser
from typing import Any
from uuid import UUID

from django.core.management import CommandError
from django.utils import timezone

from approvals import keys
from approvals.actors import OPERATOR
from approvals.audit import mentions, typed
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
        batches = [chosen[at : at + erase.BATCH] for at in range(0, len(chosen), erase.BATCH)]
        if dry_run:
            for batch in batches:
                for proposal_id, refusal in erase.foresee(batch).items():
                    self.say(f"{proposal_id} would not be erased. {refusal.message}" if refusal else str(proposal_id))
            return
        refused = 0
        for batch in batches:
            for proposal_id, refusal in erase.erase(batch, actor=OPERATOR).items():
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
        return list(mentions.of(mentioning))
    try:
        return list(dict.fromkeys(UUID(each.strip(" ,\r\n")) for each in ids))
    except ValueError:
        raise CommandError("A proposal's id looks like 01a2d5fd-730b-7f91-b8b3-0def1e5de83b.") from None
