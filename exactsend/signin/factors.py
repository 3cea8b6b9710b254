"""Second factors: auditing them, enrolling passkeys for votes, and demanding one."""

from collections.abc import Callable
from typing import Any

from allauth.account.authentication import get_authentication_records
from allauth.mfa import signals
from allauth.mfa.models import Authenticator
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponseBase

from approvals import passkeys
from approvals.actors import Actor
from approvals.audit.verifier import webauthn
from approvals.errors import Refusal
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
    if authenticator.type == Authenticator.Type.WEBAUTHN:
        made = authenticator.wrap().authenticator_data.credential_data
        der = _public_key(made.public_key).public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        passkeys.enrol(user, credential_id=made.credential_id, public_key=der, algorithm=made.public_key[3])
    else:
        people.record(user, "person.factor_added", actor=Actor.person(user), factor=describe(authenticator.type))


def _public_key(cose: Any) -> ec.EllipticCurvePublicKey | ed25519.Ed25519PublicKey | rsa.RSAPublicKey:
    """RFC 9053 labels a key's parts with numbers."""
    match cose[3]:
        case webauthn.ES256:
            return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), b"\4" + cose[-2] + cose[-3])
        case webauthn.EDDSA:
            return ed25519.Ed25519PublicKey.from_public_bytes(cose[-2])
        case webauthn.RS256:
            return rsa.RSAPublicNumbers(int.from_bytes(cose[-2]), int.from_bytes(cose[-1])).public_key()
    raise Refusal("invalid-field", "This passkey's algorithm is not ES256, RS256 or EdDSA. Use another.")


@receiver(signals.authenticator_removed)
def _removed(user: User, authenticator: Any, **_: Any) -> None:
    record_removal(user, authenticator, actor=Actor.person(user))


def record_removal(user: User, authenticator: Any, *, actor: Actor) -> None:
    if authenticator.type == Authenticator.Type.WEBAUTHN:
        made = authenticator.wrap().authenticator_data.credential_data
        passkeys.remove(user, credential_id=made.credential_id, actor=actor)
    else:
        people.record(user, "person.factor_removed", actor=actor, factor=describe(authenticator.type))


@receiver(signals.authenticator_used)
def _used(user: User, authenticator: Any, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.RECOVERY_CODES:
        people.record(user, "person.recovery_code_used", actor=Actor.person(user))
