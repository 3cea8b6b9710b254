"""The console's page of failed callbacks, whose one button tries them again."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from approvals import clock
from approvals.callbacks import configure
from approvals.console import frame
from approvals.console.administration import pages
from approvals.models import Service
from approvals.models.callbacks import Callback

_SHOWN = 50


@require_safe
def failures(request: HttpRequest) -> HttpResponseBase:
    services = Service.objects.exclude(callback_url="").select_related("callback_receiver")
    listed = [(each, list(each.callbacks.filter(error__gt="").order_by("-id")[: _SHOWN + 1])) for each in services]
    groups = [
        {"service": service, "failed": failed[:_SHOWN], "more": len(failed) > _SHOWN}
        for service, failed in sorted(listed, key=lambda pair: not pair[1])
    ]
    context = {"title": "Callbacks", "groups": groups, "now": clock.now(), "administers": pages.administers(request)}
    return render(request, "approvals/callbacks/failures.html", context)


@require_POST
def try_again(request: HttpRequest, service_id: int) -> HttpResponseBase:
    service = get_object_or_404(Service, pk=service_id)
    configure.try_again(service, actor=frame.actor(request))
    messages.success(request, f"The callbacks to {service.name} are being tried again.")
    return redirect("admin:approvals_callback_changelist")


pages.register(Callback, "Callbacks", {"changelist": ("", failures), "retry": ("<int:service_id>/retry/", try_again)})
