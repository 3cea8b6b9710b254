"""What every call shares: the token, and problem details for every fault.

These URLs are also included in other people's projects, so nothing here reads `REST_FRAMEWORK` or needs a middleware.
"""

import gc
import logging
from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import SuspiciousOperation
from django.core.signals import got_request_exception
from django.db import connection, transaction
from django.http import HttpRequest, HttpResponse
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import MethodNotAllowed
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request
from rest_framework.views import APIView

from adapters import jsontext
from approvals import clock, sql
from approvals.actors import Actor
from approvals.api import present, reading
from approvals.errors import Refusal
from approvals.lifecycle import fields, services

logger = logging.getLogger(__name__)

_LARGE = 2_000_000
_HEADERS_OF = {
    "not-authenticated": {"WWW-Authenticate": "Bearer"},
    "database-unavailable": {"Retry-After": "1"},
    "too-many-pending": {"Retry-After": "60"},
}


def reply(
    content: object, status: int = 200, headers: dict[str, str] | None = None, media_type: str = "application/json"
) -> HttpResponse:
    return HttpResponse(jsontext.dumps(content), media_type, status, headers=headers)


def _give_back_memory() -> None:
    # A connection's buffers never shrink, and each of a server's threads has its own.
    if not connection.in_atomic_block:
        connection.close()
    gc.collect()


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[AnonymousUser, Actor]:
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
        if scheme.lower() != "bearer" or not secret:
            raise Refusal("not-authenticated", "Send the header Authorization: Bearer TOKEN.", path="Authorization")
        if (actor := services.authenticate(secret.strip())) is None:
            raise Refusal("not-authenticated", "The token is unknown, or has been revoked.", path="Authorization")
        return AnonymousUser(), actor


class OpenView(APIView):
    """A call that needs no token."""

    authentication_classes: Any = ()
    parser_classes = renderer_classes = permission_classes = throttle_classes = ()
    content_negotiation_class = DefaultContentNegotiation
    schema = None  # Keeps these calls out of the project's own schema.

    @classmethod
    def as_view(cls, **options: Any) -> Any:
        # A send must follow a commit, whatever the project's ATOMIC_REQUESTS says.
        return transaction.non_atomic_requests(super().as_view(**options))

    @property
    def default_response_headers(self) -> dict[str, str]:
        return {"Cache-Control": "private, no-cache", "X-Content-Type-Options": "nosniff"}

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        # Lets a client whose own clock is wrong ask for the window that it means.
        response["Exactsend-Time"] = clock.estimate()
        return super().finalize_response(request, response, *args, **kwargs)

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        response: Any = super().dispatch(request, *args, **kwargs)
        del self.response  # A view refers to itself, so it would keep the reply alive until the next collection.
        if len(response.content) > _LARGE or reading.declared_length(request) > _LARGE:
            _give_back_memory()
        return response

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """There is one format and one version, so there is nothing to negotiate."""

    def options(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        return HttpResponse(status=204, headers={"Allow": ", ".join(self.allowed_methods)})

    def handle_exception(self, exc: Exception) -> Any:
        refusal = exc if isinstance(exc, Refusal) else self._refusal_for(exc)
        response = reply(
            present.problem(refusal), refusal.status, _HEADERS_OF.get(refusal.code), "application/problem+json"
        )
        if refusal.code == "method-not-allowed":
            response["Allow"] = ", ".join(self.allowed_methods)
        return response

    def _refusal_for(self, error: Exception) -> Refusal:
        if isinstance(error, MethodNotAllowed):
            method, allowed = fields.printable(self.request.method), ", ".join(self.allowed_methods)
            return Refusal("method-not-allowed", f"{method} is not allowed here. Use: {allowed}.")
        if isinstance(error, SuspiciousOperation):
            return Refusal("invalid-parameter", "The request has too many parameters, or names an unknown host.")
        if isinstance(error, sql.DISCONNECTS):
            logger.warning("The database is not answering (%s).", type(error).__name__)
            return Refusal("database-unavailable", "The database is not answering. Repeat the request unchanged.")
        logger.error("An API call failed.", exc_info=error)
        got_request_exception.send(sender=None, request=self.request._request)
        return Refusal("internal-error", "The server met a fault, and has logged it. Repeating the request is safe.")


class ServiceView(OpenView):
    """A call by a service."""

    authentication_classes = (BearerToken,)
    actor: Actor

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        self.actor = request.auth  # type: ignore[assignment]
