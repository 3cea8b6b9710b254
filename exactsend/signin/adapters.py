"""Where allauth's defaults give way to ours."""

import time
from typing import Any

from allauth.account import app_settings
from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.authentication import get_authentication_records
from allauth.mfa.adapter import DefaultMFAAdapter
from django.conf import settings
from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from approvals import passkeys
from approvals.lifecycle import people
from exactsend.signin import factors, secrecy, throttle

_SELF_EVIDENT = (
    "account/messages/logged_in.txt",
    "account/messages/logged_out.txt",
    "mfa/messages/recovery_codes_generated.txt",
)


class AccountAdapter(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | {
        "username_password_mismatch": "That name and password do not match an active account."
    }

    def authenticate(self, request: HttpRequest, **credentials: str) -> User:
        name, password = credentials["username"], credentials["password"]
        user = people.find(name) or next(iter(people.with_email(name)), None)
        with throttle.guess(*throttle.on_password(request, name, user)):
            # An unknown name is hashed too, so that the time taken does not tell who has an account.
            found = authenticate(request, username=user.username if user else name, password=password)
            if not isinstance(found, User):
                raise ValidationError(self.error_messages["username_password_mismatch"], "mismatch")
        return found

    def pre_login(self, request: HttpRequest, user: User, **_: Any) -> HttpResponseBase | None:
        if user.is_active and user.is_staff:
            return None
        return turn_away(request, "This account has no access to the console.")

    def post_login(self, request: HttpRequest, user: User, **options: Any) -> HttpResponseBase:
        if refusal := self.pre_login(request, user):  # They may have lost access while asked for a second factor.
            self.logout(request)
            return refusal
        response: HttpResponseBase = super().post_login(request, user, **options)
        throttle.remember_browser(response, user)
        return response

    def add_message(
        self, request: HttpRequest, level: int, message_template: Any = None, *args: Any, **options: Any
    ) -> None:
        if message_template not in _SELF_EVIDENT:
            super().add_message(request, level, message_template, *args, **options)

    def is_safe_url(self, url: str) -> bool:
        return url_has_allowed_host_and_scheme(url, {self.request.get_host()}, require_https=self.request.is_secure())

    def is_reauthentication_required(self, **_: Any) -> bool:
        """Having just signed in counts, provided that it took the second factor of a person who has one."""
        request, since = self.request, time.time() - app_settings.REAUTHENTICATION_TIMEOUT
        is_recent = any(step["at"] > since for step in get_authentication_records(request, request.user))
        return not (is_recent and (factors.has_passed(request) or not factors.of(request.user).exists()))

    def get_reauthentication_methods(self, user: User) -> list[dict[str, str]]:
        methods: list[dict[str, str]] = super().get_reauthentication_methods(user)
        # With a password alone, a thief could otherwise replace the second factor.
        by_factor = [method for method in methods if method["id"].startswith("mfa")]
        return by_factor or methods or [{"id": "sso", "description": "Sign in again", "url": reverse("account_logout")}]


class FactorAdapter(DefaultMFAAdapter):
    error_messages = DefaultMFAAdapter.error_messages | {
        "cannot_delete_authenticator": "A second factor is required here. Add another before you remove this one.",
        "incorrect_code": "That was not accepted. Try again.",
    }

    def encrypt(self, text: str) -> str:
        return secrecy.encrypt(text.encode())

    def decrypt(self, encrypted_text: str) -> str:
        return secrecy.decrypt(encrypted_text).decode()

    def can_delete_authenticator(self, authenticator: Any) -> bool:
        others = factors.of(authenticator.user).exclude(pk=authenticator.pk)
        return not settings.EXACTSEND_REQUIRE_SECOND_FACTOR or bool(others.exists())

    def get_totp_issuer(self) -> str:
        return f"exactsend ({passkeys.rp_id()})"

    def get_public_key_credential_rp_entity(self) -> dict[str, Any]:
        return {"id": passkeys.rp_id(), "name": "exactsend"}

    def generate_authenticator_name(self, user: User, type: str) -> str:  # noqa: A002  allauth's name for it.
        return f"Passkey {factors.of(user).filter(type=type).count() + 1}"


def turn_away(request: HttpRequest, reason: str, status: int = 403) -> HttpResponseBase:
    return render(request, "signin/turned_away.html", {"reason": reason}, status=status)
