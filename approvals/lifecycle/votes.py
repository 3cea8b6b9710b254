"""Writing a vote down, for a person and for the policy that stands in for one."""

from collections.abc import Collection
from typing import Any
from uuid import uuid4

from approvals import keys, sql
from approvals.actors import Actor
from approvals.audit.events import text_sha256
from approvals.lifecycle import tally
from approvals.lifecycle.case import Case
from approvals.models import Approval, Decision, Status

EVENTS = {
    Decision.APPROVE: "approval.approved",
    Decision.REJECT: "approval.rejected",
    Decision.REQUEST_CHANGES: "approval.changes_requested",
}


def cast(
    case: Case,
    decision: Decision,
    *,
    actor: Actor,
    roles: Collection[str] = (),
    comment: str = "",
    assertion: Any = None,
) -> None:
    row, approves = case.proposal, decision == Decision.APPROVE
    vote = sql.new(
        Approval,
        id=uuid4(),
        proposal_id=case.id,
        revision=case.revision.number,
        digest=case.revision.digest,
        position=row.event_count + 1,
        user_id=actor.user_id,
        approver=actor.name,
        roles=sorted(roles),
        decision=decision.value,
        comment=comment,
        comment_sha256=text_sha256(comment),
        decided_at=case.now,
        expires_at=case.now + case.policy.ttl if approves else None,
        policy_version=case.type.version,
        assertion=assertion,
    )
    vote.mac = keys.mac("vote", vote.signed_bytes())
    case.votes.append(vote)
    case.added.append(vote)
    if approves:
        row.standing = [*row.standing, str(vote.id)]
        if case.status == Status.PENDING and tally.has_quorum(case):
            case.move(Status.APPROVED)
    case.record(EVENTS[decision], actor=actor, note=comment, policy=case.policy.as_json(), **vote.facts())
