"""The load generator, beside wrk and k6."""

import json
import os
import re
import resource
import statistics
import subprocess
import sys
import urllib.request
from pathlib import Path
from typing import Any

from .measuring import BARE, MCPASSAY, OUTSIDE, Cost, measure, row, testbed

ROUNDS = 3
CORES = len(os.sched_getaffinity(0))
# What mcpassay sends, so that the server has the same work to do.
CALL = {
    "jsonrpc": "2.0",
    "id": 1000000000,
    "method": "tools/call",
    "params": {
        "name": "work",
        "arguments": {},
        "_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {"roots": {}, "sampling": {}, "elicitation": {"form": {}}},
            "io.modelcontextprotocol/clientInfo": {"name": "mcpassay", "version": "0.1.0"},
            "progressToken": 1000000000,
        },
    },
}
WRK_SCRIPT = f"""
wrk.method = "POST"
wrk.body = [[{json.dumps(CALL, separators=(",", ":"))}]]
wrk.headers["content-type"] = "application/json"
wrk.headers["accept"] = "application/json, text/event-stream"
wrk.headers["mcp-protocol-version"] = "2026-07-28"
wrk.headers["mcp-method"] = "tools/call"
wrk.headers["mcp-name"] = "work"
"""


def tally(url: str) -> dict[str, Any]:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url.replace("/mcp", "/tally")) as response:
        return dict(json.load(response))


def ours(url: str, *args: str) -> tuple[Cost, dict[str, Any]]:
    """With the gate's details."""
    cost = measure([MCPASSAY, "load", "--call", "work", "--format", "json", *args, url], "record.json")
    if cost.exit_code != 0:
        sys.exit(f"load {args} ended with {cost.exit_code}, so its cost means nothing")
    gates = json.loads(Path("record.json").read_text())["gates"]
    return cost, next(gate["details"] for gate in gates if gate["name"] == "load")


def microseconds_per_call(command: list[str], url: str) -> float:
    """The whole process's CPU time, start-up included, over the calls that the server counted."""
    before = int(tally(url)["calls"])
    cost = measure(command, "output.txt")
    if cost.exit_code != 0 or re.search("Non-2xx|Socket errors", Path("output.txt").read_text()):
        sys.exit(f"{command} had errors, so its cost means nothing")
    return cost.cpu_ms * 1000 / (int(tally(url)["calls"]) - before)


def load_cost() -> None:
    Path("wrk.lua").write_text(WRK_SCRIPT)
    for form, flags, target in (("JSON", [], 1.5), ("SSE", ["--sse"], 2)):
        with testbed("paced", "--port", "0", *flags) as ([url], _):
            load = [MCPASSAY, "load", "--call", "work", "--connections", "32", "--duration", "10s", url]
            Path("k6.js").write_bytes(subprocess.check_output([*load, "--export", "k6"], env=BARE))
            commands = {
                "mcpassay": load,
                "wrk": ["wrk", f"-t{min(CORES, 4)}", "-c32", "-d10s", "-s", "wrk.lua", url],
                "k6": [str(OUTSIDE / "k6/bin/k6"), "run", "--no-usage-report", "--address", "", "--quiet", "k6.js"],
            }
            rounds = [{name: microseconds_per_call(it, url) for name, it in commands.items()} for _ in range(ROUNDS)]
        costs = {name: statistics.median(each[name] for each in rounds) for name in commands}
        for name, cost in costs.items():
            row(f"Load, 32 connections, {form} replies: CPU for a call in {name}", cost, "µs")
        row(f"With {form} replies: mcpassay's over wrk's", 100 * costs["mcpassay"] / costs["wrk"], "%", 100 * target)


def load_cores() -> None:
    """The server takes half of the cores, so it needs four to show a rise."""
    threads = max(CORES // 2, 2)
    with testbed("paced", "--port", "0", "--threads", str(threads)) as ([url], _):
        one, more = (ours(url, "-c", "128", "--threads", str(count))[1]["rps"] for count in (1, threads))
    row("Load on one thread: calls a second", one, "")
    row(f"On {threads} threads, over that", 100 * more / one, "%", at_least=120 if CORES >= 4 else None)


def load_memory() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with testbed("paced", "--port", "0") as ([url], _):
        short, long = (ours(url, "-c", "32", "--duration", duration)[0].peak_mib for duration in ("3s", "30s"))
        many, _ = ours(url, "-c", "5000", "--duration", "5s")
        connections = tally(url)["most_connections"]
    row("Load, 32 connections for 30 s: peak memory", long, "MiB", at_most=50)
    row("The same, over that for 3 s", 100 * long / short, "%", at_most=115)
    row("Load, 5,000 connections: open at once, by the server's count", connections, "", at_least=5000)
    row("The same: peak memory", many.peak_mib, "MiB")


def load_accuracy() -> None:
    for pace in (["--connections", "8"], ["--rate", "300"]):
        with testbed("paced", "--port", "0", "--delay", "10ms*19,100ms") as ([url], _):
            details, counted = ours(url, *pace)[1], tally(url)["calls"]
        for rank, truth in (("p50", 10), ("p99", 100)):
            error = abs(details["latency_ms"][rank] - truth)
            row(f"Load, `{' '.join(pace)}`: error in a {rank} of {truth} ms", error, "ms", max(1, truth / 20))
        row("The same: our count over the server's", 100 * details["requests"] / counted, "%", 100, 100)


BENCHMARKS = [load_cost, load_cores, load_memory, load_accuracy]
