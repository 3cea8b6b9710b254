"""Second factors: auditing them, enrolling passkeys for votes, and demanding one."""

from collections.abc import Callable
from typing import Any

from allauth.account.authentication import get_authentication_records
from allauth.mfa import signals
from allauth.mfa.models import Authenticator
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponseBase

from approvals.actors import Actor
from approvals.lifecycle import people

_ENROLLED_HERE = "exactsend_enrolled"
_KINDS = {"totp": "authenticator app", "webauthn": "passkey", "recovery_codes": "recovery codes"}


def of(user: Any) -> Any:
    """A person's authenticator app and passkeys. Recovery codes only stand in for these."""
    return Authenticator.objects.filter(user_id=user.pk).exclude(type=Authenticator.Type.RECOVERY_CODES)


def describe(kind: str) -> str:
    return _KINDS[kind]


def demand_second_factor(get_response: Callable[[HttpRequest], HttpResponseBase]) -> Any:
    """Middleware. It asks the session, which is loaded anyway, so a session that has passed costs no query."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        is_exempt = request.path_info.startswith(("/accounts/", "/admin/login/", "/admin/logout/"))
        if is_exempt or not request.user.is_authenticated or has_passed(request):
            return get_response(request)
        return redirect_to_login(request.get_full_path(), "second_factor")

    return middleware


def has_passed(request: HttpRequest) -> bool:
    steps = get_authentication_records(request, request.user)
    return _ENROLLED_HERE in request.session or any(step["method"] == "mfa" for step in steps)


@receiver([signals.authenticator_added, signals.authenticator_reset])
def _added(request: HttpRequest, user: User, authenticator: Any, **_: Any) -> None:
    request.session[_ENROLLED_HERE] = True
    people.record(user, "person.factor_added", actor=Actor.person(user), factor=describe(authenticator.type))


@receiver(signals.authenticator_removed)
def _removed(user: User, authenticator: Any, **_: Any) -> None:
    record_removal(user, authenticator, actor=Actor.person(user))


def record_removal(user: User, authenticator: Any, *, actor: Actor) -> None:
    people.record(user, "person.factor_removed", actor=actor, factor=describe(authenticator.type))


@receiver(signals.authenticator_used)
def _used(user: User, authenticator: Any, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.RECOVERY_CODES:
        people.record(user, "person.recovery_code_used", actor=Actor.person(user))
