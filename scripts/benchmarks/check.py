"""The gates that need no set-up."""

import json
import subprocess
import sys
from pathlib import Path

from .measuring import (
    MCPASSAY,
    OFFICIAL_SUITE,
    OUTSIDE,
    RUNS,
    TESTBED,
    capped,
    cpu_ms_of,
    measure,
    row,
    testbed,
    typical,
)


def check() -> None:
    with testbed("--transport", "http", "--tools", "20") as (url, pid):
        before = cpu_ms_of(pid)
        ours = typical([MCPASSAY, "check", *url])
        server_ms = (cpu_ms_of(pid) - before) / RUNS
        # It fails every ordinary server, for want of its specially named tools.
        theirs = typical([*OFFICIAL_SUITE, *url, "--requirements", "2026-07-28"], runs=3, exit_codes=(0, 1))
    row("`check`, 20 tools over HTTP, with and without a handshake: CPU", ours.cpu_ms, "ms", at_most=100)
    row("The same: peak memory", ours.peak_mib, "MiB", at_most=40)
    row("The same: wall time", ours.wall_ms, "ms")
    row("The same: wall time in which neither side computes", max(ours.wall_ms - ours.cpu_ms - server_ms, 0), "ms", 50)
    row("Official conformance suite, same server, one revision: CPU", theirs.cpu_ms, "ms")
    row("The same: peak memory", theirs.peak_mib, "MiB")


def scaling() -> None:
    costs = {}
    for tools in (200, 2000, 5000):
        with testbed("--transport", "http", "--tools", str(tools), "--page-size", "100") as (url, _):
            costs[tools] = typical([MCPASSAY, "check", *url], runs=3)
        row(f"`check`, {tools:,} tools: CPU", costs[tools].cpu_ms, "ms")
    row("CPU for 2,000 tools over CPU for 200", costs[2000].cpu_ms / costs[200].cpu_ms, "times", at_most=12)
    row("`check`, 5,000 tools: peak memory", costs[5000].peak_mib, "MiB", at_most=300)


def everything() -> None:
    server = [str(OUTSIDE / "node_modules/.bin/mcp-server-everything"), "stdio"]
    bare, ours = typical(server), typical([MCPASSAY, "check", "--", *server])
    row("server-everything, started with stdin closed: wall time", bare.wall_ms, "ms")
    row("`check` of server-everything over stdio: wall time", ours.wall_ms, "ms")
    row("The same, in bare starts", ours.wall_ms / bare.wall_ms, "starts", at_most=8)


def lint() -> None:
    with testbed("--transport", "stdio", "--tools", "2000") as (command, _):
        measure([MCPASSAY, "list", "--format", "json", *command], output="surface.json")
    cost = typical([MCPASSAY, "lint", "--snapshot", "surface.json"])
    row("`lint --snapshot`, 2,000 tools: wall time", cost.wall_ms, "ms", at_most=1000)


def fuzz() -> None:
    with testbed("--transport", "stdio", "--tools", "20") as (command, _):
        cost = measure([MCPASSAY, "fuzz", "--duration", "5s", "--format", "json", *command], output="fuzz.json")
    gate = next(gate for gate in json.loads(Path("fuzz.json").read_text())["gates"] if gate["name"] == "fuzz")
    row("`fuzz`, 20 tools over stdio", gate["details"]["cases"] / cost.wall_ms * 1000, "cases/s", at_least=2000)


def hostile() -> None:
    faults = subprocess.run([TESTBED, "--list-faults"], capture_output=True, text=True, check=True).stdout
    kinds = ("endless-", "-flood", "huge-", "deep-nesting", "ref-", "pathological-")
    peaks = {}
    for args in (line.split() for line in faults.splitlines()):
        if args[-1] != "endless-progress" and any(kind in args[-1] for kind in kinds):
            with testbed(*args) as (target, _):
                cost, said = capped([MCPASSAY, "check", "--timeout", "5s", *target])
            if cost.exit_code not in (0, 1, 3):
                sys.exit(f"{args[-1]} ended with {cost.exit_code} under the caps: {said}")
            peaks[args[-1]] = cost.peak_mib
    worst = max(peaks, key=lambda name: peaks[name])
    row(f"`check`, worst of {len(peaks)} hostile or huge servers (`{worst}`): peak memory", peaks[worst], "MiB", 300)


BENCHMARKS = [check, scaling, everything, lint, fuzz, hostile]
