import pytest
from django.db import DatabaseError, connection, transaction

from approvals.models import Approval, AuditEvent, Revision

MODELS = [AuditEvent, Revision, Approval]


def refused_by_the_database(work):
    with pytest.raises(DatabaseError, match=r"append-only|uuid"), transaction.atomic():
        work()


def sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)


def test_no_column_of_the_evidence_can_be_changed(sent):
    other = {"BinaryField": b"x", "CharField": "x", "TextField": "x", "JSONField": ["x"], "UUIDField": sent.id}
    for model in MODELS:
        for field in model._meta.concrete_fields:
            if not field.is_relation:
                change = {field.name: other.get(field.get_internal_type(), 30_000)}
                refused_by_the_database(lambda: model.objects.update(**change))  # noqa: B023


def test_no_row_of_the_evidence_can_be_deleted_or_replaced(sent):
    for table in (model._meta.db_table for model in MODELS):
        sweeping = {
            "postgresql": f"TRUNCATE {table} CASCADE",
            "sqlite": f"INSERT OR REPLACE INTO {table} SELECT * FROM {table}",
        }
        for statement in (f"DELETE FROM {table}", sweeping[connection.vendor]):
            refused_by_the_database(lambda: sql(statement))  # noqa: B023


def test_a_spent_vote_cannot_be_unspent(sent):
    refused_by_the_database(lambda: Approval.objects.update(consumed_at=None, execution_key=None))


def test_content_cannot_be_emptied_before_the_proposal_has_finished(gate):
    gate.define()
    gate.vote(gate.propose(), comment="Fine")
    refused_by_the_database(lambda: Revision.objects.update(payload=b""))
    refused_by_the_database(lambda: Approval.objects.update(comment=""))
    refused_by_the_database(lambda: AuditEvent.objects.update(note=""))
