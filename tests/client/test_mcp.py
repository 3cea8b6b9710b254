import asyncio
import json
import os
import subprocess

import pytest

from exactsend_client import Client
from tests.backends import free_port
from tests.client.stage import DRAFT, code_blocks, needs

needs("mcp")

import mcp  # noqa: E402

from exactsend_client.mcp import create_server  # noqa: E402


def session(server, *calls, mode="auto"):
    async def talk():
        async with mcp.Client(server, mode=mode) as host:
            return [await call(host) for call in calls]

    return asyncio.run(talk())


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_documented_command_offers_the_tokens_types_and_nothing_that_approves(stage, target, mode):
    entry = json.loads(code_blocks("docs/agents.md", "json")["MCP"])["mcpServers"]["exactsend"]
    server = mcp.StdioServerParameters(command=entry["command"], env={name: os.environ[name] for name in entry["env"]})

    listed, proposed, approving = session(
        server,
        lambda host: host.list_tools(),
        lambda host: host.call_tool("propose_email_send", {"target": target, "draft": DRAFT}),
        lambda host: host.call_tool("approve", {}),
        mode=mode,
    )

    names = ["propose_email_send", "propose_order_credit", "proposal_status", "revise_proposal", "cancel_proposal"]
    assert [tool.name for tool in listed.tools] == names
    assert json.loads(proposed.content[0].text)["review_url"] == stage.pending(target).review_url
    assert (proposed.is_error, approving.is_error) == (False, True)


def test_an_outage_tells_the_model_to_repeat_the_call_unchanged():
    with Client(f"http://127.0.0.1:{free_port()}", token="token", retries=0) as client:
        [result] = session(create_server(client), lambda host: host.call_tool("propose_email_send", {}))
    assert result.is_error
    assert "Cannot connect" in result.content[0].text
    assert "exactly the same arguments" in result.content[0].text


def test_a_bad_token_is_named_when_the_tools_are_listed(stage):
    async def listing(host):
        with pytest.raises(mcp.MCPError) as raised:
            await host.list_tools()
        return str(raised.value)

    with Client(token="wrong") as client:
        assert "The token is unknown" in session(create_server(client), listing)[0]


def test_the_command_names_a_missing_setting(stage):
    result = subprocess.run(["exactsend-mcp"], env=os.environ | {"EXACTSEND_TOKEN": ""}, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n"), "EXACTSEND_TOKEN" in result.stderr) == (1, 1, True)
