"""A proposal with all that its rules need, and the changes that are waiting to be saved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import Model
from django.utils.functional import cached_property

from adapters import jsontext
from adapters.base import Action
from approvals import keys, registry
from approvals.actors import SYSTEM, Actor
from approvals.audit import events
from approvals.errors import Refusal
from approvals.lifecycle import policy, transitions
from approvals.models import ActionType, Approval, Attention, AuditEvent, Execution, Proposal, Revision, Status
from approvals.quorum import Quorum

SCHEME = "exactsend/1"
_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 1000, 60_000


def execution_key(proposal_id: UUID) -> str:
    """Known from the start, so that rendering can put it inside the approved bytes."""
    return f"xs_{proposal_id.hex}"


class _StoredAction(Action):
    """Parses its draft on first use. Most sends never look at it, and parsed it can be four times its size."""

    def with_draft(self, stored: bytes) -> Action:
        del vars(self)["draft"]
        vars(self)["stored"] = stored
        return self

    @cached_property
    def draft(self) -> Mapping[str, Any]:
        draft: Mapping[str, Any] = jsontext.loads(vars(self)["stored"])
        return draft


@dataclass(eq=False)
class Case:
    """`revision` is the newest. `now` is the one reading of the clock by which every rule judges the case."""

    proposal: Proposal
    revision: Revision
    type: ActionType
    now: int
    execution: Execution | None = None
    votes: list[Approval] = field(default_factory=list)
    roles: dict[Any, frozenset[str]] = field(default_factory=dict)
    """The present roles of everyone involved who is still active."""
    token_revoked: bool = False
    successor_id: UUID | None = None
    """The proposal as which a person started it again."""
    original_in_doubt: bool = False
    """Whether any proposal that this one follows may have happened after all."""
    sealed: bool = True
    """Whether the rows were as the lifecycle last saved them."""
    status_before: str | None = None

    events: list[AuditEvent] = field(default_factory=list)
    added: list[Model] = field(default_factory=list)
    amended: list[tuple[Model, tuple[str, ...]]] = field(default_factory=list)

    @property
    def id(self) -> UUID:
        return self.proposal.id

    @property
    def status(self) -> str:
        return self.proposal.status

    @property
    def key(self) -> str:
        return execution_key(self.id)

    @cached_property
    def definition(self) -> registry.Definition | None:
        return registry.find(self.type.name)

    @property
    def defined(self) -> registry.Definition:
        if self.definition is None:
            raise Refusal("unknown-action-type", f"No code here defines the action type {self.type.name!r}.")
        return self.definition

    @property
    def rules(self) -> dict[str, Any]:
        """The definition as data. The mirror stands in on a host whose code lacks the type."""
        mirror: dict[str, Any] = self.definition.mirror if self.definition else self.type.definition
        return mirror

    @cached_property
    def policy(self) -> policy.Policy:
        return policy.in_force(self.type)

    @property
    def not_before(self) -> int:
        return int(self.revision.terms["window"]["not_before"])

    @property
    def not_after(self) -> int:
        return int(self.revision.terms["window"]["not_after"])

    @property
    def approvable_from(self) -> int:
        """An approval given before this would lapse before the window opens."""
        return self.not_before - self.policy.ttl

    @property
    def quorum(self) -> Quorum:
        quorum: Quorum = self.revision.terms["quorum"]
        return quorum

    @property
    def envelope(self) -> dict[str, Any]:
        envelope: dict[str, Any] = self.revision.terms["envelope"]
        return envelope

    @property
    def proposer_revoked(self) -> bool:
        user_id = self.proposal.user_id
        return self.token_revoked or (user_id is not None and user_id not in self.roles)

    def action(self) -> Action:
        """The action, rebuilt from the stored draft."""
        action = _StoredAction(
            type=self.type.name,
            target=self.proposal.target,
            draft={},
            key=self.key,
            proposer=self.proposal.proposer,
            requested_by=self.proposal.requested_by or None,
            drafted_at=self.revision.created_at,
        )
        return action.with_draft(self.revision.draft)

    @property
    def intact(self) -> bool:
        """Whether the state and the manifest are the ones that were saved. `content_intact` adds the bytes."""
        return self.sealed and keys.sha256(self.revision.manifest) == self.revision.digest

    @property
    def draft_intact(self) -> bool:
        return self.intact and keys.sha256(self.revision.draft) == self.revision.terms["draft_sha256"]

    @property
    def content_intact(self) -> bool:
        return self.draft_intact and keys.sha256(self.revision.payload) == self.revision.terms["payload_sha256"]

    @property
    def foreign(self) -> bool:
        """Whether it was sealed under a key that this host lacks, so that this host must not judge it."""
        return not self.sealed and keys.is_foreign(self.proposal.seal)

    def sealed_bytes(self) -> bytes:
        """All in the changeable rows that decides whether, and by whose leave, the action may run."""
        row, spent = self.proposal, self.execution
        people = [str(row.user_id), str(row.requester_id), row.requested_by, row.editors]
        origin = [row.id, row.type_id, row.created_at, row.proposer, row.service_id, row.token_id, people]
        origin += [row.key_sha256, row.request_sha256]
        content = [self.revision.number, self.revision.digest, row.target, row.amount, row.currency]
        state = [row.status, row.standing, row.event_count, row.event_sha256]
        sending = spent and [spent.attempt_count, spent.open_until, spent.doubts, spent.stopped, spent.dedupes_until]
        return jsontext.dumps([origin, content, state, sending])

    def record(self, name: str, *, actor: Actor = SYSTEM, note: str = "", **data: Any) -> None:
        """Add an event to the proposal's history. `data` holds no content; free text goes in `note`."""
        row = self.proposal
        row.event_count += 1
        event = events.build(
            subject=str(row.id),
            position=row.event_count,
            previous=row.event_sha256,
            name=name,
            at=self.now,
            actor=actor,
            data={"status": row.status, **data},
            note=note,
        )
        row.event_sha256, row.updated_at = keys.sha256(bytes(event.body)), self.now
        self.events.append(event)

    def move(self, status: Status, because: Refusal | None = None) -> None:
        """Change the status. The caller records the event that says why."""
        row = self.proposal
        transitions.check(row.status, status)
        if status != row.status:
            row.status, row.attention = status.value, transitions.ATTENTION.get(status, "")
            row.due_at, row.tries = None, 0
        row.code, row.detail = (because.code, because.message) if because else ("", "")

    def block(self, because: Refusal) -> None:
        """Hold the action up for now, with one event for each change of reason."""
        row = self.proposal
        if row.code != because.code:
            self.record("execution.blocked", code=because.code, note=because.message)
        self.hold(because)

    def unblock(self) -> None:
        row = self.proposal
        row.code = row.detail = ""
        if row.attention == Attention.BLOCKED:
            row.attention = ""

    def hold(self, because: Refusal, *, at_least: int = 0) -> None:
        row = self.proposal
        row.code, row.detail = because.code, because.message
        row.attention = row.attention or Attention.BLOCKED.value
        self.back_off(at_least=at_least)

    def back_off(self, *, at_least: int = 0) -> None:
        row = self.proposal
        row.due_at = self.now + max(at_least, min(_FIRST_BACK_OFF << min(row.tries, 16), _LONGEST_BACK_OFF))
        row.tries += 1
