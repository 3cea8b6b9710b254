from django.db import models
from django.db.models import Q

from approvals.models.proposals import Proposal


class Execution(models.Model):
    """The spending of an approval. Its primary key allows one for each proposal, so nothing is spent twice."""

    proposal = models.OneToOneField(Proposal, models.PROTECT, primary_key=True, related_name="execution")
    key = models.CharField(max_length=64)
    digest = models.CharField(max_length=64)
    direct = models.BooleanField(default=False)
    started_at = models.BigIntegerField()
    # Until when the provider promised, at the first attempt, to ignore a repeat.
    dedupes_until = models.BigIntegerField(null=True)

    attempt_count = models.PositiveIntegerField(default=0)
    # While an attempt is open: when it will count as abandoned.
    open_until = models.BigIntegerField(null=True)
    # How many attempts may have taken effect without saying so, and when the latest did.
    doubts = models.PositiveIntegerField(default=0)
    doubted_at = models.BigIntegerField(null=True)
    # Set when further attempts are forbidden: the status to end in if nothing turns out to have been sent.
    stopped = models.CharField(max_length=20, blank=True)

    accepted_at = models.BigIntegerField(null=True)
    provider_ref = models.TextField(blank=True)
    result = models.TextField(blank=True, help_text="JSON that the adapter returned.")
    journal = models.JSONField(default=dict)
    verified = models.BooleanField(null=True)
    reason = models.TextField(blank=True)
    # What the latest look at the provider found, and when it began.
    finding = models.CharField(max_length=20, blank=True)
    looked_at = models.BigIntegerField(null=True)
    resolved_by = models.CharField(max_length=254, blank=True)

    def __str__(self) -> str:
        return self.key


class Outcome(models.TextChoices):
    """What an attempt proved."""

    ACCEPTED = "accepted"
    REFUSED = "refused"
    NOT_SENT = "not_sent", "Not sent"
    UNKNOWN = "unknown"
    ABANDONED = "abandoned", "No word from the worker"


class Attempt(models.Model):
    """The intent to call the provider once, committed before the call."""

    pk = models.CompositePrimaryKey("proposal", "number")
    proposal = models.ForeignKey(Proposal, models.PROTECT, db_index=False, related_name="attempts")
    number = models.PositiveIntegerField()
    started_at = models.BigIntegerField()
    finished_at = models.BigIntegerField(null=True)
    outcome = models.CharField(max_length=20, choices=Outcome, blank=True)
    detail = models.TextField(blank=True)

    class Meta:
        constraints = [
            # Two workers never send the same action at once.
            models.UniqueConstraint(fields=["proposal"], condition=Q(finished_at__isnull=True), name="attempt_one_open")
        ]

    def __str__(self) -> str:
        return f"attempt {self.number} of {self.proposal_id}"
