"""As much of Stripe's API as refunds need, on loopback, with the faults of `FakeHttp` and Stripe's own."""

import re
from collections.abc import Callable
from copy import deepcopy
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from exactsend.testing.http import Answer, FakeHttp, Fault, Request

_PARAMETERS = re.compile(r"charge|payment_intent|amount|reason|metadata\[\w+\]")


class _Error(Exception):
    def __init__(self, status: int, message: str, **details: str) -> None:
        self.answer = Answer(status, {"error": {"type": "invalid_request_error", "message": message, **details}})


class FakeStripe(FakeHttp):
    """Use as `with FakeStripe() as stripe:`, with `StripeRefund(stripe.api_key, base_url=stripe.url)`.

    A scripted 5xx stays stored under its key, as at Stripe, and `finish_late` can still turn it into a refund.
    """

    api_key = "sk_test_fake"

    def __init__(self, *, port: int = 0, delay: float = 0, on_arrival: Callable[[Request], object] | None = None):
        super().__init__(dedupes=True, port=port, delay=delay, on_arrival=on_arrival)
        self.refunds: list[dict[str, Any]] = []
        """Every refund, oldest first, as Stripe shows it. Change one to change what is read back."""
        self.new_status = "succeeded"
        """The status that new refunds start with."""
        self.page_size = 100
        self._charges: dict[str, dict[str, Any]] = {}
        self._intents: dict[str, str | None] = {}
        self._bodies: dict[str, bytes] = {}
        self._stalled: list[Request] = []

    def add_charge(
        self,
        amount: int,
        currency: str = "eur",
        *,
        captured: int | None = None,
        charge_id: str | None = None,
        payment_intent: str | None = None,
    ) -> str:
        """Add a payment, of which `captured` has been taken (all, unless given), and return the charge's id."""
        with self._lock:
            charge_id = charge_id or f"ch_{len(self._charges) + 1}"
            self._charges[charge_id] = {
                "id": charge_id,
                "object": "charge",
                "amount": amount,
                "amount_captured": amount if captured is None else captured,
                "captured": captured != 0,
                "currency": currency.lower(),
                "payment_intent": payment_intent,
            }
            if payment_intent:
                self._intents[payment_intent] = charge_id
            return charge_id

    def add_unpaid_intent(self, payment_intent: str) -> None:
        self._intents[payment_intent] = None

    def add_refund(self, charge_id: str, amount: int) -> dict[str, Any]:
        """Refund as somebody would in the Dashboard."""
        with self._lock:
            return self._create({"charge": charge_id, "amount": str(amount)})

    def finish_late(self) -> None:
        """Make the refunds whose requests were answered with a 5xx."""
        with self._lock:
            while self._stalled:
                self._refund(self._stalled.pop(0))

    def _fault_for(self, request: Request) -> Fault | None:
        fault = super()._fault_for(request)
        if request.method == "POST" and isinstance(fault, int) and fault >= 400:
            answer = _Error(fault, f"The fake was told to answer {fault}.", type="api_error").answer
            if fault >= 500 and request.key and request.key not in self._answers:
                self._answers[request.key], self._bodies[request.key] = answer, request.body
                self._stalled.append(request)
            return answer
        return fault

    def _act(self, request: Request) -> Answer:
        try:
            if request.headers["Authorization"] != f"Bearer {self.api_key}":
                raise _Error(401, "Invalid API Key provided.")
            if (request.method, request.path) == ("POST", "/v1/refunds"):
                return self._once(request)
            return Answer(200, deepcopy(self._read(request)))
        except _Error as error:
            return error.answer

    def _once(self, request: Request) -> Answer:
        if request.key in self._answers:
            if self._bodies[request.key] != request.body:
                raise _Error(400, "This key was first used with other parameters.", type="idempotency_error")
            first = self._answers[request.key]
            return Answer(first.status, first.body, {"Idempotent-Replayed": "true"})
        answer = self._refund(request)
        if request.key:
            self._answers[request.key], self._bodies[request.key] = answer, request.body
        return answer

    def _refund(self, request: Request) -> Answer:
        try:
            refund = self._create(dict(parse_qsl(request.body.decode())))
        except _Error as error:
            return error.answer
        self.effects.append(request)
        return Answer(200, deepcopy(refund))

    def _create(self, form: dict[str, str]) -> dict[str, Any]:
        if unknown := [name for name in form if not _PARAMETERS.fullmatch(name)]:
            raise _Error(400, f"Received unknown parameter: {unknown[0]}", code="parameter_unknown")
        charge = self._charge(form.get("charge") or self._intents.get(form.get("payment_intent", "")) or "")
        left = charge["amount_captured"] - charge["amount_refunded"]
        if not left:
            raise _Error(400, f"Charge {charge['id']} has already been refunded.", code="charge_already_refunded")
        amount = int(form.get("amount", left))
        if not 0 < amount <= left:
            raise _Error(400, f"Refund amount ({amount}) is greater than unrefunded amount ({left}).", param="amount")
        refund = {
            "id": f"re_{len(self.refunds) + 1}",
            "object": "refund",
            "amount": amount,
            "charge": charge["id"],
            "currency": charge["currency"],
            "metadata": {name[9:-1]: value for name, value in form.items() if name.startswith("metadata[")},
            "payment_intent": charge["payment_intent"],
            "reason": form.get("reason"),
            "status": self.new_status,
        }
        self.refunds.append(refund)
        return refund

    def _read(self, request: Request) -> dict[str, Any]:
        url = urlsplit(request.path)
        match request.method, *url.path.split("/")[1:]:
            case "GET", "v1", "charges", charge_id:
                return self._charge(charge_id)
            case "GET", "v1", "payment_intents", intent if intent in self._intents:
                return {"id": intent, "object": "payment_intent", "latest_charge": self._intents[intent]}
            case "GET", "v1", "refunds":
                return self._page(dict(parse_qsl(url.query)))
            case "GET", "v1", "refunds", refund_id if found := [r for r in self.refunds if r["id"] == refund_id]:
                return found[0]
        raise _Error(404, f"No such object: {url.path}", code="resource_missing")

    def _charge(self, charge_id: str) -> dict[str, Any]:
        if charge_id not in self._charges:
            raise _Error(404, f"No such charge: {charge_id}", code="resource_missing")
        standing = [r for r in self.refunds if r["charge"] == charge_id and r["status"] not in ("failed", "canceled")]
        return {**self._charges[charge_id], "amount_refunded": sum(refund["amount"] for refund in standing)}

    def _page(self, query: dict[str, str]) -> dict[str, Any]:
        filters = {name: query[name] for name in ("charge", "payment_intent") if name in query}
        refunds = [refund for refund in reversed(self.refunds) if filters.items() <= refund.items()]
        if after := query.get("starting_after"):
            refunds = refunds[[refund["id"] for refund in refunds].index(after) + 1 :]
        size = min(int(query.get("limit", 10)), self.page_size)
        return {"object": "list", "data": refunds[:size], "has_more": len(refunds) > size}
