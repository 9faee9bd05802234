"""An ordinary shopping-list server on FastMCP.

Usage: python fastmcp_sdk.py stdio | http PORT | sse PORT
"""

import sys
from dataclasses import dataclass
from typing import Annotated

from fastmcp import FastMCP

server = FastMCP("fastmcp-shopping", version="1.0.0")
quantities = {"apples": 3}
READ_ONLY = {"readOnlyHint": True, "openWorldHint": False}


@dataclass
class Stock:
    listed: bool
    quantity: int


@server.tool(annotations=READ_ONLY, output_schema=None)
def list_items() -> str:
    """List the items on the shopping list, one on each line."""
    return "\n".join(quantities)


@server.tool(annotations=READ_ONLY)
def check_item(item: Annotated[str, "The item to look for."]) -> Stock:
    """Say whether an item is on the shopping list, and how many are wanted."""
    return Stock(listed=item in quantities, quantity=quantities.get(item, 0))


@server.tool(annotations={"readOnlyHint": False, "destructiveHint": False, "openWorldHint": False})
def add_item(item: Annotated[str, "The item to buy."], quantity: Annotated[int, "How many more to buy."] = 1) -> int:
    """Add an item to the shopping list, and return how many are now wanted."""
    quantities[item] = quantities.get(item, 0) + quantity
    return quantities[item]


@server.resource("shopping://about", mime_type="text/plain")
def about() -> str:
    """What this server is for."""
    return "A shopping list that lasts until the server stops."


@server.resource("shopping://item/{item}", mime_type="text/plain")
def wanted(item: str) -> str:
    """How many of one item are wanted: 0 if it is not on the list."""
    return str(quantities.get(item, 0))


@server.prompt
def plan_meal(dish: Annotated[str, "The dish to cook."]) -> str:
    """Ask what to buy for a dish."""
    return f"What should I buy to cook {dish}?"


if __name__ == "__main__":
    # The banner asks the internet for newer versions, so it stays off.
    match sys.argv[1:]:
        case ["stdio"]:
            server.run("stdio", show_banner=False)
        case ["http", port]:
            server.run("http", show_banner=False, host="127.0.0.1", port=int(port))
        case ["sse", port]:
            server.run("sse", show_banner=False, host="127.0.0.1", port=int(port))
        case _:
            sys.exit(__doc__)
