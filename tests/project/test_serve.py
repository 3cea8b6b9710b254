"""`exactsend serve`, in real processes."""

import json
import os
import signal
import threading

import pytest

from tests.backends import NotInstalled, Postgres, Redis
from tests.servers import Caller, Installation, eventually, is_running, unavailable

SECRET = "sk_live_do_not_log"
ACTIONS = """
from datetime import timedelta
from exactsend.actions import Webhook, define_action_type

define_action_type(
    "hook", adapter=Webhook("{url}/{{target}}", secret_headers={{"Authorization": "Bearer {secret}"}}),
    reversible=False, ttl=timedelta(minutes=10), max_window=timedelta(hours=1), approver_roles=["finance"],
)
"""


def open_for_business(installation, endpoint):
    installation.define(ACTIONS.format(url=endpoint.url, secret=SECRET))
    agent = installation.add_service("agent", "hook")  # Before the first start, as a newcomer might.
    installation.start()
    return agent, installation.add_approver("ada", "finance")


def send_one(agent, ada, target):
    proposal = agent.propose("hook", target, {"iban": "DE89370400440532013000"})
    ada.decide(proposal)
    return agent.wait_for(proposal, "executed")


@pytest.mark.installed
def test_an_approved_action_goes_out_once_through_a_real_worker(installation, endpoint):
    del installation.env["EXACTSEND_URL"]
    installation.env["EXACTSEND_LOG_LEVEL"] = "debug"
    agent, ada = open_for_business(installation, endpoint)
    proposal = send_one(agent, ada, "42")
    assert proposal["review_url"].startswith(f"{installation.url}/")
    assert ada.get("/static/approvals/base.css").ok
    installation.wait_until("/readyz")
    assert installation.stop() == 0

    assert [request.path for request in endpoint.requests] == ["/42"]
    lines = [json.loads(line) for line in installation.log.splitlines() if line.startswith("{")]
    assert proposal["id"] in {line.get("proposal") for line in lines}
    assert not [secret for secret in (SECRET, agent.token, "DE8937") if secret in installation.log]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["deploy", "ctrl-c"])
def test_a_stop_lets_a_send_in_flight_finish(installation, endpoint, number):
    agent, ada = open_for_business(installation, endpoint)
    may_answer = threading.Event()
    endpoint.on_arrival = lambda request: may_answer.wait(60)
    proposal = agent.propose("hook", "42", {})
    ada.decide(proposal)
    endpoint.wait_for(1)

    family, web = installation.family(), installation.child("web")
    os.killpg(installation.process.pid, number)  # systemd and terminals signal every process.
    eventually(lambda: not is_running(web))
    may_answer.set()
    assert installation.process.wait(60) == 0
    assert not any(map(is_running, family))

    installation.start()
    assert agent.read(proposal)["status"] == "executed"
    assert len(endpoint.requests) == 1


def test_children_are_restarted_and_none_outlives_a_killed_supervisor(installation, endpoint):
    agent, ada = open_for_business(installation, endpoint)
    assert "is in use" in installation.run("serve", "--bind", installation.port, check=False).stderr
    for gunicorn_worker in installation.child("web").children():
        gunicorn_worker.kill()
        eventually(lambda: not is_running(gunicorn_worker))  # noqa: B023
    assert all(Caller(installation.url).get("/healthz").ok for _ in range(20))

    first = installation.family()[1:]
    for name in ("web", "worker", "beat"):
        installation.child(name).kill()
    eventually(lambda: not any(map(is_running, first)))
    send_one(agent, ada, "42")

    family = installation.family()
    installation.process.kill()
    eventually(lambda: not any(map(is_running, family)))


@pytest.fixture
def own_servers():
    try:
        with Postgres() as postgres, Redis() as redis:
            yield postgres, redis
    except NotInstalled as error:
        unavailable(str(error))


def test_it_rides_out_a_restart_of_the_database_and_of_the_broker(tmp_path, endpoint, own_servers):
    postgres, redis = own_servers
    with Installation(tmp_path, DATABASE_URL=postgres.url, CELERY_BROKER_URL=redis.url) as installation:
        agent, ada = open_for_business(installation, endpoint)
        send_one(agent, ada, "before")

        postgres.stop()
        installation.wait_until("/readyz", 503)
        for path in ("/admin/approvals/proposal/", "/admin/login/", "/accounts/", "/accounts/password/"):
            reply = ada.get(path)
            assert (reply.status_code, "database-unavailable" in reply.text) == (503, True)
        postgres.start()
        send_one(agent, ada, "after-database")

        redis.stop(crash=True)
        proposal = agent.propose("hook", "without-broker", {})
        ada.decide(proposal)
        redis.start()
        agent.wait_for(proposal, "executed")
        assert "Restarting" not in installation.log
    assert [request.path for request in endpoint.requests] == ["/before", "/after-database", "/without-broker"]


def test_moving_to_postgresql_keeps_the_log_the_accounts_and_the_waiting_work(tmp_path, endpoint, own_servers):
    with Installation(tmp_path) as installation:
        agent, ada = open_for_business(installation, endpoint)
        sent, waiting = send_one(agent, ada, "before"), agent.propose("hook", "after", {"n": 1})

        installation.env["DATABASE_URL"] = own_servers[0].url
        assert "Stop every exactsend process" in installation.run("move_to_postgresql", check=False).stderr
        installation.stop()
        installation.run("move_to_postgresql")
        assert not (installation.home / "db.sqlite3").exists()
        again = installation.run("move_to_postgresql", installation.home / "db.sqlite3.moved", check=False)
        assert "already in use" in again.stderr

        installation.start()
        assert agent.read(sent) == sent
        ada.decide(waiting)
        agent.wait_for(waiting, "executed")
        installation.run("verify_audit")
    assert [request.path for request in endpoint.requests] == ["/before", "/after"]
