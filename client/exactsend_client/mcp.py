"""An MCP server whose tools propose, revise and cancel. None of them can approve."""

from datetime import timedelta
from importlib.metadata import version
from typing import Any

from anyio import CapacityLimiter, to_thread
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from exactsend_client import errors
from exactsend_client.agents import INSTRUCTIONS, Reply, Tool, Toolbox, replies, schemas
from exactsend_client.clients import Client


def create_server(client: Client, *, within: timedelta | None = None, requested_by: str | None = None) -> Server[Any]:
    """The options are those of `Toolbox`."""
    toolbox = Toolbox(client, within=within, requested_by=requested_by)
    known: dict[str, Tool] = {}

    def refresh() -> list[Tool]:
        tools = toolbox.tools()
        known.update({tool.name: tool for tool in tools})
        return tools

    def answer(name: str, arguments: dict[str, Any]) -> Reply:
        try:
            if name not in known:
                refresh()
            if name not in known:
                return Reply(note=replies.REFUSED.format(why=f"There is no tool {name!r}. Use: {', '.join(known)}."))
            return toolbox.call(known[name], arguments)
        except errors.Refused as error:
            return Reply(note=replies.REFUSED.format(why=error))
        except errors.ExactsendError as error:
            return Reply(note=replies.NO_ANSWER.format(why=error))

    async def list_tools(_context: ServerRequestContext[Any], _params: object) -> types.ListToolsResult:
        try:
            return types.ListToolsResult(tools=[_declare(tool) for tool in await to_thread.run_sync(refresh)])
        except errors.ExactsendError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None

    async def call_tool(_context: ServerRequestContext[Any], call: types.CallToolRequestParams) -> types.CallToolResult:
        # A limiter of its own, so that calls which wait cannot use up the threads that read and write stdio.
        reply = await to_thread.run_sync(
            answer, call.name, call.arguments or {}, abandon_on_cancel=True, limiter=CapacityLimiter(1)
        )
        return types.CallToolResult(content=[types.TextContent(type="text", text=reply.text)], is_error=reply.is_error)

    return Server(
        "exactsend",
        version=version("exactsend-client"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def serve_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _declare(tool: Tool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool == schemas.STATUS,
        # A type with a direct policy can run without a vote.
        destructive_hint=bool(tool.action_type and not tool.action_type.reversible),
        idempotent_hint=True,
        open_world_hint=tool.action_type is not None,
    )
    return types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema, annotations=hints)
