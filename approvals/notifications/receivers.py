"""Noting, in the transaction that changed a proposal, what people should hear of it."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.dispatch import receiver

from approvals import sql
from approvals.lifecycle import transitions
from approvals.lifecycle.case import Case
from approvals.models import Attention, Status
from approvals.models.notices import Notice, Topic
from approvals.notifications import audience
from approvals.signals import changed

_SHORTEST_REMINDER = 60_000
# These often clear by themselves, and then nobody need hear of them.
_PATIENCE: dict[str, int] = {Attention.UNKNOWN: 10_000, Attention.BLOCKED: 60_000}
_INTENDED_BLOCKS = ("paused", "throttled")

audience.has_channels()  # A bad setting stops start-up, and not the first proposal.


@receiver(changed)
def write_notices(cases: Sequence[Case], **_: Any) -> None:
    if audience.has_channels():
        sql.insert(
            [
                Notice(proposal_id=case.id, revision=case.revision.number, topic=str(topic), due_at=due_at)
                for case in cases
                for topic, due_at in _news(case)
            ]
        )


def _news(case: Case) -> Iterator[tuple[str, int]]:
    events = {event.name for event in case.events}
    if case.status != Status.PENDING:
        if _newly_needs_attention(case, events):
            yield case.proposal.attention, case.now + _PATIENCE.get(case.proposal.attention, 0)
    elif events & {"approval.requested", "approval.revised"}:
        yield Topic.REQUESTED if "approval.requested" in events else Topic.REVISED, case.now
        opens, closes = max(case.now, case.approvable_from), case.proposal.closes_at
        if opens > case.now:
            yield Topic.OPENED, opens
        if (lead := (closes - opens) // 4) >= _SHORTEST_REMINDER:
            yield Topic.REMINDER, closes - lead
    elif "approval.lapsed" in events:
        yield Topic.LAPSED, case.now


def _newly_needs_attention(case: Case, events: set[str]) -> bool:
    match case.proposal.attention:
        case Attention.CONTRADICTED:
            return "execution.late_result" in events
        case Attention.MISSED:
            return "approval.expired" in events
        case Attention.UNVERIFIED:
            return "execution.unverified" in events
        case Attention.BLOCKED if "execution.blocked" in events:
            return case.proposal.code not in _INTENDED_BLOCKS
        case Attention.BLOCKED:
            return "execution.not_sent" in events and case.execution is not None and case.execution.attempt_count == 1
        case attention:
            return case.status != case.status_before and attention == transitions.ATTENTION.get(case.status)
