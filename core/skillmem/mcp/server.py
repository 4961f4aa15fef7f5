"""The MCP server on stdio. The SDK takes a second to import, so nothing on a hook's path may import this."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import anyio
import psutil  # noqa: F401  An upgrade may delete it while we run, so it is loaded before it is needed
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from skillmem import __version__
from skillmem.home import Home
from skillmem.mcp import stdin as mcp_stdin
from skillmem.mcp.questions import CallRunner
from skillmem.mcp.schemas import INSTRUCTIONS, TOOLS
from skillmem.mcp.session import Asker, Session, encode
from skillmem.resident import Resident


def describe_tools() -> list[types.Tool]:
    # Nothing is destructive, since every change keeps its history. Codex asks before a tool that says otherwise.
    return [
        types.Tool(
            name=name,
            title=spec.title,
            description=spec.description,
            input_schema=spec.input_schema,
            _meta={"anthropic/alwaysLoad": spec.eager},
            annotations=types.ToolAnnotations(
                read_only_hint=spec.read_only,
                destructive_hint=False,
                idempotent_hint=name != "mem_reinforce",
                open_world_hint=False,
            ),
        )
        for name, spec in TOOLS.items()
    ]


def build(session: Session) -> Server[Any]:
    runner = CallRunner()

    async def list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=describe_tools())

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        # Under either protocol generation, the SDK puts the client's name here.
        client = context.session.client_params
        name = client.client_info.name if client and client.client_info else ""

        def work(asker: Asker) -> types.CallToolResult:
            result, failed = session.call(params.name, params.arguments or {}, name, dict(context.meta or {}), asker)
            # One text block and no structured content: that would be a second route to the model.
            return types.CallToolResult(content=[types.TextContent(type="text", text=encode(result))], is_error=failed)

        return await runner.run(context, params, work)

    return Server(
        "skillmem", version=__version__, instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )


def serve(home: Home, env: Mapping[str, str], folder: Path | None, *, folder_is_named: bool) -> None:
    """Serve until stdin ends."""
    server = build(Session(home, env, folder, folder_is_named=folder_is_named))

    async def run() -> None:
        async def refuse(line: mcp_stdin.TooLarge) -> None:
            error = types.ErrorData(code=types.INVALID_REQUEST, message=line.message)
            await outgoing.send(SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=line.request_id, error=error)))

        # The SDK only iterates over it.
        stdin = cast("anyio.AsyncFile[str]", mcp_stdin.lines(mcp_stdin.claim_stdin(), refuse))
        async with stdio_server(stdin) as (incoming, outgoing):
            with Resident(home, env):
                await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)
