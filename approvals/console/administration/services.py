"""Services, their tokens and their callbacks."""

from typing import Any

from django.contrib import messages
from django.db.models import Count, F, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from approvals.callbacks import configure
from approvals.console import frame
from approvals.console.administration import pages
from approvals.errors import Refusal
from approvals.lifecycle import services
from approvals.models import ActionType, Service


def every_service(request: HttpRequest) -> HttpResponse:
    refusal = None
    if request.method == "POST":
        try:
            return _issue(request, request.POST.get("name", ""))
        except Refusal as error:
            refusal = error
    rows = Service.objects.annotate(live=Count("tokens", filter=Q(tokens__revoked_at=None))).order_by("name")
    context = {"title": "Services", "page": pages.paged(request, rows), "name": request.POST.get("name", "")}
    return frame.refused(request, refusal, "approvals/administration/services.html", context | _types(request))


def one_service(request: HttpRequest, service_id: int) -> HttpResponse:
    service, refusal = get_object_or_404(Service, pk=service_id), None
    if request.method == "POST":
        try:
            return _change(request, service) or redirect(request.path)
        except Refusal as error:
            refusal = error
    context = {
        "title": service.name,
        "tokens": service.tokens.order_by(F("revoked_at").desc(nulls_first=True), "-pk"),
        "url": request.POST.get("url", service.callback_url),
        "history": pages.history(f"service:{service.pk}"),
    }
    return frame.refused(request, refusal, "approvals/administration/service.html", context | _types(request))


def _change(request: HttpRequest, service: Service) -> HttpResponse | None:
    actor, typed = frame.actor(request), request.POST
    match typed.get("do"):
        case "issue":
            return _issue(request, service.name)
        case "revoke" if token := next(
            (each for each in service.tokens.all() if str(each.pk) == typed.get("token")), None
        ):
            services.revoke_token(token, actor=actor)
            messages.success(request, f"{token} is revoked. What it proposed and is still unsent is canceled.")
        case "callback":
            if secret := configure.set_url(service, typed.get("url", ""), actor=actor, new_secret="renew" in typed):
                about = "The receiver checks each callback's signature with this secret."
                return _show(request, service, f"The signing secret for {service}", about, secret)
            messages.success(request, "Callbacks are off.")
        case _:
            raise pages.no_such_change()
    return None


def _issue(request: HttpRequest, name: str) -> HttpResponse:
    actor = frame.actor(request)
    token = services.issue_token(name, request.POST.getlist("types"), actor=actor)
    service = services.named(name, actor=actor)
    return _show(
        request, service, f"A token for {service}", "Copy it now. It is not stored, and is shown only once.", token
    )


def _show(request: HttpRequest, service: Service, title: str, about: str, secret: str) -> HttpResponse:
    """In the reply to the POST itself, so that the secret passes through no cookie or session."""
    context = {"title": title, "about": about, "secret": secret, "service": service}
    return render(request, "approvals/administration/secret.html", context)


def _types(request: HttpRequest) -> dict[str, Any]:
    chosen = request.POST.getlist("types")
    return {"types": [(name, name in chosen) for name in ActionType.objects.values_list("name", flat=True)]}
