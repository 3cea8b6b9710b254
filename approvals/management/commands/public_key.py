from typing import Any

from approvals import keys
from approvals.audit import signing
from approvals.audit.command import AuditCommand


class Command(AuditCommand):
    help = "Print the public key that checks receipts and checkpoints. After a rotation: one a line, the newest last."
    requires_system_checks = []

    def handle(self, **_: Any) -> None:
        keys.keyring().fit()
        for key in signing.public_keys():
            self.stdout.write(str(key))
