"""The tools' names, descriptions and JSON Schemas, and the same arguments as Python reads them."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any
from uuid import UUID

from msgspec import Meta, Struct

from exactsend_client.agents.replies import INSTRUCTIONS
from exactsend_client.models import ActionType

# Under the minute after which many MCP hosts give up on a call.
LONGEST_WAIT = 50
_LONGEST_NAME = 64

Moment = Annotated[datetime, Meta(tz=True)]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    action_type: ActionType | None = None


class Propose(Struct, kw_only=True, forbid_unknown_fields=True):
    target: str
    draft: dict[str, Any]
    reason: str | None = None
    requested_by: str | None = None
    not_before: Moment | None = None
    not_after: Moment | None = None
    repeat_of: UUID | None = None


class Status(Struct, kw_only=True, forbid_unknown_fields=True):
    proposal_id: UUID
    wait_seconds: float | None = None


class Revise(Struct, kw_only=True, forbid_unknown_fields=True):
    proposal_id: UUID
    revision: int
    target: str | None = None
    draft: dict[str, Any] | None = None
    not_before: Moment | None = None
    not_after: Moment | None = None


class Cancel(Struct, kw_only=True, forbid_unknown_fields=True):
    proposal_id: UUID
    comment: str | None = None


def _field(kind: str, description: str) -> dict[str, Any]:
    return {"type": kind, "description": description}


def _object(*required: str, **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


_ID = _field("string", "The proposal_id from an earlier reply.")
_WINDOW = {
    "not_before": _field("string", "Only to send later: the earliest time, such as 2027-03-01T09:00:00+01:00."),
    "not_after": _field("string", "Only if there is a deadline: the latest time to send, with its UTC offset."),
}

STATUS = Tool(
    "proposal_status",
    "Say whether a proposed action has happened, and what to do next. It changes nothing.",
    _object(
        "proposal_id",
        proposal_id=_ID,
        wait_seconds=_field("number", f"Wait up to this long for the outcome, at most {LONGEST_WAIT}. Default 0."),
    ),
)
REVISE = Tool(
    "revise_proposal",
    "Change a proposal that has not been sent, as when an approver asks for changes. It then needs approval anew.",
    _object(
        "proposal_id",
        "revision",
        proposal_id=_ID,
        revision=_field("integer", "The revision in the latest reply, which this one replaces."),
        target=_field("string", "The new target. Left out, it stays."),
        draft=_field("object", "The whole new draft, in the form that the propose tool takes. Left out, it stays.")
        | {"additionalProperties": True},
        **_WINDOW,
    ),
)
CANCEL = Tool(
    "cancel_proposal",
    "Withdraw a proposal. The reply says whether that came before the send.",
    _object("proposal_id", proposal_id=_ID, comment=_field("string", "Why, for the record.")),
)


def tools_for(action_types: Sequence[ActionType], *, ask_requester: bool) -> list[Tool]:
    names = [f"propose_{re.sub(r'[^A-Za-z0-9_-]', '_', each.name)}" for each in action_types]
    uses = Counter(names)
    proposing = []
    for name, action_type in zip(names, action_types, strict=True):
        if uses[name] > 1 or len(name) > _LONGEST_NAME:
            name = f"{name[: _LONGEST_NAME - 9]}_{hashlib.sha256(action_type.name.encode()).hexdigest()[:8]}"
        proposing.append(_proposing(name, action_type, ask_requester))
    return [*proposing, STATUS, REVISE, CANCEL]


def _proposing(name: str, action_type: ActionType, ask_requester: bool) -> Tool:
    schema = _object(
        "target",
        "draft",
        *(["requested_by"] if ask_requester and action_type.require_requester else []),
        target=_field("string", action_type.target_help),
        draft={"type": "object"} | _nested(action_type.draft_schema),
        reason=_field("string", "Why this should be done, in a sentence for the approver."),
        requested_by=_field("string", "The email address of the person who asked you for this."),
        **_WINDOW,
        repeat_of=_field("string", "Leave out, unless a reply told you to set it to do the same action once more."),
    )
    # Several frameworks look for definitions only at the root.
    if definitions := schema["properties"]["draft"].pop("$defs", None):
        schema["$defs"] = definitions
    if not ask_requester:
        del schema["properties"]["requested_by"]
    about = f"Propose the action {action_type.name}. {action_type.description}".strip()
    undo = "" if action_type.reversible else " Once done, it cannot be undone."
    return Tool(name, f"{about}{undo}\n\n{INSTRUCTIONS}", schema, action_type)


def _nested(schema: Any) -> Any:
    """The draft's schema as a part of the tool's: its references start lower, and frameworks know no Decimal."""
    if isinstance(schema, list):
        return [_nested(item) for item in schema]
    if not isinstance(schema, dict):
        return float(schema) if isinstance(schema, Decimal) else schema
    copy = {name: _nested(value) for name, value in schema.items() if name not in ("$schema", "$id")}
    if isinstance(reference := copy.get("$ref"), str):
        copy["$ref"] = re.sub(r"^#(?!/\$defs/)(?=/|$)", "#/properties/draft", reference)
    return copy
