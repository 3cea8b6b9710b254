from django.db import OperationalError

from approvals import health
from approvals.lifecycle import sweep
from tests.cast import MINUTE, SECOND


def test_healthz_needs_no_database_and_answers_to_any_host_over_plain_http(client, settings):
    settings.SECURE_SSL_REDIRECT = True
    assert client.get("/healthz", headers={"Host": "10.1.2.3:8000"}).status_code == 200


def test_readiness_follows_the_sweep(gate, client):
    assert client.get("/readyz").status_code == 503
    gate.work()
    gate.clock.advance(15 * SECOND)
    assert client.get("/readyz").status_code == 200
    gate.clock.advance(1)
    reply = client.get("/readyz")
    assert reply.status_code == 503
    assert "the worker, beat or the broker is down" in reply.text
    assert "may not be going out" in health.stalled()


def test_readiness_says_when_the_database_is_away(client, monkeypatch):
    def refuse():
        raise OperationalError("connection to db.internal refused")

    monkeypatch.setattr("approvals.clock.now", refuse)
    reply = client.get("/readyz")
    assert (reply.status_code, reply.text) == (503, "The database does not answer.\n")


def test_due_work_that_no_worker_takes_is_a_stall_until_it_goes_out(gate):
    gate.define()
    gate.approved()
    gate.clock.advance(2 * MINUTE)
    sweep.sweep()
    assert "waited 120 seconds" in health.stalled()
    gate.work()
    assert health.stalled() is None


def test_waiting_for_a_window_or_a_person_is_no_stall(gate):
    gate.define()
    gate.propose()
    gate.approved(window=gate.window(opens_in=5 * MINUTE))
    gate.work(after=2 * MINUTE)
    assert health.stalled() is None
