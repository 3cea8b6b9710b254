"""The environment, and the private folder that holds keys and embedded data."""

import os
import secrets
from typing import Any

import environ
import msgspec
from django.core.exceptions import ImproperlyConfigured

from approvals.keys import write_once
from exactsend.home import home_folder

env = environ.Env()


def text(name: str, default: str = "") -> str:
    """A variable without the spaces around it. An empty one counts as unset."""
    return os.environ.get(name, "").strip() or default


def number(name: str, default: int) -> int:
    try:
        value = env.parse_value(text(name, str(default)), int)
    except ValueError:
        value = 0
    if value < 1:
        raise ImproperlyConfigured(f"{name} must be a whole number above zero, such as {default}, not {text(name)!r}.")
    return int(value)


def json_object(name: str) -> dict[str, Any] | None:
    try:
        return msgspec.json.decode(text(name), type=dict[str, Any]) if text(name) else None
    except msgspec.DecodeError as error:
        raise ImproperlyConfigured(f"{name} must be a JSON object: {error}.") from None


def choice(name: str, default: str, *others: str) -> str:
    value = text(name, default).lower()
    if value not in (default, *others):
        raise ImproperlyConfigured(f"{name} must be one of {', '.join([default, *others])}, not {text(name)!r}.")
    return value


def flag(name: str) -> bool:
    """Unlike `env.bool`, this refuses a misspelling instead of reading it as "no"."""
    yes, no = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
    return choice(name, *no, *yes) in yes


EXACTSEND_HOME = home_folder()
try:
    EXACTSEND_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
    SECRET_KEY = write_once(EXACTSEND_HOME / "keys" / "django.key", lambda: secrets.token_urlsafe(48))
except OSError as error:
    raise ImproperlyConfigured(f"Cannot use {EXACTSEND_HOME} as EXACTSEND_HOME: {error.strerror}.") from None
