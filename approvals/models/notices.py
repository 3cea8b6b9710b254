from django.db import models

from approvals.models.proposals import Proposal


class Notice(models.Model):
    """Something to tell people. It holds no content: the words are written when it is sent."""

    # It needs no lock on its proposal or index over it.
    proposal = models.ForeignKey(Proposal, models.DO_NOTHING, db_index=False, db_constraint=False, related_name="+")
    revision = models.PositiveSmallIntegerField()
    # A `Topic`, or an `Attention`.
    topic = models.CharField(max_length=20)
    due_at = models.BigIntegerField()
    # Given once it is due. The notice is deleted when every inbox has been told of its round.
    round = models.BigIntegerField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], name="notice_due"),
            models.Index(fields=["round", "due_at"], name="notice_round"),
        ]

    def __str__(self) -> str:
        return f"{self.topic}: {self.proposal_id}"


class Inbox(models.Model):
    """A person or a Slack channel, and when it may next be written to."""

    key = models.CharField(primary_key=True, max_length=200)
    told = models.BigIntegerField(help_text="The last round of notices that it has had.")
    ready_at = models.BigIntegerField(default=0)
    tries = models.PositiveIntegerField(default=0)

    class Meta:
        verbose_name_plural = "inboxes"

    def __str__(self) -> str:
        return self.key


class Topic(models.TextChoices):
    """Why a proposal wants a vote."""

    REQUESTED = "requested", "New request"
    REVISED = "revised", "Revised request"
    OPENED = "opened", "Open for votes"
    LAPSED = "lapsed", "An approval lapsed"
    REMINDER = "reminder", "Expires soon"


WANTS_A_VOTE = frozenset(Topic.values)
