"""Tools for LangGraph and LangChain that propose, interrupt, and return the outcome on resume."""

from datetime import timedelta
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.prebuilt import ToolRuntime
from langgraph.types import interrupt

from exactsend_client.agents import Reply, Tool, Toolbox, schemas
from exactsend_client.clients import Client

# An approved action is usually out within this time, which saves its agent another interrupt.
_SECONDS_FOR_A_SEND = 5


def approval_tools(
    client: Client, *, within: timedelta | None = None, requested_by: str | None = None
) -> list[BaseTool]:
    """One tool for each action type that the token may use, plus status, revise and cancel.

    The graph needs a checkpointer. An interrupt's value has `proposal_id`, `status` and `review_url`. Resume with any
    value: it is never read. The options are those of `Toolbox`.
    """
    toolbox = Toolbox(client, within=within, requested_by=requested_by)
    return [_adapt(tool, toolbox) for tool in toolbox.tools()]


def _adapt(tool: Tool, toolbox: Toolbox) -> BaseTool:
    def run(runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
        thread = str(runtime.config.get("configurable", {}).get("thread_id", ""))
        # Some models number their calls from 0 in every turn, so the step is part of what names a call.
        step = runtime.config.get("metadata", {}).get("langgraph_step")
        call_id = f"LangGraph thread {thread!r}, step {step}, tool call {runtime.tool_call_id!r}"
        reply = toolbox.call(tool, arguments, scope=thread, call_id=call_id)
        if reply.is_error:
            raise ToolException(reply.text)
        return (reply if tool in (schemas.STATUS, schemas.CANCEL) else _outcome(reply, toolbox)).text

    return StructuredTool(
        name=tool.name, description=tool.description, args_schema=tool.schema, func=run, handle_tool_error=True
    )


def _outcome(reply: Reply, toolbox: Toolbox) -> Reply:
    proposal = reply.proposal
    if proposal and proposal.moving and proposal.status != "pending":
        proposal = toolbox.look(proposal.id, _SECONDS_FOR_A_SEND)
    # On resume the tool runs again from its start, and `interrupt` returns once for each resume so far. Only the
    # server's word above counts, so those values are used up until the graph pauses again.
    while proposal and proposal.moving:
        interrupt({"proposal_id": proposal.id, "status": proposal.status, "review_url": proposal.review_url})
    return Reply(proposal, reply.note)
