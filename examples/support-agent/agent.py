"""Answer a support ticket with an email that a person approves."""

import argparse
import sys

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from stand_in import StandIn

from exactsend_client import Client, ExactsendError
from exactsend_client.langgraph import approval_tools

PROMPT = "You answer support tickets by email. When an approver asks for changes, find the facts and revise the draft."
TICKET = "From: kim@client.test\nSubject: Where is order 88?\n\nI ordered a lamp last week and have heard nothing."


@tool
def look_up_order(number: int) -> dict[str, object]:
    """The state of an order and its parcel."""
    return {"number": number, "state": "shipped", "tracking": "NL-4471-0088"}


def answer(client: Client, ticket: str, model: str | None) -> str:
    thread: RunnableConfig = {"configurable": {"thread_id": f"ticket-{ticket}"}}
    with SqliteSaver.from_conn_string("support-agent.db") as saver:
        tools = [look_up_order, *approval_tools(client)]
        agent = create_agent(model or StandIn(), tools, system_prompt=PROMPT, checkpointer=saver)
        # With no input, a thread that has begun carries on from its checkpoint.
        begun = agent.get_state(thread).values
        state = agent.invoke(None, thread) if begun else agent.invoke({"messages": [HumanMessage(TICKET)]}, thread)
        while pauses := state.get("__interrupt__"):
            print("Waiting for a person at", pauses[0].value["review_url"], flush=True)
            proposal = client.wait(pauses[0].value["proposal_id"])
            print(f"Revision {proposal.revision.number}: {proposal.status}. {proposal.comment}".strip(), flush=True)
            state = agent.invoke(None, thread)
    return str(state["messages"][-1].text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticket", default="4711", help="the ticket's number")
    parser.add_argument("--model", help="such as openai:gpt-6.1-sol; default: a scripted stand-in")
    options = parser.parse_args()
    try:
        print(answer(Client(), options.ticket, options.model))
    except (ExactsendError, ValueError) as error:
        sys.exit(str(error))
