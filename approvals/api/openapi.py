"""The OpenAPI document. Replies are derived from `shapes`; requests are described here, as the lifecycle reads them."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec

from approvals import registry
from approvals.api import listing, shapes
from approvals.lifecycle.fields import LONGEST
from approvals.models import Status

Schema = dict[str, Any]

_INTRODUCTION = (
    "Propose an action, let a person approve its exact bytes and time window, and read what came of it. "
    "Send `Authorization: Bearer TOKEN` with every call. A token sees only its own service's proposals. "
    "Times are epoch milliseconds and spans are milliseconds. Errors are RFC 9457 problem details."
)


def _ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _object(description: str, required: list[str], **properties: Schema) -> Schema:
    closed = {"type": "object", "additionalProperties": False}
    return closed | {"description": description, "required": required, "properties": properties}


def _text(name: str, description: str, *, nullable: bool = True) -> Schema:
    kind = {"type": ["string", "null"]} if nullable else {"type": "string", "minLength": 1}
    return kind | {"description": f"{description} At most {LONGEST[name]:,} characters."}


def _parameter(where: str, name: str, description: str, **schema: Any) -> Schema:
    described = {"in": where, "name": name, "description": description, "schema": schema or {"type": "string"}}
    return described | {"required": where == "path" or name == "Idempotency-Key"}


_MOMENT = {"type": ["integer", "string"], "description": "Epoch milliseconds, or RFC 3339 with an offset."}
_CONTENT = {
    "target": _text("target", "What the action is aimed at; see the type's `target_help`.", nullable=False),
    "draft": {"type": "object", "description": "The content, as the type's `draft_schema` describes it."},
    "window": _ref("Window"),
}
_NEW = {
    "type": _text("type", "The name of an action type.", nullable=False),
    **_CONTENT,
    "reason": _text("reason", "Why, for the approver."),
    "context": {"anyOf": [_ref("NewContext"), _text("context.text", "The text alone.")]},
    "requested_by": _text("requested_by", "The email address or user name of whoever asked. They cannot approve."),
    "group": _text("group", "A label shared by proposals that belong together."),
}
_REQUIRED = ["type", "target", "draft", "window"]
_REQUESTS = {
    "Window": _object(
        "When the send may start. Both bounds are inside.",
        ["not_before", "not_after"],
        not_before=_MOMENT,
        not_after=_MOMENT,
    ),
    "NewContext": _object(
        "Background for the approver.",
        [],
        text=_text("context.text", "Such as the message being answered."),
        url=_text("context.url", "An http or https link."),
    ),
    "NewProposal": _object("An action to hold for approval.", _REQUIRED, **_NEW),
    "BulkItem": _object(
        "A new proposal with its own idempotency key.",
        ["key", *_REQUIRED],
        key=_text("key", "As the `Idempotency-Key` header.", nullable=False),
        **_NEW,
    ),
    "Bulk": _object(
        "Several proposals.",
        ["proposals"],
        proposals={
            "type": "array",
            "maxItems": registry.MAX_BATCH,
            "items": {"anyOf": [_ref("BulkItem"), {}]},
            "description": f"At most {registry.MAX_BATCH}. A bad item gets a problem of its own, and stops no other.",
        },
    ),
    "Changes": _object(
        "What to replace. A draft is replaced whole.",
        [],
        **_CONTENT,
        digest={"type": ["string", "null"], "description": "If given, it must be that of the newest revision."},
    ),
    "Cancellation": _object("Why it is canceled.", [], comment=_text("comment", "Kept in the history.")),
}

_ID = _parameter("path", "id", "The proposal's id.", type="string", format="uuid")
_KEY = _parameter(
    "header", "Idempotency-Key", f"Your name for this action, up to {LONGEST['key']} characters. It never expires."
)
_TIME = "Epoch milliseconds, RFC 3339, or a date in UTC."
_FILTERS = [
    _parameter("query", "status", f"One or more, with commas: {', '.join(f'`{each}`' for each in Status.values)}."),
    _parameter("query", "type", "The name of an action type."),
    _parameter("query", "group", "The exact label."),
    _parameter("query", "key", "An idempotency key. It shows whether a request got through."),
    _parameter("query", "created_after", f"From this time on. {_TIME}"),
    _parameter("query", "created_before", f"Before this time. {_TIME}"),
    _parameter(
        "query",
        "limit",
        f"Proposals on a page, up to {listing.MAX_LIMIT}; {listing.DEFAULT_LIMIT} if left out.",
        type="integer",
        minimum=1,
        maximum=listing.MAX_LIMIT,
    ),
    _parameter("query", "cursor", "`next_cursor` of the page before."),
]


@dataclass(frozen=True)
class Call:
    name: str
    route: str
    summary: str
    description: str
    replies: dict[int, str]
    gives: str | Schema = "Proposal"
    takes: str = ""
    parameters: list[Schema] = field(default_factory=list)


CALLS = [
    Call(
        "listActionTypes",
        "GET /action-types/",
        "List action types",
        "What this token may propose, with each type's limits and the JSON Schema of its draft.",
        {200: "The types."},
        gives="ActionTypeList",
    ),
    Call(
        "propose",
        "POST /proposals/",
        "Propose an action",
        "Renders the final bytes and holds them for approval. If the type lets it run directly, the reply carries the "
        "outcome. Repeating a request under its key is always safe.",
        {201: "The new proposal.", 200: "The proposal that this key already made."},
        takes="NewProposal",
        parameters=[_KEY],
    ),
    Call(
        "proposeMany",
        "POST /proposals/bulk/",
        "Propose many actions",
        "Each item has its own key and its own result. Direct runs go to the workers, and are not waited for.",
        {200: "The results, even if every one is a problem."},
        gives="BulkResults",
        takes="Bulk",
    ),
    Call(
        "listProposals",
        "GET /proposals/",
        "List proposals",
        "Newest first. Follow `next` until it is null.",
        {200: "A page."},
        gives="ProposalPage",
        parameters=_FILTERS,
    ),
    Call(
        "getProposal",
        "GET /proposals/{id}/",
        "Read a proposal",
        "To poll, send back its `ETag`, and wait the seconds in `Retry-After`. That header goes once it has settled.",
        {200: "The proposal.", 304: "Nothing has changed."},
        parameters=[_parameter("header", "If-None-Match", "The `ETag` of the last reply.")],
    ),
    Call(
        "revise",
        "POST /proposals/{id}/revisions/",
        "Revise a proposal",
        "Appends a revision, which starts with no votes. Votes on earlier revisions can no longer fire.",
        {201: "The proposal, with its new revision.", 200: "Nothing would have changed."},
        takes="Changes",
    ),
    Call(
        "getPayload",
        "GET /proposals/{id}/revisions/{number}/payload/",
        "Download the exact bytes",
        "What the provider receives if this revision is sent. Their SHA-256 is the manifest's `payload_sha256`.",
        {200: "The bytes."},
        gives={"application/octet-stream": {}},
        parameters=[_parameter("path", "number", "The revision's number.", type="integer", minimum=1)],
    ),
    Call(
        "cancel",
        "POST /proposals/{id}/cancel/",
        "Cancel a proposal",
        "Wins or loses against the send. If it loses, the reply is 409 `already-consumed`. The body is optional.",
        {200: "It is canceled, and nothing was sent."},
        takes="Cancellation",
    ),
    Call(
        "execute",
        "POST /proposals/{id}/execute/",
        "Send now",
        "Runs the executor without waiting for a worker, under the same guards. Each refusal is a 409.",
        {200: "An attempt was made. `status` says what came of it."},
    ),
    Call(
        "reconcile",
        "POST /proposals/{id}/reconcile/",
        "Ask the provider now",
        "Looks up an unknown outcome and verifies the effect. It only reads, and never sends.",
        {200: "The proposal, after the look."},
    ),
    Call(
        "listEvents",
        "GET /proposals/{id}/events/",
        "Read the history",
        "Every change to the proposal, with who made it.",
        {200: "The events."},
        gives="EventList",
    ),
    Call(
        "getReceipt",
        "GET /proposals/{id}/receipt/",
        "Download the receipt",
        "The proof of what was approved and sent. `exactsend verify_receipt` checks it with no database.",
        {200: "The receipt."},
        gives={"application/json": {"schema": {"type": "object"}}},
    ),
]


@cache
def document() -> Schema:
    """All but `servers`, which depends on where the API is mounted."""
    replies = [shapes.ProposalPage, shapes.EventList, shapes.ActionTypeList, shapes.BulkResults]
    _, components = msgspec.json.schema_components(replies, ref_template=_ref("{name}")["$ref"])
    paths: Schema = {}
    for call in CALLS:
        method, path = call.route.split()
        paths.setdefault(path, {})[method.lower()] = _operation(call)
    return {
        "openapi": "3.1.0",
        "info": {"title": "exactsend API", "version": "1", "description": _INTRODUCTION},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": _REQUESTS | components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(call: Call) -> Schema:
    content = _json(call.gives) if isinstance(call.gives, str) else call.gives
    problem = _json("Problem", "application/problem+json")
    responses = {
        str(status): {"description": meaning} | ({} if status == 304 else {"content": content})
        for status, meaning in call.replies.items()
    }
    responses["4XX"] = {"description": "Refused; `code` says why.", "content": problem}
    responses["5XX"] = {"description": "A fault. Repeating the request is safe.", "content": problem}
    operation = {
        "operationId": call.name,
        "summary": call.summary,
        "description": call.description,
        "parameters": ([_ID] if "{id}" in call.route else []) + call.parameters,
        "responses": responses,
    }
    if call.takes:
        operation["requestBody"] = {"required": call.name != "cancel", "content": _json(call.takes)}
    return operation


def _json(name: str, media_type: str = "application/json") -> Schema:
    return {media_type: {"schema": _ref(name)}}
