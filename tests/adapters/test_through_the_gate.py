"""Email and refunds from proposal to outcome, judged by what the provider received."""

from decimal import Decimal

import pytest

from exactsend.actions import Email, StripeRefund
from tests.cast import DAY, MINUTE, refused

LETTER = {"subject": "Your invoice", "body": "Hello."}


@pytest.fixture
def mail(gate, mail_server):
    gate.define("email", adapter=Email(mail_server.url, sender="billing@shop.test"))
    return mail_server


@pytest.fixture
def stripe(gate, fake_stripe):
    fake_stripe.add_charge(5000, charge_id="ch_1", payment_intent="pi_1")
    gate.define("refund", adapter=StripeRefund(fake_stripe.api_key, base_url=fake_stripe.url))
    return fake_stripe


def euros(amount):
    return {"amount": amount, "currency": "EUR"}


def statuses(gate, case, *steps):
    seen = []
    for step in steps:
        gate.work(after=step)
        seen.append(gate.status(case))
    return seen


@pytest.mark.parametrize(
    ("fault", "status", "stored"),
    [
        ("drop-after-storing", "outcome_unknown", 1),
        ("drop-before-data", "executed", 1),
        ("failed-quit", "executed", 1),
        (451, "executed", 1),
        (554, "failed", 0),
    ],
)
def test_an_email_is_tried_again_only_when_it_was_not_sent(gate, mail, fault, status, stored):
    mail.script(fault)
    case = gate.approved("email", "kim@client.test", LETTER)
    assert statuses(gate, case, 0, MINUTE, MINUTE)[-1] == status
    assert [message.data for message in mail.messages] == [bytes(case.revision.payload)] * stored


@pytest.mark.parametrize(
    ("draft", "path"),
    [
        ({"attachments": [{"filename": "a", "url": "https://x.test/a"}]}, None),
        ({"attachments": ["/etc/passwd"]}, "draft.attachments.0"),
        ({"headers": {"Bcc": "spy@else.test"}}, None),
        ({"cc": ["lee@client.test", "nobody"]}, "draft.cc.1"),
        ({"cc": [7]}, "draft.cc.0"),
        ({"subject": "a\0"}, "draft.subject"),
    ],
)
def test_a_bad_email_is_refused_when_proposed(gate, mail, draft, path):
    with refused("invalid-draft", path):
        gate.propose("email", "kim@client.test", LETTER | draft)


@pytest.mark.parametrize("amount", [Decimal("7.5"), True, 0, -1, "750", 10**30])
def test_a_bad_amount_is_refused_when_proposed(gate, stripe, amount):
    with refused("invalid-draft", "draft.amount"):
        gate.propose("refund", "ch_1", euros(amount))


def test_a_refund_whose_reply_and_key_are_lost_is_made_once(gate, stripe):
    stripe.script("reset")
    stripe.on_arrival = lambda request: stripe.forget_keys()
    case = gate.approved("refund", "ch_1", euros(1250))
    assert statuses(gate, case, 0, MINUTE, MINUTE)[-1] == "executed"
    assert [refund["amount"] for refund in stripe.refunds] == [1250]


def test_a_refund_that_appears_after_a_500_ends_executed(gate, stripe):
    stripe.script(500)
    case = gate.approved("refund", "pi_1", euros(1250))
    assert statuses(gate, case, 0, MINUTE) == ["outcome_unknown"] * 2
    stripe.finish_late()
    assert (statuses(gate, case, MINUTE, MINUTE)[-1], len(stripe.refunds)) == ("executed", 1)


def test_a_refund_is_followed_from_pending_to_a_late_failure(gate, stripe):
    stripe.new_status = "pending"
    case = gate.approved("refund", "ch_1", euros(1250))
    seen = statuses(gate, case, 0)
    for status, later in (("succeeded", MINUTE), ("failed", 5 * DAY)):
        stripe.refunds[0]["status"] = status
        seen += statuses(gate, case, later)
    assert (seen, len(stripe.refunds)) == (["verifying", "executed", "verification_failed"], 1)


def test_an_approved_refund_counts_against_the_payment_under_either_id(gate, stripe):
    gate.approved("refund", "pi_1", euros(4000))
    with refused("action-denied"):
        gate.propose("refund", "ch_1", euros(1001))
    gate.approved("refund", "ch_1", euros(1000))
    gate.work()
    assert sorted(refund["amount"] for refund in stripe.refunds) == [1000, 4000]
