"""Erasing the content of finished proposals. Hashes, amounts, times and the names of those who acted stay."""

from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import connection, transaction
from django.db.models import QuerySet

from approvals import clock
from approvals.actors import SYSTEM, Actor
from approvals.audit.verifier.history import ERASED
from approvals.errors import Refusal
from approvals.inspection import sightings
from approvals.lifecycle import guards, store, upkeep
from approvals.lifecycle.case import Case
from approvals.models import Approval, Attempt, AuditEvent, Execution, Proposal, Revision
from approvals.models.proposals import FINISHED

BATCH = 100
_CONTENT = ("target", "target_key", "requested_by", "detail", "reason", "context_text", "context_url", "group")


def erase(ids: Collection[UUID], *, actor: Actor) -> dict[UUID, Refusal | None]:
    """Each proposal has its own result. Erasing one again clears what has been noted on it since."""
    results: dict[UUID, Refusal | None] = {proposal_id: store.unknown(proposal_id) for proposal_id in ids}
    with transaction.atomic():
        if connection.vendor == "sqlite":
            with connection.cursor() as cursor:
                cursor.execute("PRAGMA secure_delete = ON")  # Overwrite the pages that this frees.
        with store.locked(ids) as cases:
            for case in cases.values():
                results[case.id] = _against(case)
                if results[case.id] is None:
                    _mark(case, actor)
        # Only now, so that the notes of events which the lock itself has just added go too.
        _empty([case for case in cases.values() if results[case.id] is None])
    return results


def foresee(ids: Collection[UUID]) -> dict[UUID, Refusal | None]:
    """What `erase` would answer."""
    cases = store.load(ids)
    for case in cases.values():
        upkeep.catch_up(case)
    return {each: _against(cases[each]) if each in cases else store.unknown(each) for each in ids}


def finished_before(moment: int) -> QuerySet[Proposal]:
    """Leaves out those that still need a person, or whose provider is still being watched."""
    settled = Proposal.objects.filter(status__in=FINISHED, erased_at=None, attention="", due_at=None)
    return settled.filter(created_at__lt=moment, updated_at__lt=moment)


def apply_retention() -> Iterator[None]:
    """Erase what is older than EXACTSEND_RETENTION_DAYS, yielding after each batch."""
    if not (days := getattr(settings, "EXACTSEND_RETENTION_DAYS", None)):
        return
    due = finished_before(clock.now() - clock.ms(timedelta(days=days))).order_by("created_at")
    refused: list[UUID] = []
    while ids := list(due.exclude(id__in=refused).values_list("id", flat=True)[:BATCH]):
        refused += [proposal_id for proposal_id, refusal in erase(ids, actor=SYSTEM).items() if refusal]
        yield


def _against(case: Case) -> Refusal | None:
    if not case.sealed:
        # What was tampered with is evidence.
        return guards.against_trusting(case)
    if case.status not in FINISHED:
        return Refusal("not-resolvable", f"It is {case.status}. Cancel it, or settle its outcome, first.")
    return None


def _mark(case: Case, actor: Actor) -> None:
    row = case.proposal
    for name in _CONTENT:
        setattr(row, name, "")  # For the new seal.
    row.due_at = None
    case.record(ERASED, actor=actor)


def _empty(cases: Sequence[Case]) -> None:
    if not cases:
        return
    ids, now = [case.id for case in cases], cases[0].now
    Proposal.objects.filter(id__in=ids).update(erased_at=now, **dict.fromkeys(_CONTENT, ""))
    Revision.objects.filter(proposal__in=ids).update(manifest=b"", draft=b"", payload=b"")
    Approval.objects.filter(proposal__in=ids).exclude(comment="").update(comment="")
    AuditEvent.objects.filter(subject__in=[str(each) for each in ids]).exclude(note="").update(note="")
    Execution.objects.filter(proposal__in=ids).update(provider_ref="", result="", reason="", journal={})
    Attempt.objects.filter(proposal__in=ids).update(detail="")
    sightings.forget(ids)
