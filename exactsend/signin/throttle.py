"""Limits on guessing. They are counted in the database, so that they hold across processes and hosts."""

import ipaddress
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponseBase
from django.utils.crypto import get_random_string, salted_hmac

from approvals import clock, sql
from approvals.models.strikes import Strike

MINUTE = 60_000
THROTTLED = "throttled"
_KNOWN_FOR = 365 * 24 * 3600

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class Limit(NamedTuple):
    on: str
    tries: int
    minutes: int

    @property
    def key(self) -> str:
        # Hashed, since people type their password in place of their name.
        return salted_hmac("exactsend throttle", self.on, algorithm="sha256").hexdigest()


def spend(*limits: Limit) -> list[Strike]:
    """Count one try against each limit. If any is used up, count nothing and raise `ValidationError`."""
    with transaction.atomic():
        sql.lock_name("throttle")
        now = clock.now()
        Strike.objects.filter(expires_at__lte=now).delete()
        ends = [list(Strike.objects.filter(key=each.key).values_list("expires_at", flat=True)) for each in limits]
        if frees := [min(times) for each, times in zip(limits, ends, strict=True) if len(times) >= each.tries]:
            minutes = -((now - max(frees)) // MINUTE)
            raise ValidationError(f"Too many tries. Try again in {minutes} minute{'s' * (minutes > 1)}.", THROTTLED)
        return Strike.objects.bulk_create(
            Strike(key=each.key, expires_at=now + each.minutes * MINUTE) for each in limits
        )


@contextmanager
def guess(*limits: Limit) -> Iterator[None]:
    """The block raises if the guess is wrong. It is counted first, so that parallel guesses cannot slip past."""
    strikes = spend(*limits)
    yield
    Strike.objects.filter(pk__in=[strike.pk for strike in strikes]).delete()


def forgive(*limits: Limit) -> None:
    Strike.objects.filter(key__in=[each.key for each in limits]).delete()


def on_password(request: HttpRequest, name: str, user: User | None) -> list[Limit]:
    """A browser in which the person has signed in before has its own allowance, which no stranger can use up."""
    if user and (browser := request.get_signed_cookie(_cookie(user), None, user.password, _KNOWN_FOR)):
        return [Limit(f"browser {user.pk} {browser}", 5, 5)]
    account = f"account {user.get_username() if user else name.casefold()}"
    return [Limit(f"{account} from {_network(_client(request))}", 5, 5), Limit(account, 30, 15), *on_address(request)]


def on_code(user: User) -> list[Limit]:
    """Only somebody who has the password gets this far, so the limit can be on the account alone."""
    return [Limit(f"code {user.pk}", 5, 5), Limit(f"codes {user.pk}", 30, 24 * 60)]


def on_address(request: HttpRequest) -> list[Limit]:
    """None for a private address: it may be a proxy's, and then everybody shares it."""
    client = _client(request)
    return [Limit(f"address {_network(client)}", 50, 5)] if client and client.is_global else []


def remember_browser(response: HttpResponseBase, user: User) -> None:
    """Salted with the password's hash, so that whoever knew the old password has no allowance for the new one."""
    secure = settings.SESSION_COOKIE_SECURE
    response.set_signed_cookie(
        _cookie(user),
        get_random_string(16),
        user.password,
        max_age=_KNOWN_FOR,
        httponly=True,
        samesite="Lax",
        secure=secure,
    )


def _cookie(user: User) -> str:
    return f"exactsend_known_{user.pk}"


def _client(request: HttpRequest) -> Address | None:
    """The nearest public address. Only a private peer, which is taken for our own proxy, may name another."""
    hops = [*request.headers.get("X-Forwarded-For", "").split(",")[-10:], request.META.get("REMOTE_ADDR", "")]
    address = None
    for hop in reversed(hops):
        with suppress(ValueError):
            address = ipaddress.ip_address(hop.strip())
            address = getattr(address, "ipv4_mapped", None) or address
            if address.is_global:
                break
    return address


def _network(address: Address | None) -> str:
    # One IPv6 subscriber has a whole /64 to choose from.
    return f"{int(address) >> 64:x}" if address and address.version == 6 else str(address)
