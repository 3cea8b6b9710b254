"""exactsend's own email: notifications, invitations and password resets. Plain text, to one person."""

from datetime import timedelta
from functools import cache
from uuid import uuid4

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from adapters.base import Action, Deadline, InvalidAdapter, InvalidDraft, Refused, Send
from adapters.email import Email
from approvals import clock

TIMEOUT = timedelta(seconds=10)


def server() -> Email | None:
    """`None` where no mail is set up."""
    url = getattr(settings, "EXACTSEND_EMAIL_URL", "")
    return _server(url, getattr(settings, "EXACTSEND_EMAIL_FROM", "")) if url else None


@cache
def _server(url: str, sender: str) -> Email:
    try:
        return Email(url, sender=sender)
    except InvalidAdapter as error:
        raise ImproperlyConfigured(f"EXACTSEND_EMAIL_URL or EXACTSEND_EMAIL_FROM is not valid: {error}") from None


def send(to: str, subject: str, body: str) -> None:
    """Raises `Refused`, `NotSent` or `CannotTell`."""
    adapter, key = server(), f"notice_{uuid4().hex}"
    assert adapter is not None
    draft = {"subject": subject, "body": body}
    action = Action(type="notice", target=to, draft=draft, key=key, proposer="exactsend", drafted_at=clock.now())
    try:
        message = adapter.render(action)
    except InvalidDraft as error:
        raise Refused(str(error)) from None
    deadline = Deadline.after(TIMEOUT)
    adapter.send(Send(action, message.payload, message.envelope, key, deadline, credentials=adapter.credentials()))
