"""What only a real web server, broker and worker can show."""

import json
import re
import shlex
import subprocess
import time
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from exactsend.testing.http import FakeHttp
from tests.servers import PROGRAM, new_installation

pytestmark = pytest.mark.real_servers

ACTIONS = """
from datetime import timedelta
from exactsend.actions import Direct, Email, Webhook, define_action_type

rules = dict(reversible=False, ttl=timedelta(minutes=10), max_window=timedelta(hours=1), approver_roles=["finance"])
define_action_type("hook", adapter=Webhook("URL/orders/{target}"), direct=Direct(when=lambda action: True), **rules)
define_action_type("email.send", adapter=Email("smtp://127.0.0.1:1025", sender="shop@example.test"), **rules)
"""


@pytest.fixture(scope="module")
def endpoint():
    with FakeHttp() as fake:
        yield fake


@pytest.fixture(scope="module")
def installation(tmp_path_factory, endpoint):
    with new_installation(tmp_path_factory.mktemp("api")) as made:
        made.define(ACTIONS.replace("URL", endpoint.url))
        yield made.start()


def test_the_first_proposal_in_the_docs_works_as_written(installation):
    page = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
    script = re.search("```sh\n(.+?)```", page, re.DOTALL)[1].replace("http://127.0.0.1:8000", installation.url)
    script = script.replace("$(exactsend", f"$({shlex.join(PROGRAM)}")
    env = installation.env | {"no_proxy": "127.0.0.1"}
    printed = subprocess.run(["sh", "-c", script], env=env, cwd=installation.folder, capture_output=True, check=True)
    assert json.loads(printed.stdout)["status"] == "pending"


def test_a_chunked_bulk_proposal_is_sent_and_called_back(installation, endpoint):
    agent = installation.add_service("agent", "hook")
    secret = installation.run("set_callback", "agent", f"{endpoint.url}/callbacks").stdout.split()[-1]

    def post_chunked(chunks):
        return agent.post("proposals/bulk/", data=iter(chunks), headers={"Content-Type": "application/json"})

    now = int(time.time() * 1000)
    window = {"not_before": now - 1000, "not_after": now + 600_000}
    body = json.dumps({"proposals": [{"key": "k", "type": "hook", "target": "7", "draft": {}, "window": window}]})
    assert post_chunked([body[:9].encode(), body[9:].encode()]).json()["results"][0]["status"] == 201
    endpoint.wait_for(4)
    callbacks = [each for each in endpoint.requests if each.path == "/callbacks"]
    heard = {Webhook(secret).verify(each.body, dict(each.headers))["type"] for each in callbacks}
    assert heard == {"proposal.approved", "proposal.dispatching", "proposal.executed"}
    assert post_chunked([b" " * 1_000_000] * 40 + [b"{}"]).json()["code"] == "too-large"
