from typing import Any

import msgspec
from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils.functional import cached_property

from approvals.models.fields import BytesField
from approvals.models.services import Service, Token
from approvals.models.types import ActionType

TARGET_KEY_LENGTH = 200
CLAIMS = ("reason", "context_text", "context_url", "requested_by")
"""The proposer's own words, of which its first event keeps hashes."""
GROUPED = Q(group__gt="")
"""The condition of the indexes on `group`. SQLite uses them only for a query that repeats it."""


class Status(models.TextChoices):
    PENDING = "pending"
    CHANGES_REQUESTED = "changes_requested", "Changes requested"
    APPROVED = "approved"
    DISPATCHING = "dispatching", "Sending"
    VERIFYING = "verifying"
    EXECUTED = "executed"
    VERIFICATION_FAILED = "verification_failed", "Verification failed"
    OUTCOME_UNKNOWN = "outcome_unknown", "Outcome unknown"
    FAILED = "failed"
    REJECTED = "rejected"
    CANCELED = "canceled"
    EXPIRED = "expired"


UNDECIDED = (Status.PENDING, Status.CHANGES_REQUESTED)
UNSENT = (*UNDECIDED, Status.APPROVED)
SENDING = (Status.DISPATCHING, Status.OUTCOME_UNKNOWN)
LANDED = (Status.VERIFYING, Status.EXECUTED, Status.VERIFICATION_FAILED)
CLOSED = (Status.FAILED, Status.REJECTED, Status.CANCELED, Status.EXPIRED)
RESTARTABLE = (Status.FAILED, Status.EXPIRED)
FINISHED = (*CLOSED, Status.EXECUTED)


class Attention(models.TextChoices):
    """Why a person should look."""

    BLOCKED = "blocked"
    UNKNOWN = "outcome_unknown", "Outcome unknown"
    UNVERIFIED = "unverified", "Not confirmed by the provider"
    VERIFICATION_FAILED = "verification_failed", "The provider disagrees"
    FAILED = "failed"
    MISSED = "missed", "Approved, but expired unsent"
    CONTRADICTED = "contradicted", "A late result contradicts the record"


