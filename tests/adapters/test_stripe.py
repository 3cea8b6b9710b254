from dataclasses import replace
from decimal import Decimal

import pytest

from adapters.base import (
    Absent,
    Accepted,
    ActionDenied,
    CannotTell,
    InvalidAdapter,
    InvalidDraft,
    NotSent,
    Refused,
    Verdict,
)
from adapters.currencies import money
from adapters.stripe import StripeRefund, read_refund
from exactsend.testing.contract import KEY, make_action, make_send
from exactsend.testing.http import Answer


@pytest.fixture
def stripe(fake_stripe):
    fake_stripe.add_charge(5000, "eur", charge_id="ch_1", payment_intent="pi_1")
    return fake_stripe


@pytest.fixture
def adapter(stripe):
    return adapter_for(stripe)


@pytest.fixture
def send(adapter):
    return make_send(adapter, refund())


def adapter_for(stripe, **options):
    return StripeRefund(**{"api_key": stripe.api_key, "base_url": stripe.url, **options})


def refund(amount=1250, currency="EUR", *, target="ch_1", key=KEY, **draft):
    return make_action(target, {"amount": amount, "currency": currency, **draft}, key=key)


def sent(adapter, send):
    return replace(send, provider_ref=adapter.send(send).provider_ref)


class TestRequest:
    def test_the_approved_bytes_are_the_real_request(self, stripe):
        adapter = adapter_for(stripe, account="acct_7", base_url=stripe.url + "/v1/")
        send = make_send(adapter, refund(currency=" eur", target="ch_1\n", reason="duplicate"))
        assert adapter.send(send) == Accepted("re_1")
        [request] = stripe.requests
        assert request.body.decode() == f"charge=ch_1&amount=1250&reason=duplicate&metadata[exactsend_key]={KEY}"
        assert send.envelope["headers"].items() <= dict(request.headers).items()
        assert (send.envelope["headers"]["Stripe-Account"], request.key) == ("acct_7", KEY)
        assert (send.envelope["url"], send.envelope["currency"]) == (stripe.url + "/v1/refunds", "EUR")

    @pytest.mark.parametrize(
        ("currency", "iso_units", "shown"),
        [
            ("JPY", 700, "JPY 700"),
            ("usd", 700, "USD 7.00"),
            ("KWD", 700, "KWD 0.700"),
            ("HUF", 700, "HUF 7.00"),
            ("IDR", 700, "IDR 7.00"),
            ("ISK", 7, "ISK 7"),
            ("MGA", 70_000, "MGA 700.00"),
        ],
    )
    def test_stripes_unit_is_sent_and_the_true_amount_is_shown(self, adapter, currency, iso_units, shown):
        action = refund(700, currency)
        rendered = adapter.render(action)
        stored = read_refund(rendered.payload, rendered.envelope)
        assert b"&amount=700&" in rendered.payload
        assert adapter.amount(action) == (stored.amount, stored.currency) == (iso_units, currency.upper())
        assert money(stored.amount, stored.currency) == shown

    @pytest.mark.parametrize(
        ("action", "path"),
        [
            (refund(Decimal("7.5")), "draft.amount"),
            (refund(Decimal("7.00")), "draft.amount"),
            (refund(True), "draft.amount"),
            (refund(0), "draft.amount"),
            (refund(750, "ISK"), "draft.amount"),
            (refund(700, "UGX"), "draft.currency"),
            (refund(700, "euro"), "draft.currency"),
            (refund(target="cus_1"), "target"),
            (refund(target="ch_1&amount=9"), "target"),
            (refund(target="ch_1/../../x"), "target"),
            (refund(target="pi_1_secret_abc"), "target"),
        ],
    )
    def test_an_unclear_draft_is_refused(self, adapter, action, path):
        with pytest.raises(InvalidDraft) as raised:
            adapter.render(action)
        assert raised.value.path == path

    @pytest.mark.parametrize(
        ("answer", "outcome"),
        [
            (Answer(400, {"error": {"code": "charge_disputed", "message": "Disputed."}}), Refused),
            (Answer(429, {"error": {"code": "lock_timeout"}}), NotSent),
            (Answer(409, {"error": {"code": "idempotency_key_in_use"}}), CannotTell),
            (Answer(400, {"error": {"type": "idempotency_error"}}), CannotTell),
            (Answer(200, b"<html>A proxy</html>"), CannotTell),
            (Answer(502, {"error": "text"}), CannotTell),
        ],
    )
    def test_stripes_errors_prove_no_more_than_they_say(self, stripe, adapter, send, answer, outcome):
        stripe.script(answer)
        with pytest.raises(outcome, match=f"HTTP {answer.status}"):
            adapter.send(send)

    def test_a_wrong_api_key_is_not_sent_and_denies_nothing(self, stripe):
        adapter = adapter_for(stripe, api_key=lambda: "sk_test_wrong")
        with pytest.raises(NotSent, match="Invalid API Key"):
            adapter.send(make_send(adapter, refund()))
        with pytest.raises(CannotTell, match="401 Invalid API Key"):
            adapter.validate(refund())

    @pytest.mark.parametrize(
        ("argument", "value"),
        [
            ("api_key", ""),
            ("api_key", None),
            ("api_key", "hunter2\nX: y"),
            ("base_url", "http://stripe.test"),
            ("base_url", "https://hunter2@stripe.test"),
            ("account", 7),
        ],
    )
    def test_a_bad_argument_is_named_without_its_secret(self, stripe, argument, value):
        with pytest.raises(InvalidAdapter, match=f"adapter.{argument}:") as raised:
            adapter_for(stripe, **{argument: value})
        assert "hunter2" not in str(raised.value)


