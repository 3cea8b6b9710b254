import threading
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import connections, transaction
from django.test import Client
from standardwebhooks import Webhook, WebhookVerificationError

from approvals.actors import OPERATOR
from approvals.callbacks import configure, delivery
from approvals.callbacks.courier import Courier
from approvals.lifecycle import cancel, resolve
from approvals.models import AuditEvent, Service
from approvals.models.callbacks import Callback, CallbackReceiver
from exactsend.actions import Direct
from exactsend.testing.http import Answer, FakeHttp
from tests.cast import DAY, HOUR, MINUTE, SECOND, refused
from tests.statements import recorded

PAGE = "/admin/approvals/callback/"


def set_callback(*words):
    call_command("set_callback", *words, stdout=(out := StringIO()))
    return out.getvalue().splitlines()[-1]


class Backend(FakeHttp):
    """A service's receiver, which checks signatures with the reference library."""

    def listen(self, gate, service="agent"):
        self.gate = gate
        gate.token(service)
        self.secret = set_callback(service, f"{self.url}/exactsend?tenant=7")

    def heard(self, after=0):
        """Move the clock on, deliver what is due, and return each message so far."""
        self.gate.clock.advance(after)
        Courier().run_until_idle()
        return [Webhook(self.secret).verify(each.body, dict(each.headers)) for each in self.requests]


@pytest.fixture
def backend(gate):
    gate.define()
    with Backend() as fake:
        fake.listen(gate)
        yield fake


@pytest.fixture
def admin(gate):
    client = Client()
    client.force_login(gate.person("root", is_superuser=True))
    return client


def test_each_change_of_status_is_signed_and_holds_no_content(gate, backend):
    case = gate.propose(reason="Private")
    assert backend.heard() == []
    gate.vote(case, comment="Private")
    data = {"id": str(case.id), "type": "hook", "status": "approved", "previous_status": "pending"}
    assert backend.heard() == [
        {
            "type": "proposal.approved",
            "timestamp": "2027-01-15T08:00:00.000Z",
            "data": data | {"follows": None, "code": None, "revision": 1, "sequence": 2},
        }
    ]
    gate.work()
    in_order = sorted((each["data"] for each in backend.heard()), key=lambda each: each["sequence"])
    assert [each["status"] for each in in_order] == ["approved", "dispatching", "executed"]
    assert {each.path for each in backend.requests} == {"/exactsend?tenant=7"}
    assert len({each.headers["webhook-id"] for each in backend.requests}) == 3
    assert not Callback.objects.exists()


def test_direct_runs_and_expiries_are_told_too(gate, backend):
    gate.define("now", direct=Direct(when=lambda action: True))
    gate.propose("now")
    gate.propose()
    gate.work(after=2 * HOUR)
    assert {"proposal.executed", "proposal.expired"} <= {each["type"] for each in backend.heard()}


def test_a_change_that_rolls_back_is_not_told(gate, backend):
    case = gate.propose()
    with transaction.atomic():
        cancel.cancel(case.id, actor=gate.agent())
        assert Callback.objects.exists()
        transaction.set_rollback(True)
    assert backend.heard() == []


def test_a_service_without_a_url_costs_no_statement_and_is_told_to_nobody(gate, backend):
    with recorded() as captured:
        gate.approved(actor=gate.agent(service="other"))
    assert not any("approvals_callback" in query for query in captured)
    assert backend.heard() == []


def test_failures_are_retried_with_back_off_under_one_id(gate, backend):
    backend.script(500, 302, "reset")
    gate.approved()
    waits = [0, SECOND - 1, 1, 2 * SECOND - 1, 1, 4 * SECOND, HOUR]
    assert [len(backend.heard(after=wait)) for wait in waits] == [1, 1, 2, 2, 3, 4, 4]
    assert len({(each.path, each.headers["webhook-id"], each.body) for each in backend.requests}) == 1


def test_retry_after_pauses_all_of_that_receivers_callbacks(gate, backend):
    backend.script(Answer(429, headers={"Retry-After": "30"}))
    gate.approved()
    backend.heard()
    gate.approved()
    assert [len(backend.heard(after=wait)) for wait in (30 * SECOND - 1, 1)] == [1, 3]


def test_410_stops_callbacks_until_an_administrator_tries_again(gate, backend, admin):
    backend.script(410)
    case = gate.approved()
    backend.heard()
    gate.approved()
    assert set_callback("agent") == backend.secret
    assert len(backend.heard(after=DAY)) == 1
    page = admin.get(PAGE).text
    assert all(words in page for words in ("Stopped", "HTTP 410", str(case.id)))
    assert admin.post(f"{PAGE}{case.proposal.service_id}/retry/").status_code == 302
    assert len(backend.heard()) == 3
    assert "No failures" in admin.get(PAGE).text
    assert AuditEvent.objects.get(name="callback.retried").content["actor"] == "person:root"


