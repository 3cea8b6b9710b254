"""The environment, and the private folder that holds keys and embedded data."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import environ
from django.core.exceptions import ImproperlyConfigured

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


def choice(name: str, default: str, *others: str) -> str:
    value = text(name, default).lower()
    if value not in (default, *others):
        raise ImproperlyConfigured(f"{name} must be one of {', '.join([default, *others])}, not {text(name)!r}.")
    return value


def flag(name: str, default: bool = False) -> bool:
    """Unlike `env.bool`, this refuses a misspelling instead of reading it as "no"."""
    yes, no = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
    return choice(name, *(yes + no if default else no + yes)) in yes


def _secret_key(path: Path) -> str:
    """Django's key, made on first run. Linking a finished file into place lets racing processes agree on one."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.fsync(draft.fileno())
            path.hardlink_to(draft.name)
    return path.read_text().strip()


EXACTSEND_HOME = home_folder()
try:
    EXACTSEND_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
    SECRET_KEY = _secret_key(EXACTSEND_HOME / "secret_key")
except OSError as error:
    raise ImproperlyConfigured(f"Cannot use {EXACTSEND_HOME} as EXACTSEND_HOME: {error.strerror}.") from None
