from uuid import UUID

from django.db import models
from django.db.models import Q

from approvals.models.services import Service

FOREVER = 2**53


class CallbackReceiver(models.Model):
    """What we keep about the far end of a service's `callback_url`."""

    service = models.OneToOneField(Service, models.CASCADE, primary_key=True, related_name="callback_receiver")
    # The signing secret is derived from these and a key outside the database.
    key_id = models.CharField(max_length=16)
    salt = models.CharField(max_length=32)
    # It asked to be left alone until then: with Retry-After, or `FOREVER` with 410.
    quiet_until = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"receiver of service {self.service_id}"

    @property
    def gone(self) -> bool:
        return self.quiet_until == FOREVER


class Callback(models.Model):
    """A change of status that a service has yet to hear of. It holds no content, and is deleted once delivered."""

    service = models.ForeignKey(Service, models.CASCADE, db_index=False, related_name="callbacks")
    proposal_id: "models.UUIDField[UUID, UUID]" = models.UUIDField()
    status = models.CharField(max_length=20)
    created_at = models.BigIntegerField(db_index=True)
    body = models.BinaryField()
    # Without it, whoever can write to the database could have any message signed.
    mac = models.CharField(max_length=80)

    # Null once it has been given up.
    due_at = models.BigIntegerField(null=True)
    tries = models.PositiveIntegerField(default=0)
    error = models.CharField(max_length=300, blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["service", "due_at"], name="callback_due"),
            models.Index(fields=["service", "id"], condition=Q(error__gt=""), name="callback_failed"),
        ]

    def __str__(self) -> str:
        return f"{self.proposal_id} is {self.status}"

    def signed_bytes(self) -> bytes:
        return b"%d %b" % (self.service_id, bytes(self.body))
