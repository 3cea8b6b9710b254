"""Python's values as the API's JSON, and back, with the value of every number kept."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar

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
    text = (_sorted if sort_keys else _as_given).encode(value)
    if b"null" in text:  # The encoder writes NaN and the infinities as null, which would change the draft in silence.
        _refuse_non_finite(value, "")
    return text


def loads(text: bytes, shape: type[T]) -> T:
    """Raises `msgspec.DecodeError`."""
    value: T = _decoder(shape).decode(text)  # type: ignore[arg-type]
    return value


def _refuse_non_finite(value: object, path: str) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{path[1:]} is {value}, which JSON cannot carry.")
    if isinstance(value, Mapping | list | tuple):
        for name, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            _refuse_non_finite(item, f"{path}.{name}")


def _as_dict(value: object) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"JSON cannot carry a {type(value).__name__}.")


def _from_ms(shape: type, ms: int) -> Time | Span:
    return Span(milliseconds=ms) if shape is Span else Time(1970, 1, 1, tzinfo=UTC) + ms * MILLISECOND


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, dec_hook=_from_ms, float_hook=Decimal)


_as_given = msgspec.json.Encoder(enc_hook=_as_dict, decimal_format="number")
_sorted = msgspec.json.Encoder(enc_hook=_as_dict, decimal_format="number", order="sorted")
