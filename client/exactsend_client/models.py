"""What goes to the server and what comes back. Fields that a newer server adds are ignored."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct

from exactsend_client.wire import Span, Time

MOVING = frozenset({"pending", "approved", "dispatching", "verifying"})
# A new revision clears these, and waiting may not.
_BLOCKED_UNTIL_REVISED = frozenset({"destination-changed", "quorum-raised"})


@dataclass(frozen=True)
class NewProposal:
    """One item for `propose_many`. The fields are the arguments of `propose`."""

    type: str
    target: str
    draft: Mapping[str, Any]
    _: KW_ONLY
    key: str
    within: timedelta | None = None
    not_before: datetime | None = None
    not_after: datetime | None = None
    reason: str | None = None
    context: str | Mapping[str, str] | None = None
    requested_by: str | None = None
    group: str | None = None


class ActionType(Struct, frozen=True, kw_only=True):
    name: str
    description: str
    target_help: str
    reversible: bool
    paused: bool
    ttl: Span
    max_window: Span
    expire_after: Span | None
    max_batch: int
    approver_roles: list[str]
    require_requester: bool
    draft_schema: dict[str, Any]


class Revision(Struct, frozen=True, kw_only=True):
    """`manifest` and `draft` are None once erased. Lists and bulk results leave out `draft`."""

    number: int
    digest: str
    author: str
    created_at: Time
    payload_size: int
    manifest: dict[str, Any] | None
    draft: dict[str, Any] | None = None


class Approval(Struct, frozen=True, kw_only=True):
    """One person's decision: `approve`, `reject` or `request_changes`."""

    approver: str
    decision: str
    comment: str
    revision: int
    decided_at: Time
    expires_at: Time | None
    consumed_at: Time | None
    execution_key: str | None


class Execution(Struct, frozen=True, kw_only=True):
    key: str
    provider_ref: str | None
    verified: bool | None
    reason: str | None
    result: Any
    attempts: int
    started_at: Time


class Context(Struct, frozen=True, kw_only=True):
    text: str
    url: str


class Proposal(Struct, frozen=True, kw_only=True):
    """Only the status `executed` means that the action is known to have happened."""

    id: str
    type: str
    target: str
    status: str
    blocked: str | None
    code: str | None
    detail: str | None
    attention: str | None
    review_url: str
    direct: bool
    follows: str | None
    started_again_as: str | None
    reason: str | None
    context: Context | None
    requested_by: str | None
    group: str | None
    created_at: Time
    updated_at: Time
    erased_at: Time | None
    intact: bool
    revision: Revision
    approvals: list[Approval]
    execution: Execution | None

    @property
    def comment(self) -> str:
        """What an approver wrote last on the newest revision, such as the changes that they ask for."""
        written = [each.comment for each in self.approvals if each.revision == self.revision.number and each.comment]
        return written[-1] if written else ""

    @property
    def needs_revision(self) -> bool:
        stuck = self.status == "approved" and self.blocked in _BLOCKED_UNTIL_REVISED
        return stuck or self.status == "changes_requested"

    @property
    def moving(self) -> bool:
        """Whether there is nothing for the proposer to do but wait."""
        return self.status in MOVING and not self.needs_revision


class Event(Struct, frozen=True, kw_only=True):
    name: str
    position: int
    at: Time
    actor: str | None
    data: dict[str, Any]
    note: str | None
    intact: bool
