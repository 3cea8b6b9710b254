"""What a call can raise. Each refusal's class is named for its code: `window-too-wide` is `WindowTooWide`."""

from collections.abc import Mapping
from typing import Any

from exactsend_client.models import Proposal


class ExactsendError(Exception):
    """The base of all that follow."""


class Unavailable(ExactsendError):
    """The server could not be reached, or gave no proper answer.

    If the request `may_have_arrived`, repeat a proposal under the same `key`, and look before repeating a revision.
    """

    def __init__(self, message: str, *, may_have_arrived: bool = True, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.may_have_arrived, self.retry_after = may_have_arrived, retry_after
        self.key: str | None = None


class UnexpectedReply(ExactsendError):
    """What answered is not exactsend's API: a wrong URL, a redirect or a proxy's own page."""


class WaitTimeout(ExactsendError, TimeoutError):
    """`wait` ran out of time. `proposal` is as it was last seen, and may yet be sent."""

    proposal: Proposal


class Refused(ExactsendError):
    """The server said no. `data` is its whole problem report. A code that is newer than this client has this class."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        super().__init__(data)
        self.data = data
        self.code: str = data["code"]
        self.status: int = data["status"]
        self.detail: str = data["detail"]
        self.path: str | None = data.get("path")

    def __str__(self) -> str:
        where = f" at {self.path}" if self.path else ""
        return f"{self.code}{where}: {self.detail}"


class Unauthorized(Refused):
    """The token is bad, or does not cover this."""


class NotAuthenticated(Unauthorized):
    """The token is unknown or revoked."""


class TypeNotAllowed(Unauthorized):
    """The token may not use this action type."""


class InvalidRequest(Refused):
    """Something in the request must be mended. `path` names it."""


class InvalidField(InvalidRequest):
    """A field is missing, unknown or malformed."""


class InvalidDraft(InvalidRequest):
    """The draft or target does not fit its type."""


class InvalidWindow(InvalidRequest):
    """The window is malformed, or has closed."""


class WindowTooWide(InvalidRequest):
    """The window is wider than `data["max_window"]` milliseconds."""


class InvalidRequester(InvalidRequest):
    """`requested_by` is missing or names nobody."""


class InvalidJson(InvalidRequest):
    """The body is not JSON that the server accepts."""


class InvalidParameter(InvalidRequest):
    """A filter is not valid."""


class IdempotencyKeyReused(InvalidRequest):
    """The key belongs to another type, target or draft."""


class UnknownActionType(InvalidRequest):
    """The server defines no such type."""


class TooLarge(InvalidRequest):
    """The request is past a size limit."""


class ActionDenied(InvalidRequest):
    """The type's own check said no."""


class Missing(Refused):
    """What was asked for is not there."""


class NotFound(Missing):
    """The API has no such address."""


class UnknownProposal(Missing):
    """This service has no such proposal."""


class UnknownRevision(Missing):
    """The proposal has no such revision."""


class ContentErased(Missing):
    """The content has been erased."""


class NotNow(Refused):
    """The same call may succeed later."""


class TooManyPending(NotNow):
    """Too many of this service's proposals are undecided."""


class NotApproved(NotNow):
    """The newest revision has no quorum."""


class ApprovalExpired(NotNow):
    """The approval has lapsed, and must be given again."""


class OutsideWindow(NotNow):
    """The window is not open."""


class ApproverRevoked(NotNow):
    """An approver has lost their authority, so another must vote."""


class Paused(NotNow):
    """The action type is paused."""


class Throttled(NotNow):
    """The action type is at its concurrency or rate."""


class CheckUnavailable(NotNow):
    """A check before the action could not be made."""


class NotSent(NotNow):
    """The provider did not take the action, and the server will try again."""


class DatabaseRestored(NotNow):
    """Sending is halted until an operator has looked."""


class KeysDiffer(NotNow):
    """The host that answered lacks the installation's keys."""


class ReceiptNotReady(NotNow):
    """There is no receipt yet."""


class Conflict(Refused):
    """The proposal's state rules this out."""


class AlreadyConsumed(Conflict):
    """The send has already begun."""


class ProposalClosed(Conflict):
    """The proposal has ended."""


class StaleDigest(Conflict):
    """A newer revision exists."""


class TooManyRevisions(Conflict):
    """The proposal has all the revisions that it may have."""


class ProposerRevoked(Conflict):
    """The token that wrote the revision has been revoked."""


class OriginalInDoubt(Conflict):
    """The proposal that this one follows may have happened after all."""


class IntegrityFailed(Conflict):
    """What is stored is not what was approved."""


class DestinationChanged(Conflict):
    """The type now points elsewhere. Revise to render the action anew."""


class QuorumRaised(Conflict):
    """The type now asks for more votes. Revise to apply that."""


class ProviderRefused(Conflict):
    """The provider refused the action for good."""


_BY_NAME = {kind.__name__.lower(): kind for family in Refused.__subclasses__() for kind in family.__subclasses__()}


def from_problem(problem: Mapping[str, Any]) -> Refused:
    return _BY_NAME.get(problem["code"].replace("-", ""), Refused)(problem)
