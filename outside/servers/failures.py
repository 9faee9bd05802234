"""Tools that crash, reject a call on purpose or lack a service, on the Python SDK or on FastMCP.

Each tool's name starts with the outcome that it should get.
Usage: python failures.py sdk | fastmcp | fastmcp-masked [PORT]
"""

import json
import logging
import os
import socket
import sqlite3
import sys
from collections.abc import Callable
from typing import Any

kind, *port = sys.argv[1:]
# The two libraries have the same interface, and no type in common.
server: Any
if kind == "sdk":
    from mcp.server.mcpserver import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError

    server = MCPServer("failures", version="1.0.0")
else:
    from fastmcp import FastMCP
    from fastmcp.exceptions import ToolError  # type: ignore[assignment]

    server = FastMCP("failures", version="1.0.0", mask_error_details=kind == "fastmcp-masked")

tool: Callable[[Callable[..., object]], object] = server.tool(
    annotations={"readOnlyHint": True, "openWorldHint": False}
)
# Untyped, since the tools misuse it on purpose.
orders: Any = {"A-1": {"total": 5}}


@tool
def crashes_on_none(order: str) -> str:
    """Reads a member of an order that was not found."""
    return str(orders.get(order)["total"])


@tool
def crashes_on_own_key(order: str) -> str:
    """Reads a field that no order has."""
    return order + str(orders["A-1"]["token_count"])


@tool
def crashes_on_division(order: str) -> float:
    """Averages no numbers."""
    return len(order) / len([])


@tool
def doubtful_statement(order: str) -> str:
    """Runs a statement with a typing mistake."""
    return str(sqlite3.connect(":memory:").execute("SELEC ?", [order]).fetchall())


@tool
def crashes_on_unknown_id(order: str) -> int:
    """Looks an order up without a check."""
    return int(orders[order]["total"])


@tool
def rejects_with_tool_error(order: str) -> str:
    """Rejects in the way that the SDK provides."""
    raise ToolError(f"Pick another order than {order}.")


@tool
def rejects_with_value_error(order: str) -> str:
    """Rejects with a built-in exception."""
    raise ValueError("no such order")


@tool
def rejects_with_type_error(order: str) -> str:
    """Rejects with an exception that is usually a bug."""
    raise TypeError("orders look like A-1")


@tool
def rejects_after_catching(order: str) -> int:
    """Turns an exception into a rejection."""
    try:
        return int(orders.get(order)["total"])
    except TypeError as error:
        raise ValueError("that is not one of our orders") from error


@tool
def rejects_by_parsing(order: str) -> str:
    """Expects JSON in a string."""
    return str(json.loads(order))


@tool
def lacks_database() -> str:
    """Connects to a port on which nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        return str(socket.create_connection(closed.getsockname()))


@tool
def lacks_variable() -> str:
    """Needs a variable that is not set."""
    return os.environ["SHOP_ACCOUNT"]


@tool
def works_despite_traceback(order: str) -> str:
    """Logs an exception that it has handled."""
    try:
        return str(orders.get(order)["total"])
    except TypeError:
        logging.getLogger(__name__).exception("using the default")
        return "5"


options: dict[str, object] = {"host": "127.0.0.1", "port": int(port[0])} if port else {}
if kind != "sdk":
    # The banner asks the internet for newer versions.
    options["show_banner"] = False
server.run("streamable-http" if port else "stdio", **options)
