"""The fake and the adapter were written together, so the same steps also run against somebody else's Stripe."""

import shutil
import subprocess
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from adapters import http
from adapters.base import Absent, ActionDenied, CannotTell, Deadline, NotSent, Refused
from adapters.stripe import StripeRefund
from exactsend.testing.contract import make_action, make_send
from tests.servers import unavailable

FOLDER = Path(__file__).parents[1]
# The package's own launcher listens on every interface.
SERVE = """
const server = require("stripe-stateful-mock").createExpressApp()
    .listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.on("end", () => process.exit()).resume();
"""


def call(stripe, method, path, body=b"", **headers):
    headers |= {"Authorization": f"Bearer {stripe.api_key}", "Content-Type": "application/x-www-form-urlencoded"}
    deadline = Deadline.after(timedelta(seconds=30))
    return http.request(method, f"{stripe.url}/v1/{path}", headers=headers, body=body, deadline=deadline)


@pytest.fixture(scope="module")
def npm_stripe():
    if not (shutil.which("node") and (FOLDER / "node_modules").is_dir()):
        unavailable("Needs: npm install --prefix tests --no-package-lock --ignore-scripts")
    with subprocess.Popen(["node", "-e", SERVE], cwd=FOLDER, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as node:
        stripe = SimpleNamespace(url=f"http://127.0.0.1:{int(node.stdout.readline())}", api_key="sk_test_crosscheck")
        form = b"amount=%d&currency=eur&source=tok_visa"
        stripe.add_charge = lambda amount: call(stripe, "POST", "charges", form % amount).json()["id"]
        yield stripe


@pytest.fixture(params=["fake_stripe", "npm_stripe"])
def stripe(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def adapter(stripe):
    return StripeRefund(stripe.api_key, base_url=stripe.url)


@pytest.fixture
def charge(stripe):
    return stripe.add_charge(5000)


@pytest.fixture
def refund(adapter, charge):
    def prepare(amount, name="first"):
        return make_send(adapter, make_action(charge, {"amount": amount, "currency": "EUR"}, key=f"{charge}-{name}"))

    return prepare


def test_a_refund_is_absent_then_made_found_and_verified(adapter, refund):
    send = refund(1250)
    adapter.validate(send.action)
    assert adapter.recover(send) == Absent()
    accepted = adapter.send(send)
    assert adapter.recover(send) == accepted
    assert adapter.verify(replace(send, provider_ref=accepted.provider_ref), replayed=False).verified
    assert not adapter.verify(replace(send, provider_ref="re_unknown"), replayed=False).verified


def test_a_repeat_is_replayed_and_refunds_once(stripe, adapter, charge, refund):
    send = refund(1250)
    first = adapter.send(send)
    replay = call(stripe, "POST", "refunds", send.payload, **{"Idempotency-Key": send.key})
    assert (replay.json()["id"], replay.headers["idempotent-replayed"]) == (first.provider_ref, "true")
    assert call(stripe, "GET", f"charges/{charge}").json()["amount_refunded"] == 1250


def test_a_key_with_other_parameters_is_doubt(adapter, refund):
    adapter.send(refund(1250))
    with pytest.raises(CannotTell, match="HTTP 400"):
        adapter.send(refund(1251))


def test_more_than_is_left_is_denied_here_and_refused_there(adapter, refund):
    adapter.send(refund(4000))
    with pytest.raises(ActionDenied, match=r"EUR 10\.00 left"):
        adapter.validate(refund(1001, "second").action)
    with pytest.raises(Refused, match="greater than unrefunded"):
        adapter.send(refund(1001, "second"))
    adapter.send(refund(1000, "third"))
    with pytest.raises(Refused, match="already been refunded"):
        adapter.send(refund(1, "fourth"))


def test_the_first_and_last_of_many_refunds_are_found(adapter, refund):
    sends = [refund(1, str(number)) for number in range(105)]
    accepted = [adapter.send(send) for send in sends]
    assert [adapter.recover(sends[0]), adapter.recover(sends[-1])] == [accepted[0], accepted[-1]]


def test_an_unknown_charge_is_denied(adapter):
    with pytest.raises(ActionDenied, match="no payment"):
        adapter.validate(make_action("ch_unknown", {"amount": 1, "currency": "EUR"}))


def test_a_wrong_api_key_is_not_sent(adapter, refund):
    with pytest.raises(NotSent, match="HTTP 401"):
        adapter.send(replace(refund(1), credentials={"Authorization": "Bearer wrong"}))
