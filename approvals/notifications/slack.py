"""Slack's incoming webhooks."""

import html
from datetime import timedelta
from functools import cache
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from adapters import http, jsontext
from adapters.arguments import parse_url
from adapters.base import Deadline, InvalidAdapter
from adapters.wire import is_loopback
from approvals.notifications.wording import Message

TIMEOUT = timedelta(seconds=10)
EVERY_ROLE = ""


def webhooks() -> dict[str, str]:
    """The URL of each role's channel, by the role in lower case."""
    return _parse(getattr(settings, "EXACTSEND_SLACK_WEBHOOK_URL", ""))


@cache
def _parse(setting: str) -> dict[str, str]:
    found: dict[str, str] = {}
    role_words: list[str] = []
    for word in setting.replace(",", " ").replace(";", " ").replace("=http", "= http").split():
        if "://" not in word:
            role_words.append(word)
            continue
        label = " ".join(role_words)
        role = label.removesuffix("=").strip().casefold()
        if role in found or not _is_safe(word) or (label and not label.endswith("=")):
            raise _misconfigured()
        found[role], role_words = word, []
    if role_words:
        raise _misconfigured()
    return found


def _is_safe(url: str) -> bool:
    try:
        parsed = parse_url("url", url, {"http": 80, "https": 443})
    except InvalidAdapter:
        return False
    return url.isascii() and (parsed.scheme == "https" or is_loopback(parsed.host))


def _misconfigured() -> ImproperlyConfigured:
    # It leaves the value out, since the URL is the secret.
    return ImproperlyConfigured(
        "EXACTSEND_SLACK_WEBHOOK_URL must be an https URL, or a list such as finance=URL,ops=URL with each role once."
    )


def send(url: str, message: Message) -> None:
    """Raises `Refused`, `NotSent` or `CannotTell`."""
    blocks = [_section("plain_text", _escaped(message.headline))]
    for item in message.items:
        # Users' text goes only in `plain_text`, where Slack reads no markup and links nothing.
        blocks.append(_section("plain_text", _escaped("\n".join(item.lines))))
        blocks.append(_section("mrkdwn", f"<{_escaped(item.url)}|Open in the console>"))
    if message.more:
        blocks.append(_section("mrkdwn", f"<{_escaped(message.queue_url)}|And {message.more:,} more in the console>"))
    body = {"text": _escaped(message.headline), "mrkdwn": False, "unfurl_links": False, "blocks": blocks}
    headers = {"Content-Type": "application/json"}
    reply = http.request("POST", url, deadline=Deadline.after(TIMEOUT), headers=headers, body=jsontext.dumps(body))
    reply.raise_unless_accepted([url])


def _section(kind: str, text: str) -> dict[str, Any]:
    options = {"emoji": False} if kind == "plain_text" else {"verbatim": True}
    return {"type": "section", "text": {"type": kind, "text": text, **options}}


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)
