"""The reader's time zone: the one they chose, else their browser's, else the project's."""

from datetime import datetime, tzinfo
from functools import cache
from urllib.parse import unquote
from zoneinfo import ZoneInfo, available_timezones

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme

from approvals import clock
from approvals.errors import Refusal

CHOSEN, DETECTED = "exactsend_zone", "exactsend_browser_zone"
_YEAR = 365 * 24 * 3600


def named(name: str) -> ZoneInfo | None:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None


def of(request: HttpRequest) -> tzinfo:
    """Kept on the request, since a batch's page asks a thousand times."""
    if "exactsend_zone" not in (kept := vars(request)):
        given = (named(unquote(request.COOKIES[name])) for name in (CHOSEN, DETECTED) if name in request.COOKIES)
        kept["exactsend_zone"] = next(filter(None, given), None) or timezone.get_current_timezone()
    zone: tzinfo = kept["exactsend_zone"]
    return zone


def local(moment: int, zone: tzinfo) -> datetime:
    return clock.to_datetime(moment).astimezone(zone)


def label(moment: datetime) -> str:
    """`CEST`, or `UTC+04` where a zone has no letters. It tells the two 02:30s of an autumn night apart."""
    name = moment.tzname() or ""
    return name if name.isalpha() else f"UTC{name}"


@cache
def _choices() -> list[str]:
    return ["UTC", *sorted(name for name in available_timezones() if "/" in name and not name.startswith("Etc/"))]


def choose(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        context = {"title": "Time zone", "zones": _choices(), "chosen": unquote(request.COOKIES.get(CHOSEN, ""))}
        return render(request, "approvals/zone.html", context)
    back, name = request.GET.get("next", ""), request.POST.get("zone", "")
    if name and not named(name):
        raise Refusal("invalid-field", "There is no such time zone.", path="zone")
    is_ours = back.startswith("/") and url_has_allowed_host_and_scheme(back, None)
    response = HttpResponseRedirect(back if is_ours else reverse("admin:approvals_proposal_changelist"))
    response.set_cookie(CHOSEN, name, max_age=_YEAR if name else 0, samesite="Lax", secure=request.is_secure())
    return response
