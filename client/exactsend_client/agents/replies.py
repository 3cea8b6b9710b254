"""The words that tell a model whether the action has happened. Every integration uses these."""

from dataclasses import dataclass
from typing import Any, Literal

from exactsend_client import wire
from exactsend_client.models import Proposal

INSTRUCTIONS = (
    "These tools propose actions. A person approves the exact content, and then the server carries it out, at most "
    "once. You cannot approve. Tell the user that an action is done only when a reply's `happened` is "
    '"yes". When it is "unknown", never propose that action again, in the same words or in others.'
)
IN_DOUBT = ("outcome_unknown", "verification_failed")
_MAY_HAVE_HAPPENED = ("original-in-doubt", "database-restored")

_NOT_YET = "The action has NOT happened yet."
_NEVER = "The action has NOT happened, and this proposal will never be sent."
_HANDS_OFF = "NEVER propose it again, in these words or others: it could happen twice."
_LOOK_LATER = "Do not propose it again. proposal_status tells you the outcome."
_ANEW = "If it is still wanted, propose it anew, with repeat_of set to this proposal_id."

Happened = Literal["yes", "no", "unknown"]

_WORDS: dict[str, tuple[Happened, str]] = {
    "pending": ("no", f"{_NOT_YET} It waits for a person to approve it at review_url. {_LOOK_LATER}"),
    "changes_requested": (
        "no",
        f"{_NOT_YET} The approver asks for changes: see approver_comment. Call revise_proposal with the whole new "
        "draft, or cancel_proposal. Do not make a new proposal.",
    ),
    "approved": ("no", f"{_NOT_YET} It is approved, and the server will send it inside its window. {_LOOK_LATER}"),
    "dispatching": ("unknown", f"The action is being sent, and there is no result yet. {_LOOK_LATER}"),
    "verifying": ("unknown", f"The provider took the action, but has not confirmed it yet. {_LOOK_LATER}"),
    "executed": ("yes", "The action HAS happened, as in the approved draft. Do not propose it again."),
    "verification_failed": (
        "unknown",
        f"The action was sent, but the provider's records DISAGREE. {_HANDS_OFF} Tell the user to have it checked.",
    ),
    "outcome_unknown": (
        "unknown",
        f"It is UNKNOWN whether the action happened. {_HANDS_OFF} Tell the user that a person has to find out.",
    ),
    "failed": ("no", f"{_NEVER} It failed: see detail. Tell the user. {_ANEW}"),
    "rejected": ("no", f"{_NEVER} A person rejected it: see approver_comment. Tell the user, and do not try again."),
    "canceled": ("no", f"{_NEVER} It was canceled. {_ANEW}"),
    "expired": ("no", f"{_NEVER} Its time ran out. {_ANEW}"),
}
_RENDER_ANEW = (
    f"{_NOT_YET} Its action type has changed since it was approved. Call revise_proposal with the same draft."
)

REPEATED = "This call made nothing new: an identical call made this proposal at {when}."
REPEATED_BY_HAND = "This call made nothing new: a person started an identical call again at {when}, as this proposal."
HOW_TO_REPEAT = "Only if the user wants the action a second time, call again with repeat_of set to this proposal_id."
BEHIND_DOUBT = "This call proposed nothing, because of this earlier action on the same target."
MOVED_ON = "This call changed nothing. The proposal has been changed since: it is at revision {number}, as shown here."
STARTED_AGAIN = "Your proposal ended unsent, and a person started it again. This is theirs, with its draft."
UNCHANGED = "This call changed nothing, because nothing in it differs from the newest revision."
TOO_LATE = "This call came too late, and changed nothing."
REFUSED = "This call was refused, and proposed or changed nothing. {why}"
NO_ANSWER = (
    "It is unknown whether this call got through. {why} Repeating it with exactly the same arguments is safe; do not "
    "reword it."
)


@dataclass(frozen=True)
class Reply:
    """What one tool call comes to. `note` is about the call; the rest is about the proposal."""

    proposal: Proposal | None = None
    note: str = ""

    @property
    def is_error(self) -> bool:
        return self.proposal is None

    @property
    def text(self) -> str:
        """JSON for the model. People's words stand in fields of their own, apart from the instructions."""
        facts = _describe(self.proposal, self.note) if self.proposal else {"about_this_call": self.note}
        return wire.dumps(facts).decode()


def is_in_doubt(proposal: Proposal) -> bool:
    return _verdict(proposal)[0] == "unknown"


def _verdict(proposal: Proposal) -> tuple[Happened, str]:
    if not proposal.intact or proposal.status not in _WORDS:
        return _WORDS["outcome_unknown"]
    if proposal.attention == "contradicted" or (proposal.code in _MAY_HAVE_HAPPENED and not proposal.blocked):
        return _WORDS["outcome_unknown"]
    if proposal.status == "approved" and proposal.needs_revision:
        return "no", _RENDER_ANEW
    return _WORDS[proposal.status]


def _describe(proposal: Proposal, note: str) -> dict[str, Any]:
    happened, words = _verdict(proposal)
    execution = proposal.execution
    # After an edit, by the model or by an approver, the model's own call no longer shows what was approved.
    edited = proposal.revision.number > 1 or proposal.follows or proposal.needs_revision
    facts = {
        "happened": happened,
        "message": words,
        "about_this_call": note,
        "proposal_id": proposal.id,
        "status": proposal.status,
        "revision": proposal.revision.number,
        "review_url": proposal.review_url,
        "approver_comment": proposal.comment,
        "detail": proposal.detail or (execution and execution.reason),
        "provider_ref": execution and execution.provider_ref,
        "result": execution and execution.result,
        "target": proposal.target,
        "draft": _shortened(proposal.revision.draft) if edited else None,
    }
    return {name: value for name, value in facts.items() if value}


def _shortened(value: Any, longest: int = 20_000) -> Any:
    """An attachment would fill the model's context."""
    if isinstance(value, dict):
        return {name: _shortened(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item) for item in value]
    return f"[{len(value)} characters, not shown]" if isinstance(value, str) and len(value) > longest else value
