"""Running a command, and printing what it cost."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OUTSIDE = ROOT / ".outside"
MCPASSAY = str(ROOT / "target/release/mcpassay")
TESTBED = str(ROOT / "target/release/mcpassay-testbed")
OFFICIAL_SUITE = [str(OUTSIDE / "node/bin/node"), str(OUTSIDE / "node_modules/.bin/conformance"), "server", "--url"]
BARE = {"PATH": os.environ["PATH"], "GZIP_ALLOWED_DOMAINS": "localhost"}
RUNS = 5
CAP_MIB, CAP_S = 1024, 60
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


def capped(command: list[str]) -> tuple[Cost, str]:
    """Runs under the caps, and gives stderr too. The peak is read from /proc, to leave out the server's."""

    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_MIB << 20, CAP_MIB << 20))

    peak, began = 0, time.perf_counter()
    with tempfile.TemporaryFile("w+") as said:
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=said, env=BARE, preexec_fn=cap)
        while child.poll() is None:
            lines = Path(f"/proc/{child.pid}/status").read_text().splitlines()
            peak = max([peak, *(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))])
            if time.perf_counter() - began > CAP_S:
                child.kill()
            time.sleep(0.002)
        said.seek(0)
        return Cost((time.perf_counter() - began) * 1000, 0, peak / 1024, child.returncode), said.read()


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
    with subprocess.Popen(
        [TESTBED, *args], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=BARE
    ) as server:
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
    print(
        f"| {what} | {figure:,.{0 if figure >= 100 or isinstance(figure, int) else 1}f} {unit} | {target} |", flush=True
    )
