"""One-time links by which people set their own password."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.urls import NoReverseMatch, reverse
from django.utils.http import urlsafe_base64_encode

from approvals import clock, conf

if TYPE_CHECKING:
    from django.contrib.auth.models import User


class _Tokens(PasswordResetTokenGenerator):
    """A token ends when its account gets a password or signs in, and after PASSWORD_RESET_TIMEOUT."""

    key_salt = "exactsend invitation"

    def _now(self) -> datetime:
        return datetime.fromtimestamp(clock.now() / 1000, UTC).replace(tzinfo=None)


tokens = _Tokens()


def is_open(user: "User") -> bool:
    """Whether nobody has yet taken the account."""
    return user.is_active and user.last_login is None and not user.has_usable_password()


def link(user: "User") -> str | None:
    """`None` in a project that has no page named `invitation`, where people sign in as that project has them do."""
    try:
        path = reverse("invitation", args=[urlsafe_base64_encode(str(user.pk).encode()), tokens.make_token(user)])
    except NoReverseMatch:
        return None
    return conf.public_url() + path
