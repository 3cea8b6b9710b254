"""Shortcuts past the middleware that a request does not need."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.template.response import SimpleTemplateResponse
from django.urls import Resolver404, resolve


class Shortcut:
    """Hands some requests straight to their views, skipping the middleware listed after this one."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def applies_to(self, request: HttpRequest) -> bool:
        raise NotImplementedError

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if not self.applies_to(request):
            return self.get_response(request)
        try:
            match = request.resolver_match = resolve(request.path_info)
        except Resolver404:
            return self.get_response(request)
        response: HttpResponseBase = match.func(request, *match.args, **match.kwargs)
        return response.render() if isinstance(response, SimpleTemplateResponse) else response


class ProbeShortcut(Shortcut):
    """Load balancers and Prometheus call by IP address over plain HTTP, which the host and TLS checks refuse."""

    def applies_to(self, request: HttpRequest) -> bool:
        return request.path_info in {"/healthz", "/readyz", "/metrics"}


class ApiShortcut(Shortcut):
    """A call with a token has no session, CSRF cookie or messages."""

    def applies_to(self, request: HttpRequest) -> bool:
        return request.path_info.startswith("/api/") and "HTTP_AUTHORIZATION" in request.META
