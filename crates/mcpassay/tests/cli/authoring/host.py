"""A host on the Python SDK, for the testbed. Usage: python host.py URL | COMMAND [ARG...]"""

import asyncio
import sys

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult


async def decline(_context: object, _params: object) -> ElicitResult:
    return ElicitResult(action="decline")


async def converse(command: str, *args: str) -> None:
    server = command if command.startswith("http") else StdioServerParameters(command=command, args=list(args))
    async with Client(server, elicitation_callback=decline) as client:
        await client.list_tools()
        await client.call_tool("add", {"a": 2, "b": 3})
        await client.call_tool("ask_user", {})
        await client.call_tool("fail", {})
        await client.read_resource(str((await client.list_resources()).resources[0].uri))


asyncio.run(converse(*sys.argv[1:]))
