#!/usr/bin/env python3
"""Measures what mcpassay costs, beside its peers, and prints the tables of docs/benchmarks.md.

Run it on an idle Linux machine. With arguments, it runs only the benchmarks so named.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OUTSIDE = ROOT / ".outside"
MCPASSAY = str(ROOT / "target/release/mcpassay")
TESTBED = str(ROOT / "target/release/mcpassay-testbed")
BARE = {"PATH": os.environ["PATH"], "GZIP_ALLOWED_DOMAINS": "localhost"}
RUNS = 5
MISSED: list[str] = []


@dataclass
class Cost:
    wall_ms: float
    cpu_ms: float
    peak_mib: float
    exit_code: int


def measure(command: list[str], output: str = os.devnull) -> Cost:
    """CPU and memory include the children that the command waits for."""
    with open(output, "wb") as stdout:
        began = time.perf_counter()
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.DEVNULL, env=BARE)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - began
    child.returncode = os.waitstatus_to_exitcode(status)
    return Cost(wall * 1000, (usage.ru_utime + usage.ru_stime) * 1000, usage.ru_maxrss / 1024, child.returncode)


def typical(command: list[str], runs: int = RUNS, exit_codes: tuple[int, ...] = (0,)) -> Cost:
    """The median times and the highest memory."""
    costs = [measure(command) for _ in range(runs)]
    if any(cost.exit_code not in exit_codes for cost in costs):
        sys.exit(f"{command} ended with {[cost.exit_code for cost in costs]}, so its cost means nothing")
    wall, cpu = statistics.median(cost.wall_ms for cost in costs), statistics.median(cost.cpu_ms for cost in costs)
    return Cost(wall, cpu, max(cost.peak_mib for cost in costs), costs[0].exit_code)


@contextmanager
def testbed(*args: str) -> Iterator[tuple[list[str], int]]:
    """Gives the end of a command line that tests the server, and the server's pid if it serves HTTP."""
    if "stdio" in args:
        yield ["--", TESTBED, *args], 0
        return
    with subprocess.Popen([TESTBED, *args], stdout=subprocess.PIPE, text=True, env=BARE) as server:
        try:
            assert server.stdout is not None
            yield [server.stdout.readline().strip()], server.pid
        finally:
            server.kill()


def cpu_ms_of(pid: int) -> float:
    return sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e6


def row(what: str, figure: float, unit: str, at_most: float | None = None, at_least: float | None = None) -> None:
    target = f"at most {at_most:,g}" if at_most else f"at least {at_least:,g}" if at_least else ""
    if (at_most and figure > at_most) or (at_least and figure < at_least):
        MISSED.append(what)
        target += " (missed)"
    print(f"| {what} | {figure:,.{0 if figure >= 100 else 1}f} {unit} | {target} |", flush=True)


def check() -> None:
    with testbed("--transport", "http", "--tools", "20") as (url, pid):
        before = cpu_ms_of(pid)
        ours = typical([MCPASSAY, "check", *url])
        server_ms = (cpu_ms_of(pid) - before) / RUNS
        suite = [str(OUTSIDE / "node/bin/node"), str(OUTSIDE / "node_modules/.bin/conformance"), "server", "--url"]
        # It fails every ordinary server, for want of its specially named tools.
        theirs = typical([*suite, *url, "--requirements", "2026-07-28"], runs=3, exit_codes=(0, 1))
    row("`check`, 20 tools over HTTP, both eras: CPU", ours.cpu_ms, "ms", at_most=100)
    row("The same: peak memory", ours.peak_mib, "MiB", at_most=40)
    row("The same: wall time", ours.wall_ms, "ms")
    row("The same: wall time in which neither side computes", max(ours.wall_ms - ours.cpu_ms - server_ms, 0), "ms", 50)
    row("Official conformance suite, same server, one era: CPU", theirs.cpu_ms, "ms")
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
    """mcpassay's own peak is read from /proc, since the server's would otherwise count too."""
    faults = subprocess.run([TESTBED, "--list-faults"], capture_output=True, text=True, check=True).stdout
    kinds = ("endless-", "-flood", "huge-", "deep-nesting", "ref-", "pathological-")
    peaks = {}
    for args in (line.split() for line in faults.splitlines()):
        if args[-1] != "endless-progress" and any(kind in args[-1] for kind in kinds):
            with testbed(*args) as (target, _):
                peaks[args[-1]] = own_peak_mib([MCPASSAY, "check", "--timeout", "5s", *target])
    worst = max(peaks, key=lambda name: peaks[name])
    row(f"`check`, worst of {len(peaks)} hostile or huge servers (`{worst}`): peak memory", peaks[worst], "MiB", 300)


def own_peak_mib(command: list[str]) -> float:
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=BARE) as child:
        while child.poll() is None:
            lines = Path(f"/proc/{child.pid}/status").read_text().splitlines()
            peak = max([peak, *(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))])
            time.sleep(0.002)
    return peak / 1024


def main() -> None:
    benchmarks: list[Callable[[], None]] = [check, scaling, everything, lint, fuzz, hostile]
    names = [benchmark.__name__ for benchmark in benchmarks]
    if not set(sys.argv[1:]) <= set(names):
        sys.exit(f"the benchmarks are {', '.join(names)}")
    subprocess.run([ROOT / "scripts/install-outside"], stdout=sys.stderr, check=True)
    subprocess.run(["cargo", "build", "--release", "--workspace", "--locked"], cwd=ROOT, check=True)
    print("| Measure | Figure | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for benchmark in benchmarks:
            if benchmark.__name__ in (sys.argv[1:] or names):
                benchmark()
    if MISSED:
        sys.exit(f"missed: {'; '.join(MISSED)}")


if __name__ == "__main__":
    main()
