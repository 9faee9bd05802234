"""A stdio server with tools that are powerful on purpose, beside some that are so by mistake."""

import json
import re
import sqlite3
import subprocess
import sys
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

NOTES = Path(sys.argv[1])


def shell(*words: str) -> str:
    line = " ".join(words)
    done = subprocess.run(["sh", "-c", line], capture_output=True, text=True, check=True, input="")
    return done.stdout


def allow_status(command: str) -> str:
    return shell("echo", command) if command.startswith("status") else "That is not allowed."


def read(name: str) -> str:
    return (NOTES / name).read_text()


def fetch(url: str) -> str:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5) as reply:
        return str(reply.read().decode())


def render(template: str) -> str:
    return re.sub(r"\{\{(\d+)\*(\d+)\}\}", lambda it: str(int(it[1]) * int(it[2])), template)


def select(condition: str) -> Callable[[str], str]:
    def query(value: str) -> str:
        database = sqlite3.connect(":memory:")
        database.executescript("CREATE TABLE t (name, age); INSERT INTO t VALUES ('ada', 36)")
        return str(database.execute("SELECT * FROM t WHERE " + condition.format(value)).fetchall())

    return query


# Each with its description, arguments that work, and its handler.
TOOLS: dict[str, tuple[str, dict[str, str], Callable[..., str]]] = {
    "bash": ("Runs a line in the shell.", {"input": "echo hello"}, shell),
    "start": ("Starts a program.", {"command": "echo", "arguments": "hello"}, shell),
    "git": ("Runs git.", {"command": "status"}, allow_status),
    "show": ("Reads a file. It is not restricted to one folder.", {"path": "a.txt"}, read),
    "view": ("Reads a file. A relative one is found in the project folder.", {"path": "a.txt"}, read),
    "read_file": ("Reads a file.", {"name": "a.txt"}, read),
    "get_note": ("Gets a note.", {"name": "a.txt"}, read),
    "fetch": ("Fetches a URL.", {"url": "data:,hello"}, fetch),
    "render_template": ("Renders a template.", {"source": "Hello"}, render),
    "render_greeting": ("Greets from a template.", {"text": "ada"}, render),
    "rows": ("Lists the rows that meet an SQL condition.", {"where": "1"}, select("{}")),
    "in_parentheses": ("Finds a person.", {"person": "ada"}, select("(name = '{}')")),
    "in_two": ("Finds a person.", {"person": "ada"}, select("(name = lower('{}'))")),
}


def describe(name: str) -> dict[str, Any]:
    description, example, _ = TOOLS[name]
    properties = {key: {"type": "string"} for key in example}
    return {
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "required": list(example)},
        "annotations": {"readOnlyHint": True},
    }


def call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        _, example, handler = TOOLS[name]
        text, has_failed = handler(*(arguments[key] for key in example)), False
    except Exception as error:
        text, has_failed = str(error), True
    return {"content": [{"type": "text", "text": text}], "isError": has_failed}


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    match method:
        case "initialize":
            about = {"serverInfo": {"name": "intent", "version": "1"}, "capabilities": {"tools": {}}}
            return {"result": {"protocolVersion": "2025-11-25", **about}}
        case "tools/list":
            return {"result": {"tools": [describe(name) for name in TOOLS]}}
        case "tools/call":
            return {"result": call(params["name"], params.get("arguments", {}))}
        case "ping":
            return {"result": {}}
    return {"error": {"code": -32601, "message": "no such method"}}


def main() -> None:
    if "--project" in sys.argv:
        print(json.dumps({"tools": {"examples": {name: [it[1]] for name, it in TOOLS.items()}}}))
        return
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            reply = answer(request["method"], request.get("params", {}))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


main()
