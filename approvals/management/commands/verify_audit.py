from typing import Any

from approvals import clock
from approvals.audit import verify
from approvals.audit.command import AuditCommand


class Command(AuditCommand):
    help = "Check every event, the tree, the outside checkpoints and the rows. Exits with 1 at the first damage."

    def handle(self, **_: Any) -> None:
        found = verify.verify(self.show_progress)
        for event in found.restores:
            lost = "an unknown number of" if event.data["lost"] is None else f"at least {event.data['lost']:,}"
            self.say(f"A restore on {clock.iso(event.at)} lost {lost} events. Reason: {event.data['reason']}")
        self.say(
            f"The audit log verifies. Events: {found.events:,}, of which {found.in_log:,} are under a checkpoint. "
            f"Proposals: {found.proposals:,}. Outside checkpoints: {found.checkpoints:,}."
        )
