"""Real web, worker and beat processes, with a broker that fails, repeats itself or comes back empty."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest
from celery import Celery

from exactsend.testing.http import FakeHttp
from tests.backends import NotInstalled, Redis
from tests.servers import PATIENCE_SECONDS, eventually, new_installation, unavailable

pytestmark = pytest.mark.real_servers

ACTIONS = """
from datetime import timedelta
from exactsend.actions import Webhook, define_action_type

define_action_type(
    "hook",
    adapter=Webhook("{url}/{{target}}"),
    reversible=False,
    ttl=timedelta(minutes=10),
    max_window=timedelta(hours=1),
    approver_roles=["finance"],
)
"""


CELERY = ("celery", "-A", "exactsend")


@contextmanager
def running(installation, *words):
    """A module of Python's, run with the installation's settings."""
    with installation.log_file.open("ab") as log:
        options = {"env": installation.env, "cwd": installation.folder, "stdout": log, "stderr": log}
        with subprocess.Popen([sys.executable, "-um", *words], start_new_session=True, **options) as child:
            try:
                yield child
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)


class Site:
    def __init__(self, installation, broker, endpoint):
        self.installation, self.broker, self.endpoint = installation, broker, endpoint
        installation.env["CELERY_BROKER_URL"] = broker.url
        installation.define(ACTIONS.format(url=endpoint.url))
        installation.start()
        self.agent = installation.add_service("agent", "hook")
        self.ada = installation.add_approver("ada", "finance")

    def sends(self, proposal):
        return sum(proposal["id"].replace("-", "") in request.key for request in self.endpoint.requests)

    def history(self, proposal):
        return [event["name"] for event in self.agent.get(f"proposals/{proposal['id']}/events/").json()["results"]]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ExitStack() as stack:
        try:
            broker = stack.enter_context(Redis())
        except NotInstalled as error:
            unavailable(str(error))
        installation = stack.enter_context(new_installation(tmp_path_factory.mktemp("site")))
        yield Site(installation, broker, stack.enter_context(FakeHttp()))


@pytest.mark.parametrize("silent", [False, True], ids=["down", "silent"])
def test_approving_without_a_broker_sends_once_when_it_returns_empty(site, silent):
    proposal = site.agent.propose("hook", "42", {"amount": 5})
    site.broker.stop(crash=True)
    with ExitStack() as stack:
        if silent:
            stack.enter_context(socket.create_server(("127.0.0.1", site.broker.port)))
        site.ada.decide(proposal)
        assert site.history(proposal)[:2] == ["approval.requested", "approval.approved"]
    site.broker.start()
    site.agent.wait_for(proposal, "executed")
    assert site.sends(proposal) == 1


def test_twenty_deliveries_to_four_workers_with_two_beats(site):
    installation, children = site.installation, []
    with ExitStack() as stack:
        for role in ("worker", "worker", "worker", "beat"):
            children.append(stack.enter_context(running(installation, *CELERY, role)))
        app = stack.enter_context(Celery(broker=site.broker.url, set_as_current=False))
        redis = stack.enter_context(app.connection()).default_channel.client
        eventually(lambda: sum(client["cmd"] == "brpop" for client in redis.client_list()) == 4)

        sent = [site.agent.propose("hook", "42", {"amount": amount}) for amount in range(5)]
        now = int(time.time() * 1000)
        window = {"not_before": now, "not_after": now + 3000}
        left = [site.agent.propose("hook", "43", {"amount": amount}, window=window) for amount in range(3)]
        for proposal in sent:
            site.ada.decide(proposal)
            for _ in range(20):
                app.send_task("approvals.dispatch", queue=installation.env["EXACTSEND_QUEUE"])
        for proposal in sent:
            site.agent.wait_for(proposal, "executed")
        for proposal in left:
            eventually(lambda proposal=proposal: "approval.expired" in site.history(proposal))
        assert all(child.poll() is None for child in children)
        # A warm shutdown lets every message that was delivered run to its end.
        for child in children:
            child.send_signal(signal.SIGTERM)
        for child in children:
            child.wait()

    assert [site.sends(proposal) for proposal in (*sent, *left)] == [1] * 5 + [0] * 3
    assert [site.history(proposal).count("approval.expired") for proposal in left] == [1] * 3


def test_a_prefork_worker_sweeps_beside_a_send_and_finishes_it_when_stopped(installation, endpoint):
    installation.define(ACTIONS.format(url=endpoint.url))
    agent, may_answer = installation.add_service("agent", "hook"), threading.Event()
    endpoint.on_arrival = lambda request: may_answer.wait(PATIENCE_SECONDS)
    with (
        running(installation, "gunicorn", "exactsend.wsgi", f"--bind=127.0.0.1:{installation.port}") as web,
        running(installation, *CELERY, "worker", "--pool=processes", "--concurrency=1") as worker,
        running(installation, *CELERY, "beat"),
    ):
        installation.process = web
        installation.wait_until("/readyz")
        installation.add_approver("ada", "finance").decide(sent := agent.propose("hook", "42", {}))
        endpoint.wait_for(1)

        now = int(time.time() * 1000)
        agent.propose("hook", "43", {}, window={"not_before": now, "not_after": now + 2000})
        # A list applies no expiry of its own.
        eventually(lambda: agent.get("proposals/?status=expired").json()["results"])

        worker.terminate()
        eventually(lambda: "Warm shutdown" in installation.log)
        with pytest.raises(subprocess.TimeoutExpired):
            worker.wait(2)
        may_answer.set()
        assert worker.wait(PATIENCE_SECONDS) == 0
        assert (agent.read(sent)["status"], len(endpoint.requests)) == ("executed", 1)
        installation.process = None