class TestValidate:
    @pytest.mark.parametrize("target", ["ch_2", "pi_2"])
    def test_refunds_never_total_more_than_was_captured(self, stripe, adapter, target):
        stripe.add_charge(5000, captured=3000, charge_id="ch_2", payment_intent="pi_2")
        stripe.add_refund("ch_2", 500)["status"] = "failed"
        stripe.add_refund("ch_2", 1000)["status"] = "pending"
        adapter.validate(refund(2000, target=target))
        with pytest.raises(ActionDenied, match=r"EUR 20\.01 is more than the EUR 20\.00 left"):
            adapter.validate(refund(2001, target=target))

    def test_our_unfinished_refunds_count_once(self, adapter):
        landed, waiting, asked = refund(1000, key="landed"), refund(3000, target="pi_1", key="waiting"), []
        adapter.send(make_send(adapter, landed))

        def unfinished(targets):
            asked.append(targets)
            return [landed, waiting]

        adapter.validate(replace(refund(1000), unfinished=unfinished))
        with pytest.raises(ActionDenied, match=r"other refunds of EUR 30\.00 are under way"):
            adapter.validate(replace(refund(1001), unfinished=unfinished))
        assert asked[0] == ["ch_1", "pi_1"]

    def test_a_refund_that_lands_between_two_reads_is_still_counted(self, stripe, adapter):
        def unfinished(targets):
            adapter.send(make_send(adapter, refund(4000, key="other")))
            return []

        with pytest.raises(ActionDenied, match=r"EUR 10\.00 left"):
            adapter.validate(replace(refund(), unfinished=unfinished))

    def test_two_equal_refunds_under_two_keys_can_both_run(self, stripe, adapter):
        for action in (refund(500, key="one"), refund(500, key="two")):
            adapter.validate(action)
            adapter.send(make_send(adapter, action))
        assert [made["amount"] for made in stripe.refunds] == [500, 500]

    def test_a_refund_that_stripe_has_is_not_made_again(self, adapter, send):
        adapter.send(send)
        with pytest.raises(ActionDenied, match="already has this refund"):
            adapter.validate(send.action)

    @pytest.mark.parametrize(
        ("action", "reason"),
        [
            (refund(700, "USD", target="ch_yen"), "paid in JPY, not in USD"),
            (refund(target="ch_none"), "no payment ch_none"),
            (refund(target="pi_none"), "no payment pi_none"),
            (refund(target="ch_held"), "Nothing has been captured"),
            (refund(target="pi_unpaid"), "Nothing has been captured"),
        ],
    )
    def test_a_payment_that_cannot_be_refunded_is_denied(self, stripe, adapter, action, reason):
        stripe.add_charge(5000, "jpy", charge_id="ch_yen")
        stripe.add_charge(5000, captured=0, charge_id="ch_held")
        stripe.add_unpaid_intent("pi_unpaid")
        with pytest.raises(ActionDenied, match=reason):
            adapter.validate(action)

    def test_the_types_own_check_runs_too(self, stripe):
        seen = []
        adapter_for(stripe, validate=seen.append).validate(refund())
        assert seen == [refund()]


@pytest.mark.parametrize("fault", [500, 429, 404, "reset", Answer(200, b"<html>"), Answer(200, {"id": 7})])
def test_an_unreadable_stripe_is_no_denial_no_absence_and_no_verdict(stripe, adapter, send, fault):
    send = sent(adapter, send)
    stripe.script_reads(fault, fault, fault)
    with pytest.raises(CannotTell):
        adapter.validate(refund(key="another"))
    with pytest.raises(CannotTell):
        adapter.recover(send)
    with pytest.raises(CannotTell):
        adapter.verify(send, replayed=False)


