"""The programs in docs/agents.md, each with its real framework and a scripted model."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
import uuid
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest

from tests.client.stage import ROOT, code_blocks, needs
from tests.servers import PATIENCE_SECONDS, eventually

BLOCKS = code_blocks("docs/agents.md")
# The section, what it imports, its words for the model, and the scripted model's form.
INTEGRATIONS = {
    "LangChain": (["langchain.agents", "langgraph.checkpoint.sqlite"], '"openai:gpt-6.1-sol"', "for_langchain"),
    "LangGraph": (["langchain.agents", "langgraph.prebuilt"], 'init_chat_model("openai:gpt-6.1-sol")', "for_langchain"),
    "OpenAI Agents SDK": (["agents", "agents.mcp", "agents.testing"], '"gpt-6.1-sol"', "for_openai"),
    "Pydantic AI": (["pydantic_ai", "pydantic_ai.mcp", "fastmcp.client"], '"openai:gpt-6.1-sol"', "for_pydantic"),
}
STORIES = {
    "approved": [("approve", "")],
    "rejected": [("reject", "Wrong customer")],
    "changes requested": [("request_changes", "Say sorry"), ("approve", "")],
    "expired": [],
}


def program(section, target, folder, deadline=None):
    _, model, form = INTEGRATIONS[section]
    source = BLOCKS[section]
    if section == "LangGraph":
        source = re.sub(r" +agent = create_agent.*\n", textwrap.indent(source, "    "), BLOCKS["LangChain"])
    assert source.count(model) == 1
    source = source.replace(model, f"Script({target!r}, {deadline}).{form}()")
    return "from tests.client.scripted import Script\n" + source.replace("agent.db", str(folder / f"{target}.db"))


@pytest.fixture(scope="module", params=INTEGRATIONS)
def section(request, stage):
    modules = INTEGRATIONS[request.param][0]
    needs(*{module.partition(".")[0] for module in modules})
    for module in modules:
        import_module(module)
    return request.param


@pytest.fixture(scope="module")
def stories(section, stage, tmp_path_factory):
    """Each story's last reply and mail. They play at the same time, because most of each is waiting."""
    folder = tmp_path_factory.mktemp("agents")

    def play(decisions):
        target, printed = f"{uuid.uuid4().hex}@client.test", []
        agent = pool.submit(exec, program(section, target, folder, None if decisions else 5), {"print": printed.append})
        try:
            for decision in decisions:
                eventually(lambda: agent.done() or stage.proposals_to(target))
                assert not agent.done(), (agent.result(), printed)
                stage.decide(stage.pending(target), *decision)
            agent.result(PATIENCE_SECONDS)
        finally:
            for left in [] if agent.done() else stage.proposals_to(target):
                stage.client.cancel(left.id)  # Or else the agent would wait for ever.
        assert len(stage.proposals_to(target)) == 1
        return json.loads(printed[-1]), stage.mail_to(target)

    with ThreadPoolExecutor(2 * len(STORIES)) as pool:
        yield {name: pool.submit(play, decisions) for name, decisions in STORIES.items()}


def test_approved(stories):
    reply, mail = stories["approved"].result()
    assert (reply["happened"], reply["status"], mail) == ("yes", "executed", ["It ships today."])


def test_rejected(stories):
    reply, mail = stories["rejected"].result()
    assert (reply["happened"], reply["status"], mail) == ("no", "rejected", [])
    assert reply["approver_comment"] == "Wrong customer"


def test_changes_requested(stories):
    reply, mail = stories["changes requested"].result()
    assert (reply["happened"], reply["revision"], mail) == ("yes", 2, ["It ships today. (Say sorry)"])
    assert "about_this_call" not in reply


def test_expired(stories):
    reply, mail = stories["expired"].result()
    assert (reply["happened"], reply["status"], mail) == ("no", "expired", [])


def test_an_agent_that_is_killed_and_started_again_sends_once(section, stage, target, tmp_path):
    command = [sys.executable, "-c", program(section, target, tmp_path)]
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(ROOT)}}
    with subprocess.Popen(command, **options) as first:
        try:
            proposal = stage.pending(target)
        finally:
            first.kill()
    stage.decide(proposal)

    second = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=PATIENCE_SECONDS, **options)

    reply = json.loads(second.stdout.splitlines()[-1])
    assert (reply["happened"], reply["proposal_id"]) == ("yes", proposal.id)
    assert (len(stage.proposals_to(target)), stage.mail_to(target)) == (1, ["It ships today."])


@pytest.mark.parametrize("section", ["OpenAI Agents SDK", "Pydantic AI"], indirect=True)
def test_an_agent_waits_for_tools_that_are_slow_to_start(section, stage, target, tmp_path, monkeypatch):
    """Both frameworks give up after 5 seconds unless told otherwise."""
    slow = tmp_path / "exactsend-mcp"
    slow.write_text(f"#!/bin/sh\nsleep 5\nexec {shlex.quote(shutil.which(slow.name))}\n")
    slow.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    printed = []

    with ThreadPoolExecutor(1) as pool:
        agent = pool.submit(exec, program(section, target, tmp_path), {"print": printed.append})
        eventually(lambda: agent.done() or stage.proposals_to(target))
        for proposal in stage.proposals_to(target):
            stage.client.cancel(proposal.id)
        agent.result(PATIENCE_SECONDS)

    assert json.loads(printed[-1])["status"] == "canceled"


def test_every_example_is_run_and_takes_at_most_15_lines():
    assert BLOCKS.keys() == INTEGRATIONS.keys()
    assert all(len([line for line in block.splitlines() if line]) <= 15 for block in BLOCKS.values())
