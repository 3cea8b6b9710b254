"""Checks on the arguments that several adapters share. No message repeats a value, which may hold a secret."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TypedDict
from urllib.parse import unquote, urlsplit

import idna

from adapters.base import InvalidAdapter, Recoverer, Validator, Verifier
from adapters.wire import ip_literal, tls_context

Secret = str | Callable[[], str]
"""A secret, or a function that fetches it for each attempt."""


class Options(TypedDict, total=False):
    """What every adapter takes."""

    timeout: timedelta | None
    absent_after: timedelta | None
    watch_for: timedelta | None
    validate: Validator | None
    recover: Recoverer | None
    verify: Verifier | None


def known(options: Options) -> Options:
    """Python's own error for a misspelt argument would blame `Adapter`, at the end of a traceback."""
    for name in options.keys() - Options.__optional_keys__:
        raise InvalidAdapter(name, "is not an argument of this adapter")
    return options


@dataclass(frozen=True)
class Url:
    """A configured URL, with its secrets set apart and its host in ASCII."""

    scheme: str
    host: str
    port: int | None
    path: str
    query: str
    user: str = field(repr=False)
    password: str = field(repr=False)

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}" if self.port else f"{self.scheme}://{host}"


def parse_url(argument: str, value: object, schemes: Collection[str]) -> Url:
    starts = " or ".join(f"{scheme}://" for scheme in schemes)
    if not isinstance(value, str) or not value.strip().isprintable():
        raise InvalidAdapter(argument, f"must be one line of text that starts with {starts}")
    try:
        parts = urlsplit(value.strip())
        port = parts.port
    except ValueError:
        raise InvalidAdapter(argument, "has a bad host or port; percent-encode any / ? # [ ] in a password") from None
    if parts.scheme not in schemes or not parts.hostname:
        raise InvalidAdapter(argument, f"must start with {starts} and a host")
    if parts.fragment or port == 0:
        raise InvalidAdapter(argument, "cannot have a #fragment or port 0")
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    return Url(parts.scheme, _ascii_host(argument, parts.hostname), port, parts.path, parts.query, user, password)


def trusted_file(ca_file: str | os.PathLike[str] | None) -> str | None:
    """Load a private authority now, so that a bad file stops start-up and not a send."""
    if ca_file is None:
        return None
    try:
        tls_context(os.fspath(ca_file))
    except (OSError, TypeError, ValueError) as error:
        raise InvalidAdapter("ca_file", f"must be a readable file of PEM certificates ({error})") from None
    return os.fspath(ca_file)


def check_secret(argument: str, secret: object) -> None:
    if not callable(secret) and not (isinstance(secret, str) and secret.strip()):
        raise InvalidAdapter(argument, "must be a non-empty string, or a function that returns one")


def reveal(argument: str, secret: Secret) -> str:
    """The secret's value now, without the line end that a file of secrets leaves on it."""
    value: object = secret() if callable(secret) else secret
    if not isinstance(value, str) or not value.strip():
        raise InvalidAdapter(argument, "the function must return a non-empty string")
    return value.strip("\r\n")


def header_fields(argument: str, headers: object, *, taken: Collection[str] = ()) -> dict[str, str]:
    """Check HTTP headers, none of which may repeat another or one of the lower-case names in `taken`."""
    if not isinstance(headers, Mapping):
        raise InvalidAdapter(argument, "must map header names to values")
    seen = {"host", "content-length", "transfer-encoding", "connection", "expect", "upgrade", *taken}
    for name, value in headers.items():
        if not isinstance(name, str) or not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise InvalidAdapter(
                argument, "a header's name can hold letters, digits and hyphens, but no space or colon"
            )
        if name.lower() in seen:
            raise InvalidAdapter(argument, f"{name} is set already, by exactsend or by another argument")
        if not isinstance(value, str) or not re.fullmatch(r"[ -~]+", value.strip()):
            raise InvalidAdapter(argument, f"the value of {name} must be one non-empty line of ASCII text")
        seen.add(name.lower())
    return {name: value.strip() for name, value in headers.items()}


def _ascii_host(argument: str, host: str) -> str:
    if "{" in host:
        raise InvalidAdapter(argument, "the host must be fixed: a proposer never chooses it")
    # Container names may hold an underscore, which IDNA forbids.
    if ip_literal(host) or re.fullmatch(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*\.?", host):
        return host
    try:
        return idna.encode(host, uts46=True).decode()
    except UnicodeError:
        raise InvalidAdapter(argument, "the host is not a valid domain name") from None
