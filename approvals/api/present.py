"""From loaded rows to the shapes of replies. Nothing here runs a query."""

from contextlib import suppress
from typing import Any

from msgspec import Raw

from adapters import jsontext
from approvals import keys, links, models, registry
from approvals.api import shapes
from approvals.errors import Refusal
from approvals.lifecycle import policy, tally
from approvals.lifecycle.case import Case

_NULL = Raw(b"null")


def proposal(case: Case) -> shapes.Proposal:
    """Without the draft, which `draft` adds."""
    row, revision, intact = case.proposal, case.revision, case.intact
    return shapes.Proposal(
        id=row.id,
        type=row.type_id,
        target=row.target,
        status=row.status,
        blocked=row.blocked,
        code=row.code or None,
        detail=row.detail or None,
        attention=row.attention or None,
        review_url=links.review(row.id),
        direct=row.direct and any(vote.user_id is None and str(vote.id) in row.standing for vote in case.votes),
        follows=row.follows_id,
        started_again_as=case.successor_id,
        reason=row.reason or None,
        context=shapes.Context(row.context_text, row.context_url) if row.context_text or row.context_url else None,
        requested_by=row.requested_by or None,
        group=row.group or None,
        created_at=row.created_at,
        updated_at=row.updated_at,
        erased_at=row.erased_at,
        intact=case.sealed if row.erased_at else intact,
        revision=shapes.Revision(
            number=revision.number,
            digest=revision.digest,
            # Stored bytes go into the reply as they are, so only those that are known to be ours.
            manifest=Raw(revision.manifest) if intact else _NULL,
            author=revision.author,
            created_at=revision.created_at or 0,
            payload_size=revision.payload_size,
        ),
        approvals=[_approval(case, vote) for vote in case.votes if vote.authentic],
        execution=_execution(case.execution) if case.execution else None,
    )


def draft(case: Case) -> Raw:
    return Raw(case.revision.draft) if case.draft_intact else _NULL


def _approval(case: Case, vote: models.Approval) -> shapes.Approval:
    unspent = vote.expires_at is not None and vote.consumed_at is None
    return shapes.Approval(
        approver=vote.approver,
        decision=vote.decision,
        comment=vote.comment,
        revision=vote.revision,
        decided_at=vote.decided_at,
        expires_at=tally.expires_at(case, vote) if unspent else vote.expires_at,
        consumed_at=vote.consumed_at,
        execution_key=vote.execution_key,
    )


def _execution(row: models.Execution) -> shapes.Execution:
    result = None
    with suppress(ValueError):
        result = jsontext.loads(row.result.encode()) if row.result else None
    return shapes.Execution(
        key=row.key,
        provider_ref=row.provider_ref or None,
        verified=row.verified,
        reason=row.reason or None,
        result=result,
        attempts=row.attempt_count,
        started_at=row.started_at,
    )


def event(row: models.AuditEvent) -> shapes.Event:
    intact = keys.is_authentic("event", bytes(row.body), row.mac)
    content: dict[str, Any] = row.content if intact else {}
    return shapes.Event(
        name=content.get("name", row.name),
        position=row.position,
        at=content.get("at", row.at),
        actor=content.get("actor"),
        data=content.get("data", {}),
        note=row.note or None if intact else None,
        intact=intact,
    )


def action_type(definition: registry.Definition, row: models.ActionType) -> shapes.ActionType:
    limits = policy.in_force(row)
    return shapes.ActionType(
        name=definition.name,
        description=definition.description,
        target_help=definition.adapter.target_help,
        reversible=definition.reversible,
        paused=row.paused,
        ttl=limits.ttl,
        max_window=definition.mirror["max_window"],
        expire_after=definition.mirror["expire_after"],
        max_batch=limits.max_batch,
        approver_roles=sorted(limits.approver_roles),
        require_requester=definition.require_requester,
        draft_schema=dict(definition.schema),
    )


def problem(refusal: Refusal) -> dict[str, Any]:
    """A `shapes.Problem`, with the refusal's own data beside it."""
    return refusal.data | {
        "type": links.reference(refusal.code),
        "title": refusal.title,
        "status": refusal.status,
        "detail": _encodable(refusal.message),
        "code": refusal.code,
        "path": refusal.path and _encodable(refusal.path),
    }


def _encodable(text: str) -> str:
    """A message may quote the very input that UTF-8 cannot carry."""
    return text.encode(errors="backslashreplace").decode()
