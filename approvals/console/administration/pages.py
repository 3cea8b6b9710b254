"""What the administration pages share."""

from collections.abc import Mapping
from functools import wraps
from typing import Any

from django.contrib import admin
from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern, path

from approvals.console import frame, viewer
from approvals.errors import Refusal
from approvals.models import AuditEvent
from approvals.templatetags.console import span

_PER_PAGE = 100
_SHOWN_EVENTS = 50
# What the page already shows, or only a program would read.
_UNSAID = (
    "person",
    "service",
    "definition",
    "overrides",
    "version",
    "paused",
    "public_key",
    "algorithm",
    "rp_id",
    "url_sha256",
)


def administers(request: HttpRequest) -> bool:
    return bool(getattr(request.user, "is_superuser", False))


def may_read(request: HttpRequest) -> bool:
    return administers(request) or viewer.of(request).audits


def _guarded(view: frame.View) -> frame.View:
    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not (may_read(request) if request.method in ("GET", "HEAD") else administers(request)):
            raise Refusal("role-not-allowed", "This is for administrators.")
        return view(request, *args, **kwargs)

    return guarded


def register(model: type[Model], label: str, routes: Mapping[str, tuple[str, frame.View]]) -> None:
    """Give a model these pages in the admin, and none of the admin's own, which would change it with no event."""
    prefix = f"{model._meta.app_label}_{model._meta.model_name}"

    @admin.register(model)
    class Pages(admin.ModelAdmin):  # type: ignore[type-arg]
        def get_urls(self) -> list[URLPattern]:
            return [
                path(route, frame.page(_guarded(view), self.admin_site), name=f"{prefix}_{name}")
                for name, (route, view) in routes.items()
            ]

        def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
            return {"view": administers(request)}

    frame.add_to_menu(label, f"admin:{prefix}_changelist", when=may_read)


def paged(request: HttpRequest, rows: QuerySet[Any]) -> Page[Any]:
    return Paginator(rows, _PER_PAGE).get_page(request.GET.get("page"))


def history(subject: str) -> list[dict[str, Any]]:
    """The latest events, newest first."""
    return [
        {
            "at": event.at,
            "what": event.name.removeprefix("person.").replace(".", " ").replace("_", " ").capitalize(),
            "by": event.content["actor"].partition(":")[2],
            "facts": _words(event.content["data"]),
        }
        for event in AuditEvent.objects.filter(subject=subject).order_by("-position")[:_SHOWN_EVENTS]
    ]


def _words(data: Mapping[str, Any]) -> str:
    facts = {**data, **data.get("overrides", {})}
    return "; ".join(
        f"{name.replace('_', ' ')}: {_value(name, value)}"
        for name, value in facts.items()
        if value and name not in _UNSAID
    )


def _value(name: str, value: Any) -> str:
    if name == "ttl":
        return span(value)
    return ", ".join(value) if isinstance(value, list) else str(value)


def no_such_change() -> Refusal:
    return Refusal("invalid-field", "That change cannot be made here.", path="do")
