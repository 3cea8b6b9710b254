"""Writing callbacks, in the transaction that makes the change."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.dispatch import receiver

from adapters import jsontext
from approvals import clock, keys, sql
from approvals.lifecycle import wake
from approvals.lifecycle.case import Case
from approvals.models import Status
from approvals.models.callbacks import Callback
from approvals.signals import changed

bell = wake.Bell("approvals.call_back")


@receiver(changed)
def write_callbacks(cases: Sequence[Case], **_: Any) -> None:
    if rows := [_callback(case) for case in cases if _is_news(case)]:
        sql.insert(rows)
        transaction.on_commit(bell.ring)


def _is_news(case: Case) -> bool:
    # That a new proposal is pending, the service has just been told, unless a person started it in its stead.
    moved = case.status != (case.status_before or (None if case.proposal.follows_id else Status.PENDING))
    return moved and bool(case.proposal.service and case.proposal.service.callback_url)


def _callback(case: Case) -> Callback:
    row = case.proposal
    data = {
        "id": row.id,
        "follows": row.follows_id,
        "type": row.type_id,
        "status": row.status,
        "code": row.code or None,
        "previous_status": case.status_before,
        "revision": row.revision_number,
        "sequence": row.event_count,
    }
    callback = Callback(
        service=row.service,
        proposal_id=row.id,
        status=row.status,
        created_at=case.now,
        due_at=case.now,
        body=jsontext.dumps({"type": f"proposal.{row.status}", "timestamp": clock.iso(case.now), "data": data}),
    )
    callback.mac = keys.mac("callback", callback.signed_bytes())
    return callback
