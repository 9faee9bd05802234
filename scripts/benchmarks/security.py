"""The security gate's share of `check`, on tools that all take text and all get its probes."""

import json
from pathlib import Path

from .measuring import MCPASSAY, row, testbed, typical


def write_tools(count: int) -> str:
    text = {"type": "string", "description": "The words to look for in the records."}
    tools = [
        {
            "name": f"search_shelf_{number}",
            "description": f"Searches shelf {number} for records that hold the given words, newest first.",
            "inputSchema": {"type": "object", "properties": {"query": text}, "required": ["query"]},
            "annotations": {"readOnlyHint": True, "openWorldHint": False},
        }
        for number in range(count)
    ]
    results = {tool["name"]: {"content": [{"type": "text", "text": "No records."}]} for tool in tools}
    path = Path(f"tools-{count}.json").resolve()
    path.write_text(json.dumps({"tools": tools, "results": results}))
    return str(path)


def security() -> None:
    costs = {}
    for count in (20, 200, 2000):
        with testbed("--transport", "http", "--canned", write_tools(count)) as (url, _):
            costs[count] = typical([MCPASSAY, "check", *url], runs=3, exit_codes=(0, 1)).cpu_ms
            if count == 20:
                without = typical([MCPASSAY, "check", "--profile", "dev", *url], exit_codes=(0, 1)).cpu_ms
                row("`check`, 20 tools that are all probed: CPU", costs[count], "ms", at_most=100)
                row("The same without the security gate", without, "ms")
                row("`security` on the same server: CPU", typical([MCPASSAY, "security", *url]).cpu_ms, "ms")
    row("CPU for 2,000 probed tools over CPU for 200", costs[2000] / costs[200], "times", at_most=12)


BENCHMARKS = [security]
