"""Python's values as the API's JSON, and back, with the value of every number kept."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from functools import cache
from typing import Any, TypeVar
from uuid import UUID

import msgspec

T = TypeVar("T")

MILLISECOND = timedelta(milliseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Time(datetime):
    """An aware datetime in UTC. It has its own class so that the decoder reads it from epoch milliseconds."""


class Span(timedelta):
    """A timedelta, read from milliseconds."""


def epoch_ms(moment: datetime, name: str) -> int:
    if not isinstance(moment, datetime):
        raise TypeError(f"{name} must be an aware datetime, not {type(moment).__name__}.")
    if moment.utcoffset() is None:
        raise ValueError(f"{name} has no time zone, so it could mean several moments. Give it one, such as tzinfo=UTC.")
    return (moment - _EPOCH) // MILLISECOND


def key_text(key: object) -> str:
    text = "" if key is None else str(key).strip()
    if not text or not text.isprintable():
        raise ValueError("A key is one line of text that names the action, such as 'order-88-refund'.")
    return text


def key_header(key: str) -> bytes:
    """Always in quotes, so that a key's own quotes stay a part of it."""
    return b'"%s"' % key.encode().replace(b"\\", b"\\\\").replace(b'"', b'\\"')


def dumps(value: object, *, sort_keys: bool = False) -> bytes:
    return (_sorted if sort_keys else _as_given).encode(_plain(value, ""))


def loads(text: bytes, shape: type[T]) -> T:
    """Raises `msgspec.DecodeError`."""
    value: T = _decoder(shape).decode(text)  # type: ignore[arg-type]
    return value


def _plain(value: object, path: str) -> object:
    """Left to itself, the encoder would change a draft in silence: NaN to null, and bytes to base64."""
    match value:
        case str():
            return str.__str__(value)  # The encoder takes no subclass, such as a rendered Django template.
        case float() | Decimal() if not Decimal(str(value)).is_finite():
            raise ValueError(f"{path[1:]} is {value}, which JSON cannot carry.")
        case float():
            return float(value)
        case None | int() | Decimal() | UUID() | date() | Enum() | msgspec.Raw():
            return value
        case Mapping():
            return {name: _plain(item, f"{path}.{name}") for name, item in value.items()}
        case list() | tuple():
            return [_plain(item, f"{path}.{index}") for index, item in enumerate(value)]
    raise TypeError(f"{path[1:]} is of type {type(value).__name__}, which JSON cannot carry.")


def _from_ms(shape: type, ms: int) -> Time | Span:
    return Span(milliseconds=ms) if shape is Span else Time(1970, 1, 1, tzinfo=UTC) + ms * MILLISECOND


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, dec_hook=_from_ms, float_hook=Decimal)


_as_given = msgspec.json.Encoder(decimal_format="number")
_sorted = msgspec.json.Encoder(decimal_format="number", order="sorted")
