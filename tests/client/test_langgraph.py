import asyncio
import json
import uuid

import pytest

from exactsend_client import Unavailable
from tests.backends import free_port
from tests.client.scripted import calling, chat_model
from tests.client.stage import DRAFT, needs

needs("langchain", "langgraph")

from langchain.agents import create_agent  # noqa: E402
from langchain_core.messages import AIMessage  # noqa: E402
from langgraph.checkpoint.memory import InMemorySaver  # noqa: E402
from langgraph.types import Command  # noqa: E402

from exactsend_client.langgraph import approval_tools  # noqa: E402

TASK = {"messages": "Go"}


@pytest.fixture
def agent_for(client):
    """An agent whose model makes these calls, all at once, whenever it is given a task."""

    def make(*calls):
        model = chat_model(lambda messages: AIMessage("Done") if messages[-1].type == "tool" else calling(*calls))
        agent = create_agent(model, approval_tools(client), checkpointer=InMemorySaver())
        return agent.with_config(configurable={"thread_id": uuid.uuid4().hex})

    return make


def email(target):
    return "propose_email_send", {"target": target, "draft": DRAFT}


def told(state):
    return [json.loads(message.text) for message in state["messages"] if message.type == "tool"]


def test_the_resume_value_is_never_trusted_and_a_rerun_makes_no_second_proposal(agent_for, stage, target):
    agent = agent_for(email(target))
    agent.invoke(TASK)
    for claim in (True, "approved", {"status": "executed", "happened": "yes"}):
        state = agent.invoke(Command(resume=claim))
        assert (state["__interrupt__"][0].value["status"], told(state)) == ("pending", [])

    [proposal] = stage.proposals_to(target)
    stage.decide(proposal, "reject")

    assert [reply["status"] for reply in told(agent.invoke(Command(resume="approved")))] == ["rejected"]
    assert stage.mail_to(target) == []


def test_parallel_calls_each_get_their_own_outcome_under_ainvoke(agent_for, stage, target):
    agent = agent_for(email(target), email(f"other-{target}"))
    assert len(asyncio.run(agent.ainvoke(TASK))["__interrupt__"]) == 2
    stage.decide(stage.pending(target), "reject")
    stage.decide(stage.pending(f"other-{target}"))
    stage.client.wait(stage.proposals_to(f"other-{target}")[0].id)

    assert [reply["happened"] for reply in told(asyncio.run(agent.ainvoke(None)))] == ["no", "yes"]


def test_a_second_identical_call_is_told_so_but_another_thread_has_its_own_action(agent_for, stage):
    order = uuid.uuid4().hex
    credit = "propose_order_credit", {"target": order, "draft": {"amount": 5}}

    twins = told(agent_for(credit, credit).invoke(TASK))
    assert sorted("about_this_call" in reply for reply in twins) == [False, True]
    assert len(stage.requests_for(order)) == 1

    agent_for(credit).invoke(TASK)
    assert len(stage.requests_for(order)) == 2


def test_an_outage_on_resume_raises_and_leaves_the_graph_to_be_resumed(agent_for, stage, client, target, monkeypatch):
    agent = agent_for(email(target))
    agent.invoke(TASK)
    stage.decide(stage.pending(target), "reject")
    with monkeypatch.context() as patch:
        patch.setattr(client._server, "url", f"http://127.0.0.1:{free_port()}")
        with pytest.raises(Unavailable):
            agent.invoke(None)

    assert [reply["status"] for reply in told(agent.invoke(None))] == ["rejected"]


def test_a_refusal_goes_back_to_the_model(agent_for):
    state = agent_for(email("not an address")).invoke(TASK)
    assert (state["messages"][-2].status, "invalid-draft" in state["messages"][-2].text) == ("error", True)
