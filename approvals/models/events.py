from typing import Any

import msgspec
from django.db import models
from django.utils.functional import cached_property

from approvals.models.fields import BytesField


class AuditEvent(models.Model):
    """One change. `body` is the record, and the other columns help to find it. Only `note` can be erased."""

    # A proposal's id, or a name such as `type:email.send`.
    subject = models.CharField(max_length=300)
    position = models.PositiveIntegerField()
    name = models.CharField(max_length=100)
    at = models.BigIntegerField()
    body = BytesField()
    mac = models.CharField(max_length=80)
    # Free text, such as a comment or a provider's reply. The body holds only its hash.
    note = models.TextField(blank=True)

    class Meta:
        constraints = [
            # A history cannot fork, not even from a proposal's row that was put back to an earlier state.
            models.UniqueConstraint(fields=["subject", "position"], name="event_one_per_position")
        ]

    def __str__(self) -> str:
        return f"{self.name} ({self.subject}, {self.position})"

    @cached_property
    def content(self) -> dict[str, Any]:
        """The body, parsed."""
        return msgspec.json.decode(self.body, type=dict[str, Any])
