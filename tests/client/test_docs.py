"""The programs in docs/client.md, the client's README and examples/support-agent, run as they stand."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.client.stage import ROOT, code_blocks, needs
from tests.servers import PATIENCE_SECONDS

BLOCKS = code_blocks("docs/client.md")
# CI points this at an environment that has only the client, installed from its wheel or from git.
PYTHON = os.environ.get("TEST_CLIENT_PYTHON", sys.executable)
KIM = "kim@client.test"


@pytest.fixture(autouse=True)
def _nothing_waits_for_kim(stage):
    for proposal in stage.proposals_to(KIM):
        if proposal.status == "pending":
            stage.client.cancel(proposal.id)


@contextmanager
def running(folder, *command):
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def output(process):
    return process.communicate(timeout=PATIENCE_SECONDS)[0].splitlines()


def test_the_first_example_sends_once_however_often_it_is_run(stage, tmp_path):
    before = stage.mail_to(KIM)
    with running(tmp_path, PYTHON, "-c", BLOCKS["Propose and wait"]) as program:
        stage.decide(proposal := stage.pending(KIM))
        assert output(program) == [f"Approve it at {proposal.review_url}", "executed"]
    with running(tmp_path, PYTHON, "-c", code_blocks("client/README.md")["exactsend-client"]) as program:
        assert output(program) == [f"Approve it at {proposal.review_url}", "executed"]
    assert stage.mail_to(KIM) == [*before, "It ships today."]


def test_the_example_that_revises(stage, tmp_path):
    with running(tmp_path, PYTHON, "-c", BLOCKS["Waiting"]) as program:
        stage.decide(stage.pending(KIM), "request_changes", "Apologise")
        stage.decide(stage.pending(KIM))
        assert output(program) == ["The approver says: Apologise", "executed"]
    assert stage.mail_to(KIM)[-1] == "It is late. We are sorry."


def test_the_async_bulk_example(tmp_path):
    with running(tmp_path, PYTHON, "-c", BLOCKS["Async, and many at once"]) as program:
        assert output(program) == ["pending", "invalid-draft"]
    assert len(BLOCKS) == 3, "Each example needs a test."


def test_the_support_agent_revises_survives_a_kill_and_is_approved(stage, tmp_path):
    needs("langchain", "langgraph")
    command, before = [sys.executable, ROOT / "examples/support-agent/agent.py"], stage.mail_to(KIM)
    with running(tmp_path, *command):
        stage.decide(stage.pending(KIM), "request_changes", "Give the tracking number")
        revised = stage.pending(KIM)
    stage.decide(revised)
    with running(tmp_path, *command) as agent:
        assert output(agent)[-1] == "The reply to Kim has been sent."

    [sent] = stage.mail_to(KIM)[len(before) :]
    assert sent.endswith("The tracking number is NL-4471-0088.")
