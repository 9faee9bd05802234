"""The monitor's memory: for a large fleet, and over many probes."""

import json
import re
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .measuring import BARE, MCPASSAY, cpu_ms_of, row, testbed

ENDPOINTS = 500
PROBES = 100_000
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def fleet(state: dict[str, object], *flags: str) -> Iterator[tuple[int, str]]:
    """Monitors 500 endpoints of one server in this state. Gives the monitor's pid and the URL of its metrics."""
    Path("state.json").write_text(json.dumps(state))
    with testbed("drifting", "--http", "state.json") as ([url], _), Path("monitor.log").open("w") as log:
        urls = [f"{url}/{number}" for number in range(ENDPOINTS)]
        history = f"history-{time.time_ns()}.db"
        command = [MCPASSAY, "monitor", *urls, "--call", "tool0", "--listen", "0", "--db", history, *flags]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log, env=BARE) as monitor:
            try:
                while not (address := re.search(r"Serving (\S+)\n", Path("monitor.log").read_text())):
                    if monitor.poll() is not None:
                        sys.exit(Path("monitor.log").read_text())
                    time.sleep(0.05)
                yield monitor.pid, address[1]
            finally:
                monitor.terminate()


def await_probes(metrics: str, outcome: str, count: int) -> int:
    while True:
        with DIRECT.open(metrics) as page:
            counters = re.findall(rf'outcome="{outcome}"}} (\d+)', page.read().decode())
        if (made := sum(map(int, counters))) >= count:
            return made
        time.sleep(2)


def mib(pid: int, field: str) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def monitor() -> None:
    tools = {f"tool{number}": {"json": {"id": "$serial"}} for number in range(20)}
    with fleet({"tools": tools}, "--interval", "1s") as (pid, metrics):
        await_probes(metrics, "pass", PROBES // 10)
        early = mib(pid, "VmRSS")
        made = await_probes(metrics, "pass", PROBES)
        late, peak, cpu_ms = mib(pid, "VmRSS"), mib(pid, "VmHWM"), cpu_ms_of(pid)
    row(f"`monitor`, {ENDPOINTS} endpoints of 20 tools, each probed every second: peak memory", peak, "MiB", 100)
    row(f"The same: growth from {PROBES // 10:,} to {PROBES:,} probes", late - early, "MiB", at_most=5)
    row("The same: CPU for one probe", cpu_ms / made, "ms")


def monitor_outage() -> None:
    with fleet({"hangs": True}, "--interval", "1s", "--timeout", "5s") as (pid, metrics):
        await_probes(metrics, "down", ENDPOINTS * 4)
        row(f"`monitor`, {ENDPOINTS} endpoints that all hang: peak memory", mib(pid, "VmHWM"), "MiB", at_most=100)


BENCHMARKS = [monitor, monitor_outage]
