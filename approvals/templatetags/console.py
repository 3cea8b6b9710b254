"""What the console's templates need: `{% load console %}`."""

from collections.abc import Iterable
from datetime import tzinfo
from functools import lru_cache
from typing import Any, cast

from django import template
from django.template import Context
from django.utils.html import format_html
from django.utils.safestring import SafeString

from adapters import currencies
from approvals import clock, health, links, passkeys
from approvals.audit import restore
from approvals.audit import status as audit_status
from approvals.console import frame, queue, standing, zones
from approvals.console.stream import Stream
from approvals.inspection import findings, marks
from approvals.inspection.previews import Field
from approvals.lifecycle import cancel
from approvals.lifecycle.case import Case

register = template.Library()
register.filter("money", currencies.money)
register.filter("marked", marks.html)
register.filter("spelled", marks.plain)
register.filter("brief", findings.brief)
register.filter(cancel.can_still_stop)
register.filter(standing.is_urgent)
register.filter(standing.seats_needed)
register.filter(standing.status_words)
register.filter(standing.tone)
register.simple_tag(passkeys.obstacle, name="passkey_obstacle")

_UNITS = (("day", 86_400_000), ("hour", 3_600_000), ("minute", 60_000), ("second", 1000))


@register.simple_tag(takes_context=True)
def when(context: Context, moment: int | None) -> str:
    """Epoch milliseconds in the reader's zone, with the zone named."""
    return "" if moment is None else _time_element(moment, zones.of(context["request"]))


@lru_cache(maxsize=256)
def _time_element(moment: int, zone: tzinfo) -> str:
    local = zones.local(moment, zone)
    text = f"{local:%a} {local.day} {local:%b %Y, %H:%M:%S} {zones.label(local)}"
    return format_html('<time datetime="{}">{}</time>', clock.iso(moment), text)


@register.filter
def span(length: int) -> str:
    """Milliseconds in their two largest units, rounded down: `1 hour 30 minutes`."""
    parts: list[str] = []
    for unit, size in _UNITS:
        count, length = divmod(length, size)
        if count or parts:
            parts.append(f"{count:,} {unit}{'s' * (count != 1)}" if count else "")
    return " ".join(parts[:2]).strip() or "under a second"


@register.filter
def since(moment: int, now: int) -> str:
    """`in 9 minutes`, or `2 days ago`."""
    rough = " ".join(span(abs(moment - now)).split()[:2])
    return "just now" if abs(moment - now) < 1000 else f"in {rough}" if moment > now else f"{rough} ago"


def _stream(context: Context) -> Stream:
    return cast(Stream, context["stream"])


@register.filter
def review_url(case: Case) -> str:
    return links.review_path(case.id)


@register.filter
def status_badge(case: Case) -> str:
    return format_html('<span class="badge {}">{}</span>', standing.tone(case), standing.status_words(case))


@register.filter
def hides_characters(text: str | None) -> bool:
    return marks.plain(text) != str(text).replace("\r\n", "\n")


@register.simple_tag(takes_context=True)
def whole(context: Context, text: str, start: int = 0) -> str:
    """Like `marked`, for text of any length. `start` spares the copy that a slice would make."""
    return _stream(context).text(text, start)


@register.simple_tag(takes_context=True)
def facts(context: Context, fields: Iterable[Field], style: str = "") -> str:
    """Fields as a list of terms. A template's loop would take a third of the time of a batch's page."""
    stream = _stream(context)
    rows = "".join(
        f"<dt>{stream.marked(each.path) or 'value'}</dt>"
        f'<dd class="text {each.kind}-value">{stream.text(each.value, 0)}</dd>'
        for each in fields
    )
    return SafeString(f'<dl class="facts fields {style}">{rows}</dl>')


@register.simple_tag(takes_context=True)
def exact_bytes(context: Context, payload: bytes) -> str:
    return _stream(context).exact(payload)


@register.simple_tag(takes_context=True)
def console_frame(context: Context) -> dict[str, Any]:
    request = context.get("request")
    if request is None:
        return {}
    shared: dict[str, Any] = {"zone": str(zones.of(request))}
    user = getattr(request, "user", None)
    if not (user and user.is_active and user.is_staff):
        return shared
    return shared | {
        "inside": True,
        "follows_browser": request.method == "GET" and zones.CHOSEN not in request.COOKIES,
        "tabs": queue.tabs(request),
        "menu": [entry for entry in frame.menu if entry.when(request)],
        "banners": filter(None, [audit_status.current().alarm, restore.caution(), health.stalled()]),
        "notice": frame.notice(request),
    }
