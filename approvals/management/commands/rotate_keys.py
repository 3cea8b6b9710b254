from typing import Any

from approvals.actors import OPERATOR
from approvals.audit import signing
from approvals.audit.command import AuditCommand


class Command(AuditCommand):
    help = "Add a key that signs and MACs from now on, and print its public half. Old evidence still verifies."

    def handle(self, **_: Any) -> None:
        public = signing.rotate(actor=OPERATOR)
        self.stderr.write("Back up EXACTSEND_HOME/keys, copy it to any other host, and restart. The new key:", str)
        self.stdout.write(str(public))
