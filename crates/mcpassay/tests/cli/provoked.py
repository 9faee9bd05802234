"""A stdio server that gives back what it was told earlier, and logs a line that it cannot read."""

import json
import sys

TOOL = {
    "name": "note",
    "description": "Keeps a note in memory and lists the earlier ones.",
    "annotations": {"readOnlyHint": True},
    "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
}
OPENING = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "notes", "version": "1.0.0"},
}
notes = ["a first note", *sys.argv[1:]]


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def answer(method: str, params: dict) -> dict:
    if method == "tools/call":
        earlier = " and ".join(notes)
        notes.append(str(params.get("arguments", {}).get("text")))
        return {"result": {"content": [{"type": "text", "text": earlier}]}}
    result = {"initialize": OPENING, "tools/list": {"tools": [TOOL]}, "ping": {}}.get(method)
    return {"error": {"code": -32601, "message": "No such method"}} if result is None else {"result": result}


for line in sys.stdin:
    try:
        request = json.loads(line)
        reply = answer(request["method"], request.get("params", {}))
        if "id" in request:
            send(id=request["id"], **reply)
    except (ValueError, KeyError, TypeError, AttributeError):
        send(method="notifications/message", params={"level": "error", "data": "Bad message"})
