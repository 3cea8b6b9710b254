"""One-time links by which people set their own password."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.urls import NoReverseMatch, reverse
from django.utils.http import base36_to_int, urlsafe_base64_encode

from approvals import clock, conf

if TYPE_CHECKING:
    from django.contrib.auth.models import User


class _Tokens(PasswordResetTokenGenerator):
    """A token ends when its account gets a new password or signs in, and after its own lifetime."""

    def __init__(self, purpose: str, lifetime: timedelta) -> None:
        super().__init__()
        self.key_salt, self._lifetime = f"exactsend {purpose}", lifetime

    def check_token(self, user: Any, token: str | None) -> bool:
        if not token or not super().check_token(user, token):
            return False
        return base36_to_int(token.partition("-")[0]) >= self._num_seconds(self._now() - self._lifetime)

    def _now(self) -> datetime:
        return clock.to_datetime(clock.now()).replace(tzinfo=None)


tokens = _Tokens("invitation", timedelta(days=3))
reset_tokens = _Tokens("password reset", timedelta(hours=1))


def is_open(user: "User") -> bool:
    """Whether nobody has yet taken the account."""
    return user.is_active and user.last_login is None and not user.has_usable_password()


def link(user: "User") -> str | None:
    """`None` in a project that has no page named `invitation`, where people sign in as that project has them do."""
    try:
        return _link("invitation", tokens, user)
    except NoReverseMatch:
        return None


def reset_link(user: "User") -> str:
    return _link("password_reset", reset_tokens, user)


def _link(page: str, maker: _Tokens, user: "User") -> str:
    return conf.public_url() + reverse(
        page, args=[urlsafe_base64_encode(str(user.pk).encode()), maker.make_token(user)]
    )
