"""An ordinary notes server on the Python SDK.

Usage: python python_sdk.py stdio | http PORT | sse PORT
"""

import sys
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ResourceNotFoundError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

server = MCPServer("python-sdk-notes", version="1.0.0")
notes = {"welcome": "Notes are kept until the server stops."}
READ_ONLY = ToolAnnotations(read_only_hint=True, open_world_hint=False)
REPLACES = ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=True, open_world_hint=False)


class Counts(BaseModel):
    words: int
    characters: int


@server.tool(annotations=READ_ONLY, structured_output=False)
def list_notes() -> str:
    """List the names of all saved notes, one on each line."""
    return "\n".join(notes)


@server.tool(annotations=READ_ONLY)
def count_words(text: Annotated[str, Field(description="The text to measure.")]) -> Counts:
    """Count the words and the characters in a text."""
    return Counts(words=len(text.split()), characters=len(text))


@server.tool(annotations=REPLACES)
def save_note(
    name: Annotated[str, Field(description="The name to save the note under.")],
    text: Annotated[str, Field(description="The text of the note.")],
) -> str:
    """Save a note, replacing any note of the same name."""
    notes[name] = text
    return f"Saved {name}."


@server.resource("notes://about", mime_type="text/plain")
def about() -> str:
    """What this server is for."""
    return "A place for short notes."


@server.resource("notes://note/{name}", mime_type="text/plain")
def note(name: str) -> str:
    """The text of one note."""
    if name not in notes:
        raise ResourceNotFoundError(f"No note is named {name}.")
    return notes[name]


@server.prompt()
def draft_note(topic: Annotated[str, Field(description="What the note is about.")]) -> str:
    """Ask for a short note on a topic."""
    return f"Write a short note about {topic}."


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["stdio"]:
            server.run("stdio")
        case ["http", port]:
            server.run("streamable-http", host="127.0.0.1", port=int(port))
        case ["sse", port]:
            server.run("sse", host="127.0.0.1", port=int(port))
        case _:
            sys.exit(__doc__)
