"""Reading the window that a proposer asks for."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal

from approvals.clock import from_datetime, iso
from approvals.errors import Refusal

BOUNDS = ("not_before", "not_after")
# Later times cannot be shown in every time zone.
_LATEST = from_datetime(datetime(9999, 1, 1, tzinfo=UTC))
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(?P<offset>Z|[+-]\d\d:[0-5]\d)?", re.ASCII)
_FORMS = "Give epoch milliseconds, or RFC 3339 with an offset, such as 2027-03-01T09:00:00+01:00."


def parse(given: object, *, now: int, widest: int) -> dict[str, int]:
    if not isinstance(given, Mapping) or given.keys() != set(BOUNDS):
        raise Refusal("invalid-window", "The window needs exactly not_before and not_after.", path="window")
    not_before, not_after = (moment(given[bound], bound, now) for bound in BOUNDS)
    if not_after <= not_before:
        raise _invalid("not_after", "must be later than not_before.")
    if not_after < now:
        raise _invalid("not_after", f"has passed: the window closed at {iso(not_after)}, and it is now {iso(now)}.")
    if not_after - not_before > widest:
        message = f"The window is {not_after - not_before} ms wide, and this type allows {widest} ms."
        raise Refusal("window-too-wide", message, path="window", max_window=widest)
    return {"not_before": not_before, "not_after": not_after}


def moment(value: object, bound: str, now: int) -> int:
    if isinstance(value, str):
        value = _from_text(value.strip().upper(), bound)
    if isinstance(value, datetime):
        if value.utcoffset() is None:
            raise _invalid(bound, "has no offset, so it could mean several moments. Add Z, or one such as +01:00.")
        value = from_datetime(value)
    elif isinstance(value, bool) or not isinstance(value, int | Decimal):
        raise _invalid(bound, f"is not a time. {_FORMS}")
    elif now // 2000 < value < now // 100:
        raise _invalid(bound, "looks like seconds. Give milliseconds since 1970.")
    if not 0 <= value <= _LATEST:
        raise _invalid(bound, "is not between the years 1970 and 9998. If it is in microseconds, give milliseconds.")
    if value != int(value):
        raise _invalid(bound, "must be a whole number of milliseconds.")
    return int(value)


def _from_text(text: str, bound: str) -> datetime:
    if text.isdigit():
        raise _invalid(bound, "is a number in quotes. Give milliseconds as a JSON number.")
    if not _TIME.fullmatch(text):
        raise _invalid(bound, f"is not a time. {_FORMS}")
    try:
        return datetime.fromisoformat(text)
    except ValueError as error:
        raise _invalid(bound, f"is not a real time: {error}.") from None


def _invalid(bound: str, problem: str) -> Refusal:
    return Refusal("invalid-window", f"{bound} {problem}", path=f"window.{bound}")
