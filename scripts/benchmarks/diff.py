"""Comparing two snapshots, beside a comparison of their lines."""

import json
from pathlib import Path

from .measuring import MCPASSAY, row, typical


def tool(number: int, limit: int) -> dict[str, object]:
    address = {"type": "object", "properties": {"street": {"type": "string"}, "floor": {"type": ["integer", "null"]}}}
    properties = {
        "query": {"type": "string", "description": f"What to look for in shop {number}."},
        "limit": {"type": "integer", "minimum": 1, "maximum": limit},
        "status": {"enum": ["open", "paid", "shipped"]},
        "near": {"anyOf": [{"$ref": "#/$defs/Address"}, {"type": "null"}]},
    }
    schema = {"type": "object", "properties": properties, "required": ["query"], "$defs": {"Address": address}}
    return {"name": f"find_orders_{number}", "description": f"Find the orders of shop {number}.", "inputSchema": schema}


def diff() -> None:
    for name, limit in (("old.json", 100), ("new.json", 50)):
        Path(name).write_text(json.dumps([tool(number, limit) for number in range(2000)], indent=2))
    same = typical([MCPASSAY, "diff", "old.json", "old.json"])
    changed = typical([MCPASSAY, "diff", "old.json", "new.json"], exit_codes=(1,))
    lines = typical(["git", "diff", "--no-index", "old.json", "new.json"], exit_codes=(1,))
    row("`diff`, 2,000 tools, none changed: CPU", same.cpu_ms, "ms")
    row("`diff`, 2,000 tools, each broken and given an example: CPU", changed.cpu_ms, "ms")
    row("The same: peak memory", changed.peak_mib, "MiB")
    row("`git diff` of the same files, which only compares lines: CPU", lines.cpu_ms, "ms")


BENCHMARKS = [diff]
