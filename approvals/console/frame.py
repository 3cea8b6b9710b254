"""What every page of the console shares: its guard, its policy, its menu and its way of saying no."""

import logging
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, cast

from django.contrib import admin
from django.contrib.auth.base_user import AbstractBaseUser
from django.core import signing
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.template.context import make_context
from django.template.loader import get_template, render_to_string
from django.utils.http import urlencode
from django.views import defaults

from approvals import sql
from approvals.actors import Actor
from approvals.errors import Refusal

logger = logging.getLogger(__name__)

View = Callable[..., HttpResponseBase]

# There is no form-action: browsers apply it to redirects too, and single sign-on redirects to the provider.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; frame-src 'self'; "
    "base-uri 'none'; frame-ancestors 'none'"
)
_NOTICE_SECONDS = 60
_NO_DATABASE = Refusal(
    "database-unavailable",
    "If you pressed a button, that may or may not have been recorded. In a moment, open the page again and look.",
)


@dataclass(frozen=True)
class MenuEntry:
    label: str
    url_name: str
    when: Callable[[HttpRequest], bool]


menu: list[MenuEntry] = []


def add_to_menu(label: str, url_name: str, *, when: Callable[[HttpRequest], bool] = lambda request: True) -> None:
    menu.append(MenuEntry(label, url_name, when))


def actor(request: HttpRequest) -> Actor:
    return Actor.person(cast(AbstractBaseUser, request.user))


def page(view: View, site: admin.AdminSite = admin.site) -> View:
    """Make a view part of the console: staff only, uncached, CSRF-checked, and a `Refusal` becomes a page."""

    @site.admin_view
    @wraps(view)
    def admitted(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        try:
            return view(request, *args, **kwargs)
        except Refusal as refusal:
            return refused(request, refusal, "approvals/refused.html", {"title": refusal.title})

    @wraps(admitted)
    def framed(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            response: HttpResponseBase = admitted(request, *args, **kwargs)
        except sql.DISCONNECTS as error:
            logger.warning("The database is not answering (%s).", type(error).__name__)
            response = _no_database()
        response.setdefault("Content-Security-Policy", POLICY)
        return response

    # Transitions commit by themselves, and some call a provider, which must not happen inside a transaction.
    return transaction.non_atomic_requests(framed)


def server_error(request: HttpRequest) -> HttpResponse:
    """A `handler500`, so that pages outside the console, such as signing in, also name a lost database."""
    return _no_database() if isinstance(sys.exception(), sql.DISCONNECTS) else defaults.server_error(request)


def _no_database() -> HttpResponse:
    # Rendered without the request, whose user and menu would need the database.
    body = render_to_string("approvals/refused.html", {"title": _NO_DATABASE.title, "refusal": _NO_DATABASE})
    return HttpResponse(body, status=_NO_DATABASE.status)


def refused(request: HttpRequest, refusal: Refusal | None, template: str, context: dict[str, Any]) -> HttpResponse:
    """A page with the refusal, if there is one, at its top and as its status."""
    page = html(request, template, {**context, "refusal": refusal})
    return HttpResponse(page, status=refusal.status if refusal else 200)


def html(request: HttpRequest, template: str, context: dict[str, Any]) -> str:
    """Django's context refers to itself, so a large email in it would stay in memory until the next full collection."""
    stack = make_context(context, request)
    try:
        return str(cast(Any, get_template(template)).template.render(stack))
    finally:
        stack.dicts.clear()


def done(url: str, notice: str) -> HttpResponse:
    """Redirect with a notice. It travels signed in the address, so none piles up in a cookie or a session."""
    return HttpResponseRedirect(f"{url}?{urlencode({'done': signing.dumps(notice, salt=__name__)})}")


def notice(request: HttpRequest) -> str:
    try:
        return str(signing.loads(request.GET.get("done", ""), salt=__name__, max_age=_NOTICE_SECONDS))
    except signing.BadSignature:
        return ""


def content_security_policy(get_response: View) -> View:
    """Middleware for a project whose every page keeps to the console's policy."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        response.setdefault("Content-Security-Policy", POLICY)
        return response

    return middleware
