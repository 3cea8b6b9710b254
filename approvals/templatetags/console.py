"""What the console's templates need: `{% load console %}`."""

from typing import Any

from django import template
from django.template import Context
from django.utils.html import format_html

from adapters import currencies
from approvals import clock
from approvals.console import frame, zones

register = template.Library()
register.filter("money", currencies.money)

_UNITS = (("day", 86_400_000), ("hour", 3_600_000), ("minute", 60_000), ("second", 1000))


@register.simple_tag(takes_context=True)
def when(context: Context, moment: int | None) -> str:
    """Epoch milliseconds in the reader's zone, with the zone named."""
    if moment is None:
        return ""
    local = zones.local(moment, zones.of(context["request"]))
    text = f"{local:%a} {local.day} {local:%b %Y, %H:%M:%S} {zones.label(local)}"
    return format_html('<time datetime="{}">{}</time>', clock.iso(moment), text)


@register.filter
def span(length: int) -> str:
    """Milliseconds in their two largest units, rounded down: `1 hour 30 minutes`."""
    parts = []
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


@register.simple_tag(takes_context=True)
def console_frame(context: Context) -> dict[str, Any]:
    request = context.get("request")
    if request is None:
        return {}
    user = getattr(request, "user", None)
    inside = bool(user and user.is_active and user.is_staff)
    return {
        "inside": inside,
        "zone": str(zones.of(request)),
        "follows_browser": inside and request.method == "GET" and zones.CHOSEN not in request.COOKIES,
        "menu": [entry for entry in frame.menu if entry.when(request)] if inside else [],
    }
