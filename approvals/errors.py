"""Every way of saying no: a stable code, a sentence and data."""

from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Kind(NamedTuple):
    status: int
    title: str


CODES = {
    # HTTP
    "not-authenticated": Kind(401, "A valid token is required"),
    "not-found": Kind(404, "No such address"),
    "method-not-allowed": Kind(405, "The method is not allowed here"),
    "length-required": Kind(411, "The request needs a Content-Length"),
    "unsupported-media-type": Kind(415, "The body must be JSON"),
    "invalid-json": Kind(400, "The body is not valid JSON"),
    "invalid-parameter": Kind(400, "A query parameter is not valid"),
    "idempotency-key-required": Kind(400, "An idempotency key is required"),
    "database-unavailable": Kind(503, "The database is not answering"),
    "internal-error": Kind(500, "The server met a fault"),
    # What was sent to us
    "invalid-field": Kind(422, "A field is not valid"),
    "invalid-draft": Kind(422, "The draft is not valid"),
    "invalid-window": Kind(422, "The window is not valid"),
    "window-too-wide": Kind(422, "The window is wider than the type allows"),
    "invalid-requester": Kind(422, "The requester is missing or unknown"),
    "idempotency-key-reused": Kind(422, "The key belongs to another request"),
    "too-large": Kind(413, "The request is too large"),
    "too-many-pending": Kind(429, "Too many proposals are undecided"),
    "too-many-revisions": Kind(409, "The proposal has too many revisions"),
    # Wiring
    "unknown-proposal": Kind(404, "No such proposal"),
    "unknown-revision": Kind(404, "No such revision"),
    "unknown-action-type": Kind(422, "No such action type"),
    "type-not-allowed": Kind(403, "The token may not use this action type"),
    "keys-differ": Kind(409, "This host lacks the installation's keys"),
    # Deciding
    "stale-digest": Kind(409, "A newer revision exists"),
    "self-approval": Kind(403, "Nobody approves their own request"),
    "role-not-allowed": Kind(403, "None of your roles covers this action type"),
    "approval-would-expire": Kind(409, "The approval would lapse before the window opens"),
    "changes-requested": Kind(409, "The proposal is waiting for changes"),
    "proposal-closed": Kind(409, "The proposal has ended"),
    "batch-too-large": Kind(422, "Too many proposals for one click"),
    "passkey-required": Kind(403, "The vote must be signed with a passkey"),
    "not-resolvable": Kind(409, "The outcome cannot be changed by hand"),
    # Sending
    "already-consumed": Kind(409, "The send has already begun"),
    "not-approved": Kind(409, "The newest revision has no quorum"),
    "approval-expired": Kind(409, "The approval has lapsed"),
    "outside-window": Kind(409, "The window is not open"),
    "approver-revoked": Kind(409, "An approver has lost their authority"),
    "proposer-revoked": Kind(409, "The proposer has lost their authority"),
    "original-in-doubt": Kind(409, "What was started again may have happened after all"),
    "paused": Kind(409, "The action type is paused"),
    "throttled": Kind(409, "The action type is at its concurrency or rate"),
    "integrity-failed": Kind(409, "What is stored is not what was approved"),
    "destination-changed": Kind(409, "The adapter no longer points at the approved place"),
    "quorum-raised": Kind(409, "The type now asks for a larger quorum"),
    "action-denied": Kind(422, "The action was denied"),
    "check-unavailable": Kind(424, "A check before the action could not be made"),
    "not-sent": Kind(409, "The provider did not take the action"),
    "provider-refused": Kind(409, "The provider refused the action"),
    "database-restored": Kind(409, "The database is behind its own log"),
    # Evidence
    "content-erased": Kind(410, "The content has been erased"),
    "receipt-not-ready": Kind(409, "There is no receipt yet"),
    # Policy
    "ttl-not-tightened": Kind(422, "An override cannot lengthen ttl"),
    "role-not-registered": Kind(422, "An override cannot add a role"),
    "batch-not-tightened": Kind(422, "An override cannot raise max_batch"),
    "unknown-override-key": Kind(422, "This cannot be overridden"),
}


class Refusal(Exception):
    """`path` names the offending field, as in `draft.cc.1`. `data` holds facts for programs, and no content."""

    def __init__(self, code: str, message: str, *, path: str | None = None, **data: Any) -> None:
        super().__init__(message)
        self.code, self.message, self.path, self.data = code, message, path, data
        self.status, self.title = CODES[code]

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def outcome_of(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | Refusal:
    """For one item of a set, whose refusal must not stop the others."""
    try:
        return work(*args, **kwargs)
    except Refusal as refusal:
        return refusal


def unwrap(result: T | Refusal) -> T:
    """Functions over sets return each item's refusal. A caller with one item raises it, after the commit."""
    if isinstance(result, Refusal):
        raise result
    return result
