import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import approvals.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ActionType",
            fields=[
                ("name", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("definition", models.JSONField()),
                ("overrides", models.JSONField(default=dict)),
                ("paused", models.BooleanField(default=False)),
                ("version", models.PositiveIntegerField(default=1)),
                ("superseded", models.JSONField(default=list)),
                ("recent_starts", models.JSONField(default=list)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Service",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True)),
                ("created_at", models.BigIntegerField()),
                ("callback_url", models.URLField(blank=True, max_length=2000)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Proposal",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("created_at", models.BigIntegerField()),
                ("updated_at", models.BigIntegerField()),
                ("proposer", models.CharField(max_length=254)),
                ("requested_by", models.CharField(blank=True, max_length=254)),
                ("editors", models.JSONField(default=list)),
                ("key_sha256", models.CharField(max_length=64, null=True)),
                ("request_sha256", models.CharField(max_length=64)),
                ("reason", models.TextField(blank=True)),
                ("context_text", models.TextField(blank=True)),
                ("context_url", models.TextField(blank=True)),
                ("group", models.CharField(blank=True, max_length=200)),
                ("revision_number", models.PositiveSmallIntegerField(default=0)),
                ("target", models.TextField(blank=True)),
                ("target_key", models.CharField(blank=True, max_length=200)),
                ("amount", models.BigIntegerField(null=True)),
                ("currency", models.CharField(blank=True, max_length=3)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("changes_requested", "Changes requested"),
                            ("approved", "Approved"),
                            ("dispatching", "Sending"),
                            ("verifying", "Verifying"),
                            ("executed", "Executed"),
                            ("verification_failed", "Verification failed"),
                            ("outcome_unknown", "Outcome unknown"),
                            ("failed", "Failed"),
                            ("rejected", "Rejected"),
                            ("canceled", "Canceled"),
                            ("expired", "Expired"),
                        ],
                        default="pending",
                        max_length=20,
                    ),
                ),
                ("code", models.CharField(blank=True, max_length=40)),
                ("detail", models.TextField(blank=True)),
                (
                    "attention",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("blocked", "Blocked"),
                            ("outcome_unknown", "Outcome unknown"),
                            ("unverified", "Not confirmed by the provider"),
                            ("verification_failed", "The provider disagrees"),
                            ("failed", "Failed"),
                            ("missed", "Approved, but expired unsent"),
                            ("contradicted", "A late result contradicts the record"),
                        ],
                        max_length=20,
                    ),
                ),
                ("direct", models.BooleanField(default=False)),
                ("standing", models.JSONField(default=list)),
                ("wanted_roles", models.TextField(blank=True)),
                ("erased_at", models.BigIntegerField(null=True)),
                ("closes_at", models.BigIntegerField(default=0)),
                ("due_at", models.BigIntegerField(null=True)),
                ("leased_until", models.BigIntegerField(default=0)),
                ("tries", models.PositiveIntegerField(default=0)),
                ("check_at", models.BigIntegerField(null=True)),
                ("event_count", models.PositiveIntegerField(default=0)),
                ("event_sha256", models.CharField(blank=True, max_length=64)),
                ("seal", models.CharField(max_length=80)),
                (
                    "follows",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="successors",
                        to="approvals.proposal",
                    ),
                ),
                (
                    "requester",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "service",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="proposals",
                        to="approvals.service",
                    ),
                ),
                (
                    "type",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="proposals",
                        to="approvals.actiontype",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("name", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("at", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Inbox",
            fields=[
                ("key", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("told", models.BigIntegerField(help_text="The last round of notices that it has had.")),
                ("ready_at", models.BigIntegerField(default=0)),
                ("tries", models.PositiveIntegerField(default=0)),
            ],
            options={
                "verbose_name_plural": "inboxes",
            },
        ),
        migrations.CreateModel(
            name="LogHalt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("origin", models.TextField()),
                ("checkpoint", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="LogHead",
            fields=[
                ("id", models.PositiveSmallIntegerField(primary_key=True, serialize=False)),
                ("mac", models.CharField(max_length=80)),
                ("checkpoint", models.TextField()),
                ("signed_at", models.BigIntegerField()),
                ("last_event", models.BigIntegerField(default=0)),
                ("gaps", models.JSONField(default=list)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="LogRun",
            fields=[
                ("first_event", models.BigIntegerField(primary_key=True, serialize=False)),
                ("first_leaf", models.BigIntegerField(unique=True)),
                ("length", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="LogTile",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "level", "index", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("level", models.PositiveSmallIntegerField()),
                ("index", models.BigIntegerField()),
                ("hashes", approvals.models.fields.BytesField()),
            ],
        ),
        migrations.CreateModel(
            name="Strike",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(db_index=True, max_length=64)),
                ("expires_at", models.BigIntegerField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Verification",
            fields=[
                ("id", models.PositiveSmallIntegerField(primary_key=True, serialize=False)),
                ("mac", models.CharField(max_length=80)),
                ("verified_at", models.BigIntegerField(null=True)),
                ("damage", models.TextField(blank=True)),
                ("due_at", models.BigIntegerField(default=0)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="AuditEvent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("subject", models.CharField(max_length=300)),
                ("position", models.PositiveIntegerField()),
                ("name", models.CharField(max_length=100)),
                ("at", models.BigIntegerField()),
                ("body", approvals.models.fields.BytesField()),
                ("mac", models.CharField(max_length=80)),
                ("note", models.TextField(blank=True)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("subject", "position"), name="event_one_per_position")],
            },
        ),
        migrations.CreateModel(
            name="CallbackReceiver",
            fields=[
                (
                    "service",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="callback_receiver",
                        serialize=False,
                        to="approvals.service",
                    ),
                ),
                ("key_id", models.CharField(max_length=16)),
                ("salt", models.CharField(max_length=32)),
                ("quiet_until", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Execution",
            fields=[
                (
                    "proposal",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="execution",
                        serialize=False,
                        to="approvals.proposal",
                    ),
                ),
                ("key", models.CharField(max_length=64)),
                ("digest", models.CharField(max_length=64)),
                ("direct", models.BooleanField(default=False)),
                ("started_at", models.BigIntegerField()),
                ("dedupes_until", models.BigIntegerField(null=True)),
                ("attempt_count", models.PositiveIntegerField(default=0)),
                ("open_until", models.BigIntegerField(null=True)),
                ("doubts", models.PositiveIntegerField(default=0)),
                ("doubted_at", models.BigIntegerField(null=True)),
                ("stopped", models.CharField(blank=True, max_length=20)),
                ("accepted_at", models.BigIntegerField(null=True)),
                ("provider_ref", models.TextField(blank=True)),
                ("result", models.TextField(blank=True, help_text="JSON that the adapter returned.")),
                ("journal", models.JSONField(default=dict)),
                ("verified", models.BooleanField(null=True)),
                ("reason", models.TextField(blank=True)),
                ("finding", models.CharField(blank=True, max_length=20)),
                ("looked_at", models.BigIntegerField(null=True)),
                ("resolved_by", models.CharField(blank=True, max_length=254)),
            ],
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "proposal", "number", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("number", models.PositiveSmallIntegerField()),
                ("created_at", models.BigIntegerField()),
                ("author", models.CharField(max_length=254)),
                ("digest", models.CharField(max_length=64)),
                ("payload_size", models.PositiveIntegerField()),
                (
                    "proposal",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="revisions",
                        to="approvals.proposal",
                    ),
                ),
                # Last, because SQLite reads and buffers all of a row up to the last column that it needs.
                ("manifest", approvals.models.fields.BytesField()),
                ("draft", approvals.models.fields.BytesField()),
                ("payload", approvals.models.fields.BytesField()),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sha256", models.CharField(max_length=64, unique=True)),
                (
                    "hint",
                    models.CharField(help_text="The token's first characters, to tell it from others.", max_length=16),
                ),
                ("types", models.JSONField(default=list)),
                ("created_at", models.BigIntegerField()),
                ("revoked_at", models.BigIntegerField(blank=True, null=True)),
                (
                    "service",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="tokens", to="approvals.service"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="proposal",
            name="token",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="proposals",
                to="approvals.token",
            ),
        ),
        migrations.CreateModel(
            name="Callback",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("proposal_id", models.UUIDField()),
                ("status", models.CharField(max_length=20)),
                ("created_at", models.BigIntegerField(db_index=True)),
                ("body", models.BinaryField()),
                ("mac", models.CharField(max_length=80)),
                ("due_at", models.BigIntegerField(null=True)),
                ("tries", models.PositiveIntegerField(default=0)),
                ("error", models.CharField(blank=True, max_length=300)),
                (
                    "service",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="callbacks",
                        to="approvals.service",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["service", "due_at"], name="callback_due"),
                    models.Index(
                        condition=models.Q(("error__gt", "")), fields=["service", "id"], name="callback_failed"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "proposal", "number", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("started_at", models.BigIntegerField()),
                ("finished_at", models.BigIntegerField(null=True)),
                (
                    "outcome",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("accepted", "Accepted"),
                            ("refused", "Refused"),
                            ("not_sent", "Not sent"),
                            ("unknown", "Unknown"),
                            ("abandoned", "No word from the worker"),
                        ],
                        max_length=20,
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                (
                    "proposal",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="attempts",
                        to="approvals.proposal",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("finished_at__isnull", True)), fields=("proposal",), name="attempt_one_open"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("revision", models.PositiveSmallIntegerField()),
                ("digest", models.CharField(max_length=64)),
                ("position", models.PositiveIntegerField()),
                ("approver", models.CharField(max_length=254)),
                ("roles", models.JSONField(default=list)),
                (
                    "decision",
                    models.CharField(
                        choices=[("approve", "Approve"), ("reject", "Reject"), ("request_changes", "Request changes")],
                        max_length=20,
                    ),
                ),
                ("comment", models.TextField(blank=True)),
                ("comment_sha256", models.CharField(blank=True, max_length=64)),
                ("decided_at", models.BigIntegerField()),
                ("expires_at", models.BigIntegerField(null=True)),
                ("policy_version", models.PositiveIntegerField()),
                ("assertion", models.JSONField(null=True)),
                ("mac", models.CharField(max_length=80)),
                ("consumed_at", models.BigIntegerField(null=True)),
                ("execution_key", models.CharField(max_length=64, null=True)),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "proposal",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="approvals", to="approvals.proposal"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("consumed_at__isnull", True), ("execution_key__isnull", True)),
                            models.Q(
                                ("consumed_at__isnull", False),
                                ("decision", "approve"),
                                ("execution_key__isnull", False),
                            ),
                            _connector="OR",
                        ),
                        name="approval_stamped_whole",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("revision", models.PositiveSmallIntegerField()),
                ("topic", models.CharField(max_length=20)),
                ("due_at", models.BigIntegerField()),
                ("round", models.BigIntegerField(null=True)),
                (
                    "proposal",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="approvals.proposal",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["due_at"], name="notice_due"),
                    models.Index(fields=["round", "due_at"], name="notice_round"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Sighting",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "proposal", "tag", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("tag", models.CharField(max_length=32)),
                ("created_at", models.BigIntegerField()),
                (
                    "proposal",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="approvals.proposal",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["tag", "created_at"], name="sighting_of_tag")],
            },
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(fields=["created_at", "id"], name="proposal_newest"),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(fields=["service", "created_at", "id"], name="proposal_of_service"),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(fields=["service", "status", "created_at", "id"], name="proposal_of_service_status"),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(fields=["service", "type", "created_at", "id"], name="proposal_of_service_type"),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("group__gt", "")),
                fields=["service", "group", "created_at", "id"],
                name="proposal_of_service_group",
            ),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(fields=["type", "status", "created_at", "id"], name="proposal_of_type_status"),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(fields=["status", "created_at", "id"], name="proposal_of_status"),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(fields=["type", "created_at", "id"], name="proposal_of_type"),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(fields=["target_key", "created_at"], name="proposal_of_target"),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("group__gt", "")), fields=["group", "created_at"], name="proposal_of_group"
            ),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("group__gt", "")),
                fields=["group", "type", "created_at", "id"],
                name="proposal_of_group_type",
            ),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("group__gt", "")),
                fields=["group", "status", "created_at", "id"],
                name="proposal_of_group_status",
            ),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("user__isnull", False)), fields=["user", "created_at"], name="proposal_of_user"
            ),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("requester__isnull", False)),
                fields=["requester", "created_at"],
                name="proposal_of_requester",
            ),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("direct", True)), fields=["type", "created_at"], name="proposal_direct"
            ),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("status", "pending")), fields=["type", "closes_at", "id"], name="proposal_queue"
            ),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("attention__gt", "")),
                fields=["type", "created_at", "id"],
                name="proposal_attention_of_type",
            ),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("attention__gt", "")), fields=["created_at"], name="proposal_attention"
            ),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("group__gt", ""), ("status", "pending")),
                fields=["group", "closes_at", "id"],
                name="proposal_queue_of_group",
            ),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(
                    ("erased_at", None), ("status__in", ("failed", "rejected", "canceled", "expired", "executed"))
                ),
                fields=["created_at"],
                name="proposal_erasable",
            ),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="proposal_due"),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["type", "closes_at", "id"], name="proposal_line"
            ),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(
                condition=models.Q(("check_at__isnull", False)), fields=["check_at"], name="proposal_check"
            ),
        ),
        migrations.AddConstraint(
            model_name="proposal",
            constraint=models.UniqueConstraint(fields=("key_sha256",), name="proposal_one_per_key"),
        ),
        migrations.AddConstraint(
            model_name="proposal",
            constraint=models.UniqueConstraint(
                condition=models.Q(("follows__isnull", False)), fields=("follows",), name="proposal_one_successor"
            ),
        ),
        migrations.AddConstraint(
            model_name="proposal",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "status__in",
                        [
                            "pending",
                            "changes_requested",
                            "approved",
                            "dispatching",
                            "verifying",
                            "executed",
                            "verification_failed",
                            "outcome_unknown",
                            "failed",
                            "rejected",
                            "canceled",
                            "expired",
                        ],
                    )
                ),
                name="proposal_known_status",
            ),
        ),
    ]
