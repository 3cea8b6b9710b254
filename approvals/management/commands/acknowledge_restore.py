from argparse import ArgumentParser
from datetime import UTC
from typing import Any

from django.core.management import CommandError

from approvals import clock, keys
from approvals.actors import OPERATOR
from approvals.audit import typed
from approvals.audit.command import AuditCommand
from approvals.audit.restore import awaits_a_worker, detect
from approvals.lifecycle import fields, restore


class Command(AuditCommand):
    help = (
        "Let sending resume after the database was restored. Whatever could have been sent since the backup becomes "
        "outcome_unknown: it goes to the approvers, and is never sent."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--reason", default="none given", help="for the audit log, which keeps it for good")
        add("--since", default="", metavar="DATE", help="the backup's day (UTC), for a restore that was not noticed")
        add("--dry-run", action="store_true", help="list the proposals, and change nothing")

    def handle(self, *, reason: str, since: str, dry_run: bool, **_: Any) -> None:
        keys.keyring().fit()
        day, halt = typed.day(since), detect()
        if halt and halt.code != "database-restored":
            raise halt
        if not halt and not day:
            raise CommandError("Sending is not halted. If the database was restored all the same, give --since DATE.")
        if awaits_a_worker(halt) and not day:
            raise CommandError(
                "Sending is halted only because no worker has vouched lately. Start a worker and beat or, if the "
                "database was restored, give --since DATE."
            )
        moment = typed.Period(day, None, UTC).span.start if day else None
        if moment and moment > clock.now():
            raise CommandError(f"{day} has yet to begin in UTC. Give the day on which the backup was made.")
        if dry_run:
            for proposal_id in restore.in_question(since=moment):
                self.say(str(proposal_id))
            return
        done = restore.acknowledge(actor=OPERATOR, reason=fields.text(reason, "reason"), since=moment)
        if done.lost_events:
            self.say(f"Events lost from the log: at least {done.lost_events:,}.")
        self.say(f"Proposals that now wait for a person, as outcome_unknown: {done.doubted:,}. Sending has resumed.")
        self.say("For a day, or until `exactsend resume_direct_runs`, direct runs wait for a person too.")
        self.say("Repeat any revocation, role change, pause or erasure made since the backup.")
