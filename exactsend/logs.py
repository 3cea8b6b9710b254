"""Log lines that carry ids and codes, and no secret or payload."""

import json
import logging
import traceback
from datetime import UTC, datetime
from uuid import UUID

from django.core.exceptions import DisallowedHost, ImproperlyConfigured
from django.db import InterfaceError, OperationalError

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}
# Other exceptions may quote a draft, a row or a credential, so only their type and place are logged.
_SAFE_TO_QUOTE = (ConnectionError, TimeoutError, ImportError, ImproperlyConfigured, InterfaceError, OperationalError)


def _message(record: logging.LogRecord) -> str:
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, DisallowedHost):
        return f"{str(error).partition(' You may')[0]} Set EXACTSEND_URL, or add it to EXACTSEND_ALLOWED_HOSTS."
    if match := getattr(getattr(record, "request", None), "resolver_match", None):
        # The route stands in for the path, which may hold a sign-in token.
        return record.getMessage().replace(vars(record)["request"].path, f"/{match.route}")
    if error and record.name == "celery.app.trace":
        return f"Task {getattr(record, 'data', {}).get('name')} failed"  # Celery's own message quotes the exception.
    if record.name == "celery.beat":
        return record.getMessage().partition("\n")[0]  # The rest is beat's own stack, at every tick of an outage.
    return record.getMessage()


def _traceback(error: BaseException) -> str:
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    detail = f": {error}" if isinstance(error, _SAFE_TO_QUOTE) else ""
    # No source lines: one in an actions file may spell out a credential.
    frames = traceback.walk_tb(error.__traceback__)
    places = [f"  {frame.f_code.co_filename}:{line} in {frame.f_code.co_name}" for frame, line in frames]
    return "\n".join([name + detail, *places])


def _fields(record: logging.LogRecord) -> dict[str, object]:
    fields: dict[str, object] = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "logger": record.name,
        "message": _message(record),
    }
    # Only plain values from `extra`: libraries attach whole requests and task arguments.
    for name, value in vars(record).items():
        if name not in _BUILT_IN and isinstance(value, str | int | float | UUID):
            fields.setdefault(name, value)
    if record.exc_info and (error := record.exc_info[1]) and not isinstance(error, DisallowedHost):
        fields["exception"] = _traceback(error)
    return fields


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_fields(record), default=str)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        exception = fields.pop("exception", None)
        words = [str(fields.pop(name)) for name in ("time", "level", "logger", "message")]
        line = " ".join(words + [f"{name}={value}" for name, value in fields.items()])
        # Nobody's text may start a line of its own or steer the terminal.
        line = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)
        return f"{line}\n{exception}" if exception else line
