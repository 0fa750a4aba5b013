"""Offers the memory and rollback tools over standard input and output, to any MCP client."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from backtrail import __version__, api
from backtrail.errors import BacktrailError, PausedError, explained
from backtrail.hosts import tools
from backtrail.hosts.hooks.adapter import SERVER, SESSION_ARGUMENT, caller_of
from backtrail.hosts.routing import root_for
from backtrail.hosts.transcript import dig
from backtrail.memory.model import ToolResult, ToolSpec
from backtrail.settings import Places
from backtrail.text.display import plain


def _describe(tool: ToolSpec) -> types.Tool:
    # Hosts check the arguments after a hook has added the session to them.
    schema = {key: value for key, value in tool.schema.items() if key != "additionalProperties"}
    hints = types.ToolAnnotations(
        read_only_hint=tool.read_only,
        destructive_hint=tool.name == tools.APPLY,
        open_world_hint=False,
    )
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=schema, annotations=hints
    )


@dataclass
class ToolServer:
    places: Places
    folder: str
    host: str
    session: str
    """For calls that do not say whose they are."""

    def run(self) -> None:
        asyncio.run(self._serve())

    async def _serve(self) -> None:
        server = Server(
            SERVER, version=__version__, on_list_tools=self._list, on_call_tool=self._call
        )
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    async def _list(self, *_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[*map(_describe, tools.TOOLS)])

    async def _call(
        self, context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        arguments = dict(call.arguments or {})
        # One server outlives many sessions, so each call is asked whose it is.
        stamped = dig(arguments.pop(SESSION_ARGUMENT, None))
        session = dig(context.meta, "sessionId") or stamped
        result = await asyncio.to_thread(self._run_tool, call.name, arguments, session)
        text = result.text.encode(errors="replace").decode()
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)], is_error=result.is_error
        )

    def _announced_by(self, name: str, arguments: Mapping[str, Any]) -> str | None:
        root = root_for(self.places, self.session, self.folder)
        with explained(), api.open(root, home=self.places.home) as workspace:
            return caller_of(workspace, self.host, name, arguments)

    def _run_tool(self, name: str, arguments: Mapping[str, Any], session: str | None) -> ToolResult:
        try:
            session = session or self._announced_by(name, arguments) or self.session
            root = root_for(self.places, session, self.folder)
            with explained(), api.open(root, home=self.places.home) as workspace:
                with suppress(PausedError):
                    workspace.recorder.start_session(session, self.host)
                return tools.run(workspace, name, arguments, session)
        except BacktrailError as error:
            return ToolResult(plain(str(error)), is_error=True)
        except Exception as error:
            logging.exception("%s failed", name)
            return ToolResult(f"Backtrail has a bug: {type(error).__name__}.", is_error=True)
