from typing import Any

from approvals.actors import OPERATOR
from approvals.audit.command import AuditCommand
from approvals.audit.restore import caution
from approvals.lifecycle import restore


class Command(AuditCommand):
    help = "End the hold on direct runs that follows a restore, once no agent can repeat a request from before it."

    def handle(self, **_: Any) -> None:
        if not caution():
            self.say("Direct runs are not held.")
            return
        restore.resume_direct_runs(actor=OPERATOR)
        self.say("Direct runs have resumed. Those that were held still need a vote.")
