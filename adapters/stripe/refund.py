"""A refund request, from a draft to Stripe's form encoding and back."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from adapters.base import Action, Envelope, InvalidDraft
from adapters.currencies import decimals, money

KEY_FIELD = "exactsend_key"
"""The metadata field that holds the execution key."""

SCHEMA = {
    "type": "object",
    "properties": {
        "amount": {
            "type": "integer",
            "minimum": 1,
            "maximum": 999_999_999_999,
            "description": "A whole number in the same unit as the charge's amount at Stripe: "
            "1250 is USD 12.50, and JPY 1,250.",
        },
        "currency": {"type": "string", "description": "The charge's three-letter currency code, such as EUR."},
        "reason": {
            "type": "string",
            "enum": ["duplicate", "fraudulent", "requested_by_customer"],
            "description": "fraudulent also puts the customer's card and email address on the account's block lists.",
        },
    },
    "required": ["amount", "currency"],
    "additionalProperties": False,
}

# Stripe's number of decimals, where it is not ISO 4217's.
_STRIPE_DECIMALS = {"ISK": 2, "MGA": 0}
# Stripe's documentation gives UGX both no decimals and two, and a wrong guess is out by a factor of 100.
_UNCLEAR = {"UGX"}


@dataclass(frozen=True)
class Refund:
    target: str
    """A charge or a PaymentIntent."""
    stripe_amount: int
    currency: str
    reason: str | None = None

    @classmethod
    def of(cls, action: Action) -> "Refund":
        """Raises `InvalidDraft`."""
        target, amount = action.target.strip(), action.draft["amount"]
        currency = action.draft["currency"].strip().upper()
        # A PaymentIntent's client secret starts with its id.
        if not re.fullmatch(r"(ch|py|pi)_\w{1,250}", target, re.ASCII) or "_secret_" in target:
            raise InvalidDraft("The target must be the id of a charge (ch_…) or a PaymentIntent (pi_…).", path="target")
        if not re.fullmatch(r"[A-Z]{3}", currency):
            raise InvalidDraft("The currency must be a three-letter code, such as EUR.", path="draft.currency")
        if currency in _UNCLEAR:
            raise InvalidDraft(f"{currency} is refused, because its unit at Stripe is unclear.", path="draft.currency")
        if type(amount) is not int or amount < 1:
            raise InvalidDraft("The amount must be a whole number above 0: 750 for 7.50.", path="draft.amount")
        if currency == "ISK" and amount % 100:
            raise InvalidDraft("Stripe counts ISK in hundredths, so the amount must end in 00.", path="draft.amount")
        return cls(target, amount, currency, action.draft.get("reason"))

    @property
    def amount(self) -> int:
        """In ISO 4217 minor units."""
        return _iso_units(self.stripe_amount, self.currency)

    @property
    def target_field(self) -> str:
        return "payment_intent" if self.target.startswith("pi_") else "charge"

    def encode(self, key: str) -> bytes:
        # Stripe takes the currency from the charge, so that is checked beforehand and not sent.
        fields = {self.target_field: self.target, "amount": self.stripe_amount, "reason": self.reason}
        fields[f"metadata[{KEY_FIELD}]"] = key
        return urlencode({name: value for name, value in fields.items() if value}, safe="[]").encode()


def read_refund(payload: bytes, envelope: Envelope) -> Refund:
    """What a stored request asks Stripe to do."""
    fields = dict(parse_qsl(payload.decode()))
    target = fields.get("charge") or fields["payment_intent"]
    return Refund(target, int(fields["amount"]), envelope["currency"], fields.get("reason"))


def stripe_money(amount: int, currency: str) -> str:
    """An amount in Stripe's unit, for people to read."""
    return money(_iso_units(amount, currency.upper()), currency)


def _iso_units(amount: int, currency: str) -> int:
    places = decimals(currency)
    return int(amount * 10**places // 10 ** _STRIPE_DECIMALS.get(currency, places))