class Proposal(models.Model):
    """One request to act, and its place in the queue. Its row is the lock for all that belongs to it."""

    id = models.UUIDField(primary_key=True)
    type = models.ForeignKey(ActionType, models.PROTECT, db_index=False, related_name="proposals")
    created_at = models.BigIntegerField()
    updated_at = models.BigIntegerField()

    # Who asked. `user` is a person who proposed; `token` is the one that wrote the service's latest revision.
    proposer = models.CharField(max_length=254)
    service = models.ForeignKey(Service, models.PROTECT, null=True, db_index=False, related_name="proposals")
    token = models.ForeignKey(Token, models.PROTECT, null=True, db_index=False, related_name="proposals")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, db_index=False, related_name="+")
    requested_by = models.CharField(max_length=254, blank=True)
    # Being named must not keep a host's customer from being deleted, and the seal covers the id, so it is left behind.
    requester = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.DO_NOTHING, null=True, db_index=False, db_constraint=False, related_name="+"
    )
    editors = models.JSONField(default=list)
    follows = models.ForeignKey("self", models.PROTECT, null=True, db_index=False, related_name="successors")
    key_sha256 = models.CharField(max_length=64, null=True)  # noqa: DJ001  Nulls do not clash in its constraint.
    request_sha256 = models.CharField(max_length=64)

    # The proposer's claims, which no digest covers.
    reason = models.TextField(blank=True)
    context_text = models.TextField(blank=True)
    context_url = models.TextField(blank=True)
    group = models.CharField(max_length=200, blank=True)

    # Copied from the newest revision, for lists and searches.
    revision_number = models.PositiveSmallIntegerField(default=0)
    target = models.TextField(blank=True)
    target_key = models.CharField(max_length=TARGET_KEY_LENGTH, blank=True)
    amount = models.BigIntegerField(null=True)
    currency = models.CharField(max_length=3, blank=True)

    status = models.CharField(max_length=20, choices=Status, default=Status.PENDING.value)
    # Why the proposal is blocked, or why it ended without effect.
    code = models.CharField(max_length=40, blank=True)
    detail = models.TextField(blank=True)
    attention = models.CharField(max_length=20, choices=Attention, blank=True)
    direct = models.BooleanField(default=False)
    # Ids of the approving votes that count. A vote that has left never returns.
    standing = models.JSONField(default=list)
    # For the approvers' queue: each role that would fill a seat, between line ends. Empty if any would.
    wanted_roles = models.TextField(blank=True)
    erased_at = models.BigIntegerField(null=True)

    # When the first of its bounds closes: the order of the approvers' queue and of the workers'.
    closes_at = models.BigIntegerField(default=0)
    # When a worker should next call the provider, and until when one is already at it.
    due_at = models.BigIntegerField(null=True)
    leased_until = models.BigIntegerField(default=0)
    tries = models.PositiveIntegerField(default=0)
    # When the passing of time will next change something, which the sweep then applies.
    check_at = models.BigIntegerField(null=True)

    # The head of its chain of events, and a MAC over all here that decides whether it may run.
    event_count = models.PositiveIntegerField(default=0)
    event_sha256 = models.CharField(max_length=64, blank=True)
    seal = models.CharField(max_length=80)

    class Meta:
        constraints = [
            # One proposal for each idempotency key, however many requests race.
            models.UniqueConstraint(fields=["key_sha256"], name="proposal_one_per_key"),
            # A failed proposal is started again once, however many people click.
            models.UniqueConstraint(
                fields=["follows"], condition=Q(follows__isnull=False), name="proposal_one_successor"
            ),
            models.CheckConstraint(condition=Q(status__in=Status.values), name="proposal_known_status"),
        ]
        indexes = [
            models.Index(fields=["created_at", "id"], name="proposal_newest"),
            models.Index(fields=["service", "created_at", "id"], name="proposal_of_service"),
            models.Index(fields=["service", "status", "created_at", "id"], name="proposal_of_service_status"),
            models.Index(fields=["service", "type", "created_at", "id"], name="proposal_of_service_type"),
            models.Index(
                fields=["service", "group", "created_at", "id"], condition=GROUPED, name="proposal_of_service_group"
            ),
            models.Index(fields=["type", "status", "created_at", "id"], name="proposal_of_type_status"),
            models.Index(fields=["status", "created_at", "id"], name="proposal_of_status"),
            models.Index(fields=["type", "created_at", "id"], name="proposal_of_type"),
            models.Index(fields=["target_key", "created_at"], name="proposal_of_target"),
            models.Index(fields=["group", "created_at"], condition=GROUPED, name="proposal_of_group"),
            models.Index(
                fields=["group", "type", "created_at", "id"], condition=GROUPED, name="proposal_of_group_type"
            ),
            models.Index(
                fields=["group", "status", "created_at", "id"], condition=GROUPED, name="proposal_of_group_status"
            ),
            models.Index(fields=["user", "created_at"], condition=Q(user__isnull=False), name="proposal_of_user"),
            models.Index(
                fields=["requester", "created_at"], condition=Q(requester__isnull=False), name="proposal_of_requester"
            ),
            models.Index(fields=["type", "created_at"], condition=Q(direct=True), name="proposal_direct"),
            models.Index(fields=["type", "closes_at", "id"], condition=Q(status="pending"), name="proposal_queue"),
            models.Index(
                fields=["type", "created_at", "id"], condition=Q(attention__gt=""), name="proposal_attention_of_type"
            ),
            models.Index(fields=["created_at"], condition=Q(attention__gt=""), name="proposal_attention"),
            models.Index(
                fields=["group", "closes_at", "id"],
                condition=Q(status="pending", group__gt=""),
                name="proposal_queue_of_group",
            ),
            models.Index(
                fields=["created_at"], condition=Q(status__in=FINISHED, erased_at=None), name="proposal_erasable"
            ),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="proposal_due"),
            models.Index(fields=["type", "closes_at", "id"], condition=Q(due_at__isnull=False), name="proposal_line"),
            models.Index(fields=["check_at"], condition=Q(check_at__isnull=False), name="proposal_check"),
        ]

    def __str__(self) -> str:
        return f"{self.type_id} {self.id}"

    @property
    def authors(self) -> list[str]:
        """The ids of the people who proposed or edited it."""
        return sorted({*self.editors, *([] if self.user_id is None else [str(self.user_id)])})

    @property
    def had_no_effect(self) -> bool:
        return self.status in CLOSED and self.attention != Attention.CONTRADICTED

    @property
    def blocked(self) -> str | None:
        """The code of what keeps an approved action from going out."""
        return self.code if self.code and self.status in (Status.APPROVED, *SENDING) else None


class Revision(models.Model):
    """The exact bytes and their manifest. The database refuses every change but erasure, which empties them."""

    pk = models.CompositePrimaryKey("proposal", "number")
    proposal = models.ForeignKey(Proposal, models.PROTECT, db_index=False, related_name="revisions")
    number = models.PositiveSmallIntegerField()
    created_at = models.BigIntegerField()
    author = models.CharField(max_length=254)
    digest = models.CharField(max_length=64)
    payload_size = models.PositiveIntegerField()
    # Bytes, not jsonb, which would reorder keys and rewrite numbers under the hash.
    manifest = BytesField()
    draft = BytesField()
    payload = BytesField()

    def __str__(self) -> str:
        return f"revision {self.number} of {self.proposal_id}"

    @cached_property
    def terms(self) -> dict[str, Any]:
        """The manifest, parsed. Empty once erased, or if it no longer parses."""
        try:
            return msgspec.json.decode(self.manifest, type=dict[str, Any])
        except (ValueError, msgspec.DecodeError):
            return {}
