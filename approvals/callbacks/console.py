"""The console's page of failed callbacks. It is for administrators, and its one button tries them again."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST, require_safe

from approvals import clock
from approvals.callbacks import configure
from approvals.console import frame
from approvals.errors import Refusal
from approvals.models import Service
from approvals.models.callbacks import Callback

_SHOWN = 50
_LIST = "admin:approvals_callback_changelist"


def _is_admin(request: HttpRequest) -> bool:
    return bool(getattr(request.user, "is_superuser", False))


def _only_admins(request: HttpRequest) -> None:
    if not _is_admin(request):
        raise Refusal("role-not-allowed", "Only administrators see callbacks.")


@require_safe
def failures(request: HttpRequest) -> HttpResponseBase:
    _only_admins(request)
    services = Service.objects.filter(~Q(callback_url="")).select_related("callback_receiver")
    listed = [(each, list(each.callbacks.filter(error__gt="").order_by("-id")[: _SHOWN + 1])) for each in services]
    groups = [
        {"service": service, "failed": failed[:_SHOWN], "more": len(failed) > _SHOWN}
        for service, failed in sorted(listed, key=lambda pair: not pair[1])
    ]
    context = {"title": "Callbacks", "groups": groups, "now": clock.now()}
    return render(request, "approvals/callbacks/failures.html", context)


@require_POST
def try_again(request: HttpRequest, service_id: int) -> HttpResponseBase:
    _only_admins(request)
    service = get_object_or_404(Service, pk=service_id)
    configure.try_again(service, actor=frame.actor(request))
    messages.success(request, f"The callbacks to {service.name} are being tried again.")
    return redirect(_LIST)


@admin.register(Callback)
class CallbackAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    def get_urls(self) -> list[URLPattern]:
        return [
            path("", frame.page(failures, self.admin_site), name="approvals_callback_changelist"),
            path("<int:service_id>/retry/", frame.page(try_again, self.admin_site), name="approvals_callback_retry"),
        ]

    def get_model_perms(self, request: HttpRequest) -> dict[str, Any]:
        return {"view": _is_admin(request)}


frame.add_to_menu("Callbacks", _LIST, when=_is_admin)
