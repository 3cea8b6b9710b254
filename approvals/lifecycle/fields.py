"""Checking what a proposer or an approver gives us, the same way for the API, the console and Python callers."""

import math
import re
from collections.abc import Collection, Mapping
from decimal import Decimal
from email.utils import parseaddr
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.core.validators import URLValidator, validate_email
from django.db.models import Q
from msgspec import Raw

from adapters import jsontext
from approvals.errors import Refusal

MAX_DEPTH = 64
LONGEST = {"type": 100, "target": 32_000, "reason": 10_000, "context.text": 100_000, "context.url": 2000}
LONGEST |= {"requested_by": 254, "group": 200, "comment": 10_000, "key": 255, "service": 100}

_CONTAINERS = (dict, list, tuple)
_SURROGATE = re.compile("[\ud800-\udfff]")
# Internal hosts often have one-word names, which URLValidator refuses by default.
_is_link = URLValidator(["http", "https"], regex=re.compile(r"https?://[^\s/?#\\]+([/?#]\S*)?\Z", re.IGNORECASE))


def printable(name: object) -> str:
    """A name from the input, safe to put in a message."""
    return str(name)[:100].encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def only(given: object, allowed: Collection[str], *, path: str = "") -> Mapping[str, Any]:
    if not isinstance(given, Mapping):
        raise Refusal("invalid-field", f"{path or 'The request'} must be an object.", path=path or None)
    for name in given:
        if name not in allowed:
            where = f"{path}.{printable(name)}".lstrip(".")
            raise Refusal("invalid-field", f"{where} is not a field. Use: {', '.join(allowed)}.", path=where)
    return given


def text(value: object, path: str, *, required: bool = False) -> str:
    """Text for a column, less the spaces around it."""
    if value is not None and not isinstance(value, str):
        raise Refusal("invalid-field", f"{path} must be a string.", path=path)
    value = (value or "").strip()
    if required and not value:
        raise Refusal("invalid-field", f"{path} is required.", path=path)
    if len(value) > LONGEST[path]:
        raise Refusal("invalid-field", f"{path} is longer than {LONGEST[path]:,} characters.", path=path)
    if "\0" in value or _is_broken(value):
        raise Refusal("invalid-field", f"{path} holds U+0000 or half of a surrogate pair.", path=path)
    return value


def _is_broken(value: str) -> bool:
    return not value.isascii() and _SURROGATE.search(value) is not None


def draft(value: object) -> dict[str, Any]:
    """The draft as it will read once stored. What JSON cannot carry unchanged is refused."""
    if isinstance(value, Raw):
        value = jsontext.loads(bytes(value))
    if not isinstance(value, dict):
        raise Refusal("invalid-draft", "The draft is required, and must be an object.", path="draft")
    checked: dict[str, Any] = value if _is_as_parsed(value, ["draft"]) else jsontext.loads(jsontext.dumps(value))
    return checked


def _is_as_parsed(value: object, path: list[object]) -> bool:
    """False for what only a Python caller can give, such as a float or a tuple."""
    if isinstance(value, str):
        if _is_broken(value):
            raise _not_json(path, "holds half of a surrogate pair")
        return True
    if value is None or isinstance(value, int) or (isinstance(value, Decimal) and value.is_finite()):
        return True
    if isinstance(value, float) and math.isfinite(value):
        return False
    if not isinstance(value, _CONTAINERS):
        raise _not_json(path, f"is a {type(value).__name__} that JSON cannot carry")
    if len(path) > MAX_DEPTH:
        raise _not_json(path[:3], f"is nested more than {MAX_DEPTH} deep")
    as_parsed, is_object = not isinstance(value, tuple), isinstance(value, dict)
    for name, item in value.items() if isinstance(value, dict) else enumerate(value):
        path.append(name)
        if is_object and (not isinstance(name, str) or _is_broken(name)):
            raise _not_json(path, "is not a key that JSON can carry")
        as_parsed &= _is_as_parsed(item, path)
        path.pop()
    return as_parsed


def _not_json(path: list[object], problem: str) -> Refusal:
    where = ".".join(map(printable, path))
    return Refusal("invalid-draft", f"{where} {problem}.", path=where)


def context(value: object) -> tuple[str, str]:
    """The text and the link. A plain string is the text."""
    given = {"text": value} if value is None or isinstance(value, str) else only(value, ("text", "url"), path="context")
    url = text(given.get("url"), "context.url")
    try:
        if url:
            _is_link(url)
    except (ValidationError, ValueError):
        raise Refusal("invalid-field", "context.url must be an http or https link.", path="context.url") from None
    return text(given.get("text"), "context.text"), url


def requester(value: object, *, required: bool) -> tuple[str, Any]:
    """The person on whose behalf a proposal is made, and the id of their account if they have one."""
    name = text(value, "requested_by")
    if not name:
        if required:
            raise Refusal("invalid-requester", "This action type needs requested_by.", path="requested_by")
        return "", None
    if name.endswith(">"):
        name = parseaddr(name)[1] or name
    model = get_user_model()
    name = model.normalize_username(name)[: LONGEST["requested_by"]]
    named = Q((f"{model.USERNAME_FIELD}__iexact", name))
    if hasattr(model, model.get_email_field_name()):
        named |= Q((f"{model.get_email_field_name()}__iexact", name))
    user_id = model._default_manager.filter(named).order_by("pk").values_list("pk", flat=True).first()
    if user_id is None and not name.isascii():
        # SQLite folds the case of ASCII letters only.
        everyone = model._default_manager.values_list(model.USERNAME_FIELD, "pk").iterator()
        user_id = next((pk for username, pk in everyone if same_name(str(username), name)), None)
    try:
        if user_id is None:
            validate_email(name)
    except ValidationError:
        message = "requested_by must be one email address, or the name of an existing user."
        raise Refusal("invalid-requester", message, path="requested_by") from None
    return name, user_id


def same_name(one: str, other: str) -> bool:
    return bool(one) and one.casefold() == other.casefold()
