"""A script in the place of a model, so that the example runs without an API key."""

import json
from typing import Any, Self
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult

SUBJECT = "Re: Where is order 88?"


class StandIn(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "stand-in"

    def bind_tools(self, *args: Any, **kwargs: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        results = [json.loads(message.text) for message in messages if isinstance(message, ToolMessage)]
        return ChatResult(generations=[ChatGeneration(message=next_move(results))])


def next_move(results: list[dict[str, Any]]) -> AIMessage:
    if not results:
        draft = {"subject": SUBJECT, "body": "Hello Kim,\n\nYour order is on its way."}
        return call("propose_email_send", target="kim@client.test", draft=draft, reason="Kim asks about order 88.")
    latest = results[-1]
    if latest.get("status") == "changes_requested" and "about_this_call" not in latest:
        return call("look_up_order", number=88)
    if "tracking" in latest:
        asked = results[-2]
        draft = {"subject": SUBJECT, "body": f"{asked['draft']['body']} The tracking number is {latest['tracking']}."}
        return call("revise_proposal", proposal_id=asked["proposal_id"], revision=asked["revision"], draft=draft)
    if latest.get("happened") == "yes":
        return AIMessage("The reply to Kim has been sent.")
    return AIMessage(latest.get("message") or latest["about_this_call"])


def call(name: str, **arguments: Any) -> AIMessage:
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": uuid4().hex}])