def test_a_callback_is_given_up_after_three_days_and_dropped_after_thirty(gate, backend, admin):
    backend.always = Answer(500, b"kim@client.test is unknown")
    gate.approved()
    assert [len(backend.heard(after=wait)) for wait in (0, 3 * DAY, 27 * DAY)] == [1, 2, 2]
    delivery.prune()
    assert Callback.objects.get().error == "HTTP 500"
    assert "Given up" in admin.get(PAGE).text
    gate.clock.advance(1)
    delivery.prune()
    assert not Callback.objects.exists()


def test_only_administrators_see_or_retry_callbacks(gate, backend, admin):
    retry, approver = f"{PAGE}{Service.objects.get().pk}/retry/", Client()
    approver.force_login(gate.person())
    assert approver.get(PAGE).status_code == approver.post(retry).status_code == 403
    assert admin.get(retry).status_code == 405
    assert {admin.post(PAGE + path).status_code for path in ("add/", "1/change/", "1/delete/")} == {404}


def test_a_receiver_that_hangs_delays_no_other(gate, backend):
    released = threading.Event()

    def deliver():
        Courier().run_until_idle()
        connections.close_all()

    with Backend(on_arrival=lambda request: released.wait(60)) as hanging:
        hanging.listen(gate, "other")
        for _ in range(delivery.LANE + 2):
            gate.approved(actor=gate.agent(service="other"))
        for _ in range(delivery.LANE + 2):
            gate.approved()
        (thread := threading.Thread(target=deliver)).start()
        try:
            backend.wait_for(delivery.LANE + 2)
            hanging.wait_for(delivery.LANE)
            assert len(hanging.requests) == delivery.LANE
        finally:
            released.set()
            thread.join()
    assert not Callback.objects.exists()


def test_a_callback_taken_by_a_worker_that_died_is_sent_later(gate, backend):
    gate.approved()
    assert len(delivery.claim({})) == 1
    assert [len(backend.heard(after=wait)) for wait in (0, MINUTE)] == [0, 1]


def test_a_message_changed_with_sql_is_never_signed(gate, backend):
    gate.approved()
    Callback.objects.update(body=bytes(Callback.objects.get().body).replace(b"approved", b"executed"))
    assert backend.heard() == []
    assert "fails its check" in Callback.objects.get().error


def test_the_secret_outlives_a_new_url_and_a_key_rotation_and_is_not_stored(gate, backend):
    call_command("rotate_keys", stdout=StringIO())
    assert set_callback(" AGENT ", f" {backend.url.upper()}/neu ü ") == set_callback("agent") == backend.secret
    gate.approved()
    assert len(backend.heard()) == 1
    assert backend.requests[0].path == "/neu%20%C3%BC"
    kept = str([*CallbackReceiver.objects.values(), *(event.content for event in AuditEvent.objects.all())])
    assert backend.secret.removeprefix("whsec_") not in kept
    assert "tenant=7" not in kept


def test_a_new_secret_replaces_the_old(gate, backend):
    new = set_callback("agent", "--new-secret")
    gate.approved()
    with pytest.raises(WebhookVerificationError):
        backend.heard()
    backend.secret = new
    assert len(backend.heard()) == 1


def test_turning_callbacks_off_drops_those_waiting(gate, backend):
    case = gate.approved()
    assert set_callback("agent", "--off") == "Callbacks for agent are off."
    cancel.cancel(case.id, actor=gate.agent())
    assert not Callback.objects.exists()


def test_a_bad_url_or_service_is_refused_with_the_cause(gate, backend):
    for url in ("shop.test/hook", "ftp://shop.test", "https://a:b@shop.test", "https://a.test/\0", "http://a/" * 300):
        with refused("invalid-field", "url"):
            configure.set_url(Service.objects.get(), url, actor=OPERATOR)
    with pytest.raises(CommandError, match="Services: agent"):
        set_callback("agnet", backend.url)


def test_an_administrator_tries_again_from_a_phone(gate, backend, browse):
    backend.script(500, "reset")
    gate.approved()
    gate.approved()
    backend.heard()
    tab = browse(gate.person("root", is_superuser=True), width=390)
    tab.goto(PAGE)
    tab.check()
    tab.get_by_role("button", name="Try again").click()
    tab.get_by_text("are being tried again").wait_for()
    assert len(backend.heard()) == 4


def test_a_proposal_that_a_person_starts_again_is_announced_with_its_original(gate, backend):
    case = gate.propose()
    gate.work(after=HOUR + 1)
    backend.heard()
    successor = resolve.start_again(case.id, gate.window(), actor=gate.actor())
    told = backend.heard()[-1]["data"]
    assert (told["id"], told["follows"], told["status"]) == (str(successor.id), str(case.id), "pending")
