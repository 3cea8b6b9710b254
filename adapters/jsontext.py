"""JSON that keeps the value of every number, whatever its size or precision."""

import json
from decimal import Decimal
from typing import Any, NoReturn

import msgspec

ENCODING = "utf-8-sig"
# Python refuses to convert longer integers, because the conversion takes quadratic time.
_LONGEST_INT = 4000

_as_given = msgspec.json.Encoder(decimal_format="number")
_sorted = msgspec.json.Encoder(decimal_format="number", order="sorted")


def dumps(value: object, *, sort_keys: bool = False) -> bytes:
    """Write compact UTF-8 JSON."""
    return (_sorted if sort_keys else _as_given).encode(value)


def loads(data: bytes) -> Any:
    """Read UTF-8 JSON, with fractions as `Decimal`. Raises `ValueError`, also for a repeated key."""
    return parse(data.decode(ENCODING))


def parse(text: str) -> Any:
    """`loads`, for a caller who has decoded the bytes so as to be rid of them first."""
    try:
        return _decoder.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except ArithmeticError:
        raise ValueError("a number's exponent is out of range") from None


def _integer(digits: str) -> int | Decimal:
    # An int would drop the sign of -0, and so would not be written as it was read.
    return int(digits) if len(digits) <= _LONGEST_INT and digits != "-0" else Decimal(digits)


def _constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        repeated = next(name for name, _ in pairs if members.pop(name, members) is members)
        raise ValueError(f"the key {repeated[:80]!a} appears twice in one object")
    return members


_decoder = json.JSONDecoder(
    parse_float=Decimal, parse_int=_integer, parse_constant=_constant, object_pairs_hook=_object
)
