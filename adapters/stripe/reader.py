"""Reading Stripe's own state. Nothing here has an effect."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import msgspec

from adapters import http
from adapters.base import CannotTell, Deadline, NotSent
from adapters.stripe.refund import KEY_FIELD
from adapters.wire import excerpt

Shape = TypeVar("Shape")


class Missing(CannotTell):
    """Stripe says that there is no such object."""


class Charge(msgspec.Struct):
    id: str
    currency: str
    captured: bool
    amount_captured: int
    amount_refunded: int
    payment_intent: str | None = None


class RefundState(msgspec.Struct):
    id: str
    amount: int
    currency: str
    status: str | None = None
    charge: str | None = None
    payment_intent: str | None = None
    metadata: dict[str, str] | None = None
    pending_reason: str | None = None
    failure_reason: str | None = None

    @property
    def key(self) -> str | None:
        return (self.metadata or {}).get(KEY_FIELD)

    @property
    def undone(self) -> bool:
        return self.status in ("failed", "canceled")


class _Intent(msgspec.Struct):
    latest_charge: str | None


class _Page(msgspec.Struct):
    data: list[RefundState]
    has_more: bool


@dataclass(frozen=True)
class Reader:
    """Look-ups under one deadline. Anything but the expected answer raises `CannotTell`."""

    base_url: str
    headers: Mapping[str, str] = field(repr=False)
    deadline: Deadline

    def charge(self, target: str) -> Charge | None:
        """The charge, or a PaymentIntent's latest, which is `None` until somebody has tried to pay."""
        charge_id = target
        if target.startswith("pi_"):
            charge_id = self._get(f"payment_intents/{target}", _Intent).latest_charge or ""
        return self._get(f"charges/{quote(charge_id, safe='')}", Charge) if charge_id else None

    def refund(self, refund_id: str) -> RefundState:
        return self._get(f"refunds/{quote(refund_id, safe='')}", RefundState)

    def refunds(self, target_field: str, target: str) -> Iterator[RefundState]:
        """Every refund of a charge or PaymentIntent, page by page: Stripe cannot filter by metadata."""
        query = {target_field: target, "limit": "100"}
        while True:
            page = self._get(f"refunds?{urlencode(query)}", _Page)
            yield from page.data
            if not page.has_more:
                return
            if not page.data or page.data[-1].id == query.get("starting_after"):
                raise CannotTell("Stripe's list of refunds does not advance.")
            query["starting_after"] = page.data[-1].id

    def _get(self, path: str, shape: type[Shape]) -> Shape:
        url = f"{self.base_url}/v1/{path}"
        try:
            reply = http.request("GET", url, headers=self.headers, deadline=self.deadline, keep=http.LONGEST_REPLY)
        except (NotSent, CannotTell) as error:
            raise CannotTell(f"Stripe could not be read. {error}") from error
        if not reply.ok:
            error_object = error_in(reply)
            words = excerpt(str(error_object.get("message", "")), [self.headers["Authorization"]])
            if error_object.get("code") == "resource_missing":
                raise Missing(words)
            raise CannotTell(f"Stripe could not be read. HTTP {reply.status} {words}".strip())
        try:
            return msgspec.json.decode(reply.body, type=shape)
        except ValueError as error:
            raise CannotTell(f"Stripe's reply is not as expected: {error}.") from error


def error_in(reply: http.Reply) -> Mapping[str, Any]:
    error = reply.json().get("error")
    return error if isinstance(error, dict) else {}
