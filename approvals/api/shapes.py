"""What the API answers. The same classes render each reply and describe it in the OpenAPI schema."""

from typing import Annotated, Any
from uuid import UUID

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from approvals.models import Decision, Status


def _doc(description: str, **schema: Any) -> Meta:
    return Meta(description=description, extra_json_schema=schema or None)


_NULLABLE_OBJECT = ["object", "null"]


class Revision(Struct):
    """The newest revision: what an approver is shown."""

    number: int
    digest: Annotated[str, _doc("SHA-256 of the manifest. A vote is for one digest.")]
    manifest: Annotated[Raw, _doc("All that the digest covers. Null once erased.", type=_NULLABLE_OBJECT)]
    author: str
    created_at: int
    payload_size: Annotated[int, _doc("Bytes that the provider will receive.")]
    draft: Annotated[Raw, _doc("Left out of lists. Null once erased.", type=_NULLABLE_OBJECT)] | UnsetType = UNSET


class Approval(Struct):
    """One person's decision on one revision. In a direct run the approver is `policy`."""

    approver: str
    decision: Annotated[str, _doc("What they decided.", enum=Decision.values)]
    comment: str
    revision: int
    decided_at: int
    expires_at: Annotated[int | None, _doc("The last millisecond at which an approval counts.")]
    consumed_at: Annotated[int | None, _doc("When the send that spent it began.")]
    execution_key: str | None


class Execution(Struct):
    """The one spending of the approval."""

    key: Annotated[str, _doc("The idempotency key that the provider is given.")]
    provider_ref: Annotated[str | None, _doc("The provider's name for the effect.")]
    verified: Annotated[bool | None, _doc("Whether the provider's own state agrees. Null until it has been read.")]
    reason: Annotated[str | None, _doc("What the latest attempt or check found.")]
    result: Annotated[Any, _doc("What a transactional action returned.")]
    attempts: int
    started_at: int


class Context(Struct):
    """Background for the approver, shown as the proposer's claim."""

    text: str
    url: str


class Proposal(Struct):
    """One request to act, and how far it has come."""

    id: UUID
    type: str
    target: str
    status: Annotated[str, _doc("Only `executed` means that the action is known to have happened.", enum=Status.values)]
    blocked: Annotated[str | None, _doc("The code of what holds up an approved action for now.")]
    code: Annotated[str | None, _doc("Why it is blocked, or why it ended without effect.")]
    detail: Annotated[str | None, _doc("The same, as a sentence.")]
    attention: Annotated[str | None, _doc("Why a person has been asked to look at it.")]
    review_url: Annotated[str, _doc("Where a person decides.")]
    direct: Annotated[
        bool, _doc("Whether the policy's decision stands in for a vote. A revision or a lapse ends that.")
    ]
    follows: Annotated[UUID | None, _doc("The failed or expired proposal that a person started again as this one.")]
    started_again_as: Annotated[UUID | None, _doc("The proposal that a person has made in its place. Follow that one.")]
    reason: str | None
    context: Context | None
    requested_by: str | None
    group: str | None
    created_at: int
    updated_at: int
    erased_at: Annotated[int | None, _doc("When its content was erased.")]
    intact: Annotated[bool, _doc("False if the stored record fails its check. Trust nothing else in it then.")]
    revision: Revision
    approvals: Annotated[list[Approval], _doc("Decisions on every revision, oldest first.")]
    execution: Execution | None


class ProposalPage(Struct):
    """Proposals, newest first, without their drafts."""

    results: list[Proposal]
    next: Annotated[str | None, _doc("The URL of the next page.")]
    next_cursor: Annotated[str | None, _doc("The `cursor` in that URL.")]


class Event(Struct):
    """One change to a proposal."""

    name: Annotated[str, _doc("Such as `approval.requested` or `approval.executed`.")]
    position: int
    at: int
    actor: Annotated[str | None, _doc("`person:NAME`, `service:NAME` or `system:NAME`.")]
    data: dict[str, Any]
    note: Annotated[str | None, _doc("Free text, such as a comment. Null once erased.")]
    intact: Annotated[bool, _doc("False if the stored event fails its check. Its content is then left out.")]


class EventList(Struct):
    """A proposal's history, oldest first."""

    results: list[Event]


class ActionType(Struct):
    """An action that the token may propose, with the limits now in force."""

    name: str
    description: str
    target_help: Annotated[str, _doc("What to give as `target`.")]
    reversible: bool
    paused: Annotated[bool, _doc("Proposals are taken, but nothing is sent for now.")]
    ttl: Annotated[int, _doc("How long an approval lives.")]
    max_window: Annotated[int, _doc("The widest window allowed.")]
    expire_after: Annotated[int | None, _doc("How long it may stay undecided, if less than its window.")]
    max_batch: Annotated[int, _doc("The most proposals that one click may approve.")]
    approver_roles: list[str]
    require_requester: Annotated[bool, _doc("Whether `requested_by` is required.")]
    draft_schema: Annotated[dict[str, Any], _doc("The JSON Schema of `draft`.")]


class ActionTypeList(Struct):
    """The action types of this token."""

    results: list[ActionType]


class Problem(Struct):
    """RFC 9457 problem details. Some codes add members of their own."""

    type: Annotated[str, _doc("Where the code is described.")]
    title: str
    status: int
    detail: Annotated[str, _doc("The cause, for people.")]
    code: Annotated[str, _doc("The cause, for programs.")]
    path: Annotated[str | None, _doc("The offending field, such as `draft.cc.1`.")]


class BulkResult(Struct):
    """What a single call would have answered: `proposal`, without its draft, or `problem`."""

    status: Annotated[int, _doc("201, 200 for a replay, or the problem's status.")]
    proposal: Proposal | UnsetType = UNSET
    problem: Problem | UnsetType = UNSET


class BulkResults(Struct):
    """One result for each item, in the order given."""

    results: list[BulkResult]
