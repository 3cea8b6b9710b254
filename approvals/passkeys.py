"""Votes signed by the approver."""

from typing import TYPE_CHECKING, Any

from approvals.errors import Refusal

if TYPE_CHECKING:
    from approvals.actors import Actor
    from approvals.lifecycle.case import Case


def check(case: "Case", assertion: Any, decision: str, actor: "Actor") -> dict[str, Any]:
    """Verify that this person signed this decision on this digest, and return what the vote keeps of it."""
    raise Refusal("passkey-required", "This action type takes only votes signed with a passkey.")
