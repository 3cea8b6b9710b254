"""One scripted model, in each framework's form. It acts only on what the tools tell it."""

import json
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from tests.client.stage import DRAFT


class Script:
    """With a `deadline` in seconds, it asks for a window that closes that soon."""

    def __init__(self, target, deadline=None):
        self.target, self.deadline = target, deadline

    def move(self, reply):
        """A tool's name and arguments, or the final answer, which is the last reply."""
        if reply is None:
            closes = self.deadline and (datetime.now(UTC) + timedelta(seconds=self.deadline)).isoformat()
            return "propose_email_send", {"target": self.target, "draft": DRAFT, "not_after": closes}
        told = json.loads(reply)
        if told.get("status") == "changes_requested":
            draft = told["draft"] | {"body": f"{told['draft']['body']} ({told['approver_comment']})"}
            return "revise_proposal", {"proposal_id": told["proposal_id"], "revision": told["revision"], "draft": draft}
        if "proposal_status tells you" in told.get("message", ""):
            return "proposal_status", {"proposal_id": told["proposal_id"], "wait_seconds": 30}
        return reply

    def for_langchain(self):
        from langchain_core.messages import AIMessage

        def respond(messages):
            move = self.move(messages[-1].text if messages[-1].type == "tool" else None)
            return AIMessage(move) if isinstance(move, str) else calling(move)

        return chat_model(respond)

    def for_openai(self):
        from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

        def respond(call):
            output = call.input[-1].get("output")
            move = self.move(output and output[0]["text"])
            return [assistant_message(move) if isinstance(move, str) else function_call(*move, call_id=uuid4().hex)]

        return ScriptedModel([ModelStep.respond(respond)] * 10)

    def for_pydantic(self):
        from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
        from pydantic_ai.models.function import FunctionModel

        def respond(messages, _info):
            part = messages[-1].parts[-1]
            move = self.move(part.model_response_str() if part.part_kind == "tool-return" else None)
            return ModelResponse([TextPart(move) if isinstance(move, str) else ToolCallPart(*move)])

        return FunctionModel(respond)


def calling(*calls):
    from langchain_core.messages import AIMessage

    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": uuid4().hex} for name, arguments in calls])


def chat_model(respond):
    from langchain_core.language_models import BaseChatModel
    from langchain_core.outputs import ChatGeneration, ChatResult

    class Model(BaseChatModel):
        _llm_type = property(lambda self: "scripted")

        def bind_tools(self, *args, **kwargs):
            return self

        def _generate(self, messages, *args, **kwargs):
            return ChatResult(generations=[ChatGeneration(message=respond(messages))])

    return Model()
