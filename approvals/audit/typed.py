"""Periods, amounts and type names, as an auditor types them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from decimal import Decimal

from adapters.currencies import decimals
from approvals import clock
from approvals.errors import Refusal
from approvals.models import ActionType

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_NAMED = re.compile(r"(last|this)[ _-]?(month|quarter|year)")
_QUARTER = re.compile(r"(?P<year>\d{4})[ -]?q(?P<number>[1-4])|q(?P<number_first>[1-4])[ /-]?(?P<year_last>\d{4})")
_MONTH = re.compile(r"(\d{4})(?:-(0?[1-9]|1[0-2]))?")
_MONEY = re.compile(r"([A-Z]{3})?([\d.,]{1,24})([A-Z]{3})?")
_GROUPED = re.compile(r"(\d+|\d{1,3}(,\d{3})+)(\.\d+)?")
_SIGNS = str.maketrans({"€": "EUR", "£": "GBP", "_": None, "'": None})
_FIRST_DAY, _LAST_DAY = date(1970, 1, 2), date(9000, 1, 1)


@dataclass(frozen=True)
class Period:
    """Whole days in a time zone, both ends included. An end that is `None` is open."""

    first: date | None
    last: date | None
    zone: tzinfo

    def __post_init__(self) -> None:
        if not all(_FIRST_DAY <= end <= _LAST_DAY for end in (self.first, self.last) if end):
            raise Refusal("invalid-field", f"A date must lie between {_FIRST_DAY} and {_LAST_DAY}.")
        if self.first and self.last and self.first > self.last:
            raise Refusal("invalid-field", f"The period ends on {self.last}, before it begins on {self.first}.")

    @property
    def span(self) -> range:
        """Its milliseconds."""
        days = self.first or _FIRST_DAY, (self.last or _LAST_DAY) + timedelta(days=1)
        return range(*(clock.from_datetime(datetime.combine(each, time(), self.zone)) for each in days))

    def __str__(self) -> str:
        return f"from {self.first or 'the beginning'} to {self.last or 'today'} ({self.zone})"


def day(text: str) -> date | None:
    try:
        return date.fromisoformat(text.strip().replace("/", "-")) if text.strip() else None
    except ValueError:
        raise Refusal("invalid-field", f"{text[:40]!a} is not a date. Write year, month and day: 2027-01-31.") from None


def period(text: str, zone: tzinfo) -> Period:
    """A calendar month, quarter or year."""
    text = text.strip().lower()
    if match := _NAMED.fullmatch(text):
        today, months = clock.to_datetime(clock.now()).astimezone(zone), _MONTHS[match[2]]
        first = ((today.year * 12 + today.month - 1) // months - (match[1] == "last")) * months
    elif match := _QUARTER.fullmatch(text):
        year, number = int(match["year"] or match["year_last"]), int(match["number"] or match["number_first"])
        first, months = year * 12 + (number - 1) * 3, 3
    elif match := _MONTH.fullmatch(text):
        first, months = int(match[1]) * 12 + int(match[2] or 1) - 1, 1 if match[2] else 12
    if match:
        with suppress(ValueError):
            start, end = (date(month // 12, month % 12 + 1, 1) for month in (first, first + months))
            return Period(start, end - timedelta(days=1), zone)
    examples = "last-quarter, this-month, last-year, 2026-Q4, 2026-10 or 2026"
    raise Refusal("invalid-field", f"{text[:40]!a} is not a period. Write one like {examples}.")


def amount(text: str) -> tuple[int, str]:
    """Minor units and currency from, say, `10,000 EUR`."""
    match = _MONEY.fullmatch("".join(text.upper().translate(_SIGNS).split()))
    if not match or bool(match[1]) == bool(match[3]):
        raise Refusal("invalid-field", f"{text[:40]!a} is not an amount. Write a number and a currency: '10000 EUR'.")
    number, currency = match[2], match[1] or match[3]
    places = decimals(currency)
    # With three decimals, as in KWD, 10,000 could be ten as easily as ten thousand.
    unclear = places == 3 and "," in number and "." not in number
    if unclear or not _GROUPED.fullmatch(number) or len(number.partition(".")[2]) > places:
        message = f"{number} is ambiguous. Write it with no thousands separator, and a point before any decimals."
        raise Refusal("invalid-field", message)
    return int(Decimal(number.replace(",", "")).scaleb(places)), currency


def type_names(given: list[str]) -> list[str]:
    """A misspelt type is refused, since a question about nothing would always be answered with yes."""
    known = {name.lower(): name for name in ActionType.objects.values_list("name", flat=True)}
    wanted = [name.strip() for each in given for name in each.split(",") if name.strip()]
    for name in wanted:
        if name.lower() not in known:
            message = f"There is no action type {name[:100]!a}. There are: {', '.join(known.values()) or 'none'}."
            raise Refusal("unknown-action-type", message)
    return [known[name.lower()] for name in wanted]
