"""A server on the 1.x Python SDK, as its README has it: `python_sdk.py PORT [--users]`."""

import sys

from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.fastmcp import FastMCP
from mcp.types import ToolAnnotations

PORT = int(sys.argv[1])
USERS = {"token-of-first-71c2": "first", "token-of-second-9e04": "second"}


class Verifier:
    async def verify_token(self, token: str) -> AccessToken | None:
        user = USERS.get(token)
        return AccessToken(token=token, client_id=user, scopes=[]) if user else None


if "--users" in sys.argv:
    origin = f"http://127.0.0.1:{PORT}"
    auth = AuthSettings(issuer_url=origin, resource_server_url=f"{origin}/mcp")
    server = FastMCP("flawed", port=PORT, token_verifier=Verifier(), auth=auth)
else:
    server = FastMCP("flawed", port=PORT)


@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


server.run("streamable-http")
