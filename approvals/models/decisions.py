from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils.functional import cached_property

from adapters import jsontext
from approvals import keys
from approvals.models.proposals import Proposal


class Decision(models.TextChoices):
    APPROVE = "approve"
    REJECT = "reject"
    REQUEST_CHANGES = "request_changes", "Request changes"


class Approval(models.Model):
    """One person's decision on one digest. In a direct run the policy stands in, and `user` is empty.

    The database refuses every change, but to stamp it once and to erase its comment.
    """

    id = models.UUIDField(primary_key=True)
    proposal = models.ForeignKey(Proposal, models.PROTECT, related_name="approvals")
    revision = models.PositiveSmallIntegerField()
    digest = models.CharField(max_length=64)
    # The number of its event in the proposal's history.
    position = models.PositiveIntegerField()
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, db_index=False, related_name="+")
    approver = models.CharField(max_length=254)
    roles = models.JSONField(default=list)
    decision = models.CharField(max_length=20, choices=Decision)
    comment = models.TextField(blank=True)
    comment_sha256 = models.CharField(max_length=64, blank=True)
    decided_at = models.BigIntegerField()
    expires_at = models.BigIntegerField(null=True)
    policy_version = models.PositiveIntegerField()
    assertion = models.JSONField(null=True)
    mac = models.CharField(max_length=80)
    consumed_at = models.BigIntegerField(null=True)
    execution_key = models.CharField(max_length=64, null=True)  # noqa: DJ001  Null until spent, as the API shows it.

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(consumed_at__isnull=True, execution_key__isnull=True)
                | Q(consumed_at__isnull=False, execution_key__isnull=False, decision="approve"),
                name="approval_stamped_whole",
            )
        ]

    def __str__(self) -> str:
        return f"{self.approver}: {self.decision}"

    def facts(self) -> dict[str, object]:
        """What its MAC covers and its event repeats."""
        return {
            "vote": str(self.id),
            "revision": self.revision,
            "digest": self.digest,
            "user": None if self.user_id is None else str(self.user_id),
            "approver": self.approver,
            "roles": self.roles,
            "decision": self.decision,
            "comment_sha256": self.comment_sha256,
            "decided_at": self.decided_at,
            "expires_at": self.expires_at,
            "policy_version": self.policy_version,
            "assertion": self.assertion,
        }

    def signed_bytes(self) -> bytes:
        return jsontext.dumps([self.proposal_id, self.position, self.facts()], sort_keys=True)

    @cached_property
    def authentic(self) -> bool:
        return keys.is_authentic("vote", self.signed_bytes(), self.mac)
