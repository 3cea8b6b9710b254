"""All that a user's code imports. It loads neither exactsend's settings nor its Celery app."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from adapters import http
from adapters.base import (
    Absent,
    Accepted,
    Action,
    ActionDenied,
    Adapter,
    CannotTell,
    Deadline,
    InvalidDraft,
    NotSent,
    Refused,
    Rendered,
    Send,
    Verdict,
)
from adapters.email import Email
from adapters.stripe import StripeRefund
from adapters.transactional import Transactional
from adapters.webhook import Webhook
from approvals.errors import Refusal
from approvals.registry import Direct, InvalidActionType, Rate, define_action_type

if TYPE_CHECKING:
    from django.contrib.auth.base_user import AbstractBaseUser

    from approvals.models import Proposal

__all__ = [
    "Absent",
    "Accepted",
    "Action",
    "ActionDenied",
    "Adapter",
    "CannotTell",
    "Deadline",
    "Direct",
    "Email",
    "InvalidActionType",
    "InvalidDraft",
    "NotSent",
    "Rate",
    "Refusal",
    "Refused",
    "Rendered",
    "Send",
    "StripeRefund",
    "Transactional",
    "Verdict",
    "Webhook",
    "define_action_type",
    "http",
    "propose",
]


def propose(
    type: str,  # noqa: A002  The API's name for it.
    target: str,
    draft: dict[str, Any],
    *,
    by: "AbstractBaseUser | str",
    within: timedelta | None = None,
    window: Mapping[str, datetime | int | str] | None = None,
    key: str | None = None,
    reason: str | None = None,
    context: Mapping[str, str] | str | None = None,
    requested_by: str | None = None,
    group: str | None = None,
) -> "Proposal":
    """Propose from inside a Django process, as part of the caller's transaction. Raises `Refusal`.

    `by` is the signed-in user, or a name for the code that proposes. Give either `within`, counted from now, or a
    `window`. A direct run starts when the caller's transaction commits, which is at once if there is none.
    """
    # An app's `actions` module may be imported before Django has loaded the models.
    from approvals.lifecycle import in_process

    given = {"type": type, "target": target, "draft": draft, "window": window}
    claims = {"reason": reason, "context": context, "requested_by": requested_by, "group": group}
    return in_process.propose(given | claims, by=by, within=within, key=key)