class TestRecover:
    @pytest.mark.parametrize("target", ["ch_1", "pi_1"])
    def test_a_lost_refund_is_found_across_pages_with_its_key_forgotten(self, stripe, adapter, target):
        send = make_send(adapter, refund(target=target))
        stripe.script("reset")
        with pytest.raises(CannotTell):
            adapter.send(send)
        stripe.forget_keys()
        for _ in range(250):
            stripe.add_refund("ch_1", 1)
        assert adapter.recover(send) == Accepted("re_1")
        assert len(stripe.effects) == 1

    def test_an_equal_refund_by_somebody_else_is_not_ours(self, stripe, adapter, send):
        stripe.add_refund("ch_1", 1250)
        assert adapter.recover(send) == Absent()

    def test_a_refund_that_appears_after_a_500_is_found_and_not_doubled(self, stripe, adapter, send):
        stripe.script(500)
        for _ in range(2):
            with pytest.raises(CannotTell, match="HTTP 500"):
                adapter.send(send)
            assert adapter.recover(send) == Absent()
        stripe.finish_late()
        assert (adapter.recover(send), len(stripe.refunds)) == (Accepted("re_1"), 1)

    def test_a_list_that_goes_in_circles_ends(self, stripe, adapter, send):
        stripe.script_reads(*[Answer(200, {"data": [stripe.add_refund("ch_1", 1)], "has_more": True})] * 2)
        with pytest.raises(CannotTell, match="does not advance"):
            adapter.recover(send)

    def test_the_types_own_look_up_is_asked_first(self, stripe, send):
        assert adapter_for(stripe, recover=lambda send: Accepted("re_9")).recover(send) == Accepted("re_9")


class TestVerify:
    def test_pending_then_succeeded_then_failed(self, stripe, adapter, send):
        stripe.new_status = "pending"
        send = sent(adapter, send)
        stripe.refunds[0]["pending_reason"] = "insufficient_funds"
        with pytest.raises(CannotTell, match=r"re_1 as pending \(insufficient funds\)"):
            adapter.verify(send, replayed=False)
        stripe.refunds[0]["status"] = "succeeded"
        assert adapter.verify(send, replayed=False).verified
        stripe.refunds[0] |= {"status": "failed", "failure_reason": "expired_or_canceled_card"}
        verdict = adapter.verify(send, replayed=True)
        assert (verdict.verified, "failed (expired or canceled card)" in verdict.reason) == (False, True)
        assert len(stripe.effects) == 1

    @pytest.mark.parametrize(
        ("change", "reason"),
        [
            ({"amount": 12500}, "EUR 125.00, but EUR 12.50 was approved"),
            ({"currency": "usd"}, "USD 12.50, but EUR 12.50"),
            ({"charge": "ch_2"}, "another payment"),
            ({"metadata": {}}, "another action"),
            ({"status": "canceled"}, "canceled"),
            ({"id": "re_gone"}, "no such refund"),
        ],
    )
    def test_stripes_state_outweighs_its_reply(self, stripe, adapter, send, change, reason):
        send = sent(adapter, send)
        stripe.refunds[0] |= change
        verdict = adapter.verify(send, replayed=False)
        assert (verdict.verified, reason in verdict.reason) == (False, True)

    def test_the_types_own_verifier_can_say_no_but_cannot_overrule_stripe(self, stripe, adapter, send):
        send = sent(adapter, send)
        doubter = adapter_for(stripe, verify=lambda send, replayed: Verdict(False, "Not in the ledger."))
        assert doubter.verify(send, replayed=False) == Verdict(False, "Not in the ledger.")
        stripe.refunds[0]["status"] = "failed"
        believer = adapter_for(stripe, verify=lambda send, replayed: Verdict(True))
        assert not believer.verify(send, replayed=False).verified


@pytest.mark.parametrize(
    ("change", "same"),
    [({"api_key": "sk_test_new"}, True), ({"account": "acct_2"}, False), ({"base_url": "http://127.0.0.1:9"}, False)],
)
def test_the_destination_is_the_host_and_the_account(stripe, send, change, same):
    assert adapter_for(stripe, **change).points_at(send.action, send.envelope) is same


def test_a_newer_api_version_is_no_change_of_destination(stripe, send, monkeypatch):
    monkeypatch.setattr("adapters.stripe.adapter.API_VERSION", "2031-01-01.later")
    assert adapter_for(stripe).points_at(send.action, send.envelope)
