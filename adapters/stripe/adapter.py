"""The `StripeRefund` adapter."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Unpack

from adapters import http
from adapters.arguments import Options, Secret, check_secret, header_fields, known, parse_url, reveal
from adapters.base import (
    Absent,
    Accepted,
    Action,
    ActionDenied,
    Adapter,
    CannotTell,
    Deadline,
    Envelope,
    InvalidAdapter,
    Rendered,
    Send,
    Verdict,
)
from adapters.stripe.reader import Charge, Missing, Reader, RefundState, error_in
from adapters.stripe.refund import KEY_FIELD, SCHEMA, Refund, read_refund, stripe_money
from adapters.wire import excerpt, is_loopback

API_VERSION = "2026-12-16.endive"
_ACCOUNT = "Stripe-Account"
# The first request under this key is still running, or a bank's answer was lost.
_OPEN_STATUSES = (409, 424)


class StripeRefund(Adapter):
    """Refund part or all of a charge. `account` selects a connected account."""

    schema = SCHEMA
    target_help = "The id of the Stripe charge (ch_…) or PaymentIntent (pi_…) to refund."
    # Stripe may drop a key once it is 24 hours old, and the same key then makes a second refund.
    dedupes_for = timedelta(hours=23)
    # A bank can send a refund back for about 30 days.
    watch_for = timedelta(days=35)

    def __init__(
        self,
        api_key: Secret,
        base_url: str = "https://api.stripe.com",
        *,
        account: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**known(options))
        check_secret("api_key", api_key)
        self._api_key, self._verifies_more = api_key, options.get("verify") is not None
        if isinstance(api_key, str):
            self.credentials()
        url = parse_url("base_url", base_url, ("https", "http"))
        if url.scheme == "http" and not is_loopback(url.host):
            raise InvalidAdapter("base_url", "must use https:// except to loopback, since the API key travels there")
        if url.user or url.password or url.query or not re.fullmatch(r"[\w./~-]*", url.path, re.ASCII):
            raise InvalidAdapter("base_url", "takes a host and a plain path, but no user, password or query")
        self.base_url = url.origin + url.path.rstrip("/").removesuffix("/v1")
        self._headers = {"Stripe-Version": API_VERSION}
        if account is not None:
            self._headers |= header_fields("account", {_ACCOUNT: account})

    def __repr__(self) -> str:
        return f"<StripeRefund through {self.base_url}>"

    def validate(self, action: Action) -> None:
        refund = Refund.of(action)
        stripe = self._reader(self.credentials(), Deadline.after(self.timeout))
        charge = _refundable_charge(stripe, refund)
        # Ours are read before Stripe's, so that one which lands in between is in at least one of the two lists.
        ahead = action.unfinished([target for target in (charge.id, charge.payment_intent) if target])
        known = list(stripe.refunds("charge", charge.id))
        keys = {state.key for state in known}
        if action.key in keys:
            raise ActionDenied("Stripe already has this refund.")
        refunded = max(charge.amount_refunded, sum(state.amount for state in known if not state.undone))
        reserved = sum(other.draft["amount"] for other in ahead if other.key not in keys)
        _check_what_is_left(refund, captured=charge.amount_captured, refunded=refunded, reserved=reserved)
        super().validate(action)

    def render(self, action: Action) -> Rendered:
        refund = Refund.of(action)
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Idempotency-Key": action.key, **self._headers}
        envelope = {
            "kind": "stripe-refund",
            "method": "POST",
            "url": f"{self.base_url}/v1/refunds",
            "headers": headers,
            "currency": refund.currency,
        }
        return Rendered(refund.encode(action.key), envelope)

    def points_at(self, action: Action, envelope: Envelope) -> bool:
        # Not the API version: a release that moves to a newer one must go on sending and watching earlier refunds.
        account = envelope.get("headers", {}).get(_ACCOUNT)
        return envelope.get("url") == f"{self.base_url}/v1/refunds" and account == self._headers.get(_ACCOUNT)

    @property
    def fetches_credentials(self) -> bool:
        return callable(self._api_key)

    def credentials(self) -> Mapping[str, str]:
        return header_fields("api_key", {"Authorization": f"Bearer {reveal('api_key', self._api_key).strip()}"})

    def secrets(self) -> Sequence[str]:
        return [self._api_key.strip()] if isinstance(self._api_key, str) else []

    def send(self, send: Send) -> Accepted:
        reply = http.request(
            send.envelope["method"],
            send.envelope["url"],
            headers={**send.envelope["headers"], **send.credentials},
            body=send.payload,
            deadline=send.deadline,
            last_check=send.last_check,
        )
        error = error_in(reply)
        said = excerpt(str(error.get("message") or ""), send.credentials.values())
        if reply.status in _OPEN_STATUSES or error.get("type") == "idempotency_error":
            raise CannotTell(f"HTTP {reply.status}: {said}")
        reply.raise_unless_accepted(send.credentials.values(), said=said)
        refund_id = reply.json().get("id")
        if not isinstance(refund_id, str) or not re.fullmatch(r"\w{1,255}", refund_id, re.ASCII):
            raise CannotTell(f"HTTP {reply.status}, but the reply names no refund.")
        return Accepted(refund_id)

    def recover(self, send: Send) -> Accepted | Absent:
        if isinstance(theirs := super().recover(send), Accepted):
            return theirs
        state = self._find(send)
        return Accepted(state.id) if state else Absent()

    def verify(self, send: Send, *, replayed: bool) -> Verdict | None:
        stripe = self._reader(send.credentials, send.deadline)
        try:
            state = stripe.refund(send.provider_ref) if send.provider_ref else self._find(send)
        except Missing:
            state = None
        verdict = _compare(state, read_refund(send.payload, send.envelope), send.key)
        # A type's own verifier can add a doubt or a no, but never overrule Stripe.
        return super().verify(send, replayed=replayed) if verdict.verified and self._verifies_more else verdict

    def amount(self, action: Action) -> tuple[int, str]:
        refund = Refund.of(action)
        return refund.amount, refund.currency

    def where_to_look(self, key: str, envelope: Envelope) -> str:
        return (
            f"Open the payment in the Stripe Dashboard, and look for a refund whose metadata has {KEY_FIELD} = {key}."
        )

    def _find(self, send: Send) -> RefundState | None:
        refund = read_refund(send.payload, send.envelope)
        states = self._reader(send.credentials, send.deadline).refunds(refund.target_field, refund.target)
        return next((state for state in states if state.key == send.key), None)

    def _reader(self, credentials: Mapping[str, str], deadline: Deadline) -> Reader:
        return Reader(self.base_url, {**self._headers, **credentials}, deadline)


def _refundable_charge(stripe: Reader, refund: Refund) -> Charge:
    try:
        charge = stripe.charge(refund.target)
    except Missing:
        raise ActionDenied(f"Stripe has no payment {refund.target}.") from None
    if not charge or not charge.captured:
        raise ActionDenied(f"Nothing has been captured for {refund.target}, so nothing can be refunded.")
    if charge.currency.upper() != refund.currency:
        raise ActionDenied(f"{refund.target} was paid in {charge.currency.upper()}, not in {refund.currency}.")
    return charge


def _check_what_is_left(refund: Refund, *, captured: int, refunded: int, reserved: int) -> None:
    left = max(0, captured - refunded - reserved)
    if refund.stripe_amount <= left:
        return

    def shown(amount: int) -> str:
        return stripe_money(amount, refund.currency)

    under_way = f", and other refunds of {shown(reserved)} are under way" if reserved else ""
    raise ActionDenied(
        f"{shown(refund.stripe_amount)} is more than the {shown(left)} left to refund: "
        f"{shown(captured)} was captured, {shown(refunded)} is already refunded{under_way}."
    )


def _compare(state: RefundState | None, approved: Refund, key: str) -> Verdict:
    if state is None:
        return Verdict(False, "Stripe has no such refund.")
    if approved.target not in (state.charge, state.payment_intent) or state.key != key:
        return Verdict(False, f"Refund {state.id} at Stripe belongs to another payment or another action.")
    found, wanted = stripe_money(state.amount, state.currency), stripe_money(approved.stripe_amount, approved.currency)
    if (state.amount, state.currency.upper()) != (approved.stripe_amount, approved.currency):
        return Verdict(False, f"Refund {state.id} at Stripe is for {found}, but {wanted} was approved.")
    if state.status == "succeeded":
        return Verdict(True, f"Stripe shows refund {state.id} of {found} as succeeded.")
    why = state.failure_reason if state.undone else state.pending_reason
    status = excerpt(f"{state.status} ({why})" if why else str(state.status)).replace("_", " ")
    if state.undone:
        return Verdict(False, f"Stripe shows refund {state.id} as {status}, so the customer did not get the money.")
    raise CannotTell(f"Stripe still shows refund {state.id} as {status}.")
