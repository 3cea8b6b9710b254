"""One real server for all of the client's tests. Each test keeps to targets of its own."""

import os
import sys
import uuid
from pathlib import Path

import pytest

from exactsend.testing.http import FakeHttp
from exactsend.testing.smtp import FakeSmtp
from tests.client.stage import NO_TELEMETRY, Stage, needs
from tests.servers import Installation

ACTIONS = """
from datetime import timedelta
from exactsend.actions import Direct, Email, Webhook, define_action_type

common = dict(reversible=False, ttl=timedelta(minutes=10), max_window=timedelta(hours=1), approver_roles=["ops"])
define_action_type("email.send", adapter=Email("{smtp}", sender="shop@example.test"), **common)
define_action_type(
    "order.credit",
    description="Credit an order.",
    adapter=Webhook("{http}/orders/{{target}}"),
    draft_schema={{
        "$defs": {{"amount": {{"type": "number", "minimum": 0.5}}}},
        "properties": {{"amount": {{"$ref": "#/$defs/amount"}}}},
        "required": ["amount"],
    }},
    direct=Direct(when=lambda action: action.draft["amount"] < 10, limit=None),
    **common,
)
define_action_type("account.close", adapter=Webhook("{http}/accounts/{{target}}"), **common)
"""


def pytest_pycollect_makemodule():
    needs("exactsend_client", "httpx2")


@pytest.fixture(scope="session")
def _stage(tmp_path_factory):
    with FakeSmtp() as smtp, FakeHttp() as endpoint, Installation(tmp_path_factory.mktemp("client")) as installation:
        installation.define(ACTIONS.format(smtp=smtp.url, http=endpoint.url))
        installation.start()
        with Stage(installation, smtp, endpoint) as stage:
            yield stage


@pytest.fixture(scope="module")
def stage(_stage):
    """The server, and the environment that the docs ask for."""
    programs = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {"EXACTSEND_URL": _stage.url, "EXACTSEND_TOKEN": _stage.token, "PATH": programs} | NO_TELEMETRY
    with pytest.MonkeyPatch.context() as patch:
        for name, value in env.items():
            patch.setenv(name, value)
        yield _stage


@pytest.fixture
def client(stage):
    return stage.client


@pytest.fixture
def target():
    return f"{uuid.uuid4().hex}@client.test"
