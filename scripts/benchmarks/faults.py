"""How many of the testbed's faults each suite catches. The faults are our own, so this favours us.

Each suite gets only the server. It has caught a fault if it objects to something that it lets pass in the twin.
"""

import json
import re
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from .measuring import BARE, MCPASSAY, OFFICIAL_SUITE, TESTBED, row, testbed

Arguments = tuple[str, ...]
PATIENCE_S = 90
TIMESTAMP = re.compile(r"-\d{4}-\d\d-\d\dT.*")


def run(command: list[str], folder: str) -> None:
    """What a suite wrote before it hung still counts."""
    with suppress(subprocess.TimeoutExpired):
        subprocess.run(command, capture_output=True, cwd=folder, env=BARE, timeout=PATIENCE_S, check=False)


@cache
def our_objections(args: Arguments) -> set[str]:
    with testbed(*args) as (target, _), tempfile.TemporaryDirectory() as folder:
        run([MCPASSAY, "check", "--timeout", "5s", "--output", "json=run.json", *target], folder)
        records = [json.loads(file.read_text()) for file in Path(folder).glob("run.json")]
    found = (finding for record in records for finding in record["findings"])
    stops = {"could not test" for record in records if record["error"]}
    return stops | {finding["rule"] for finding in found if finding["severity"] != "note"}


@cache
def their_objections(args: Arguments) -> set[str]:
    revision = args[args.index("--revisions") + 1]
    with testbed(*args) as (url, _), tempfile.TemporaryDirectory() as folder:
        run([*OFFICIAL_SUITE, *url, "--requirements", revision, "-o", "."], folder)
        files = {TIMESTAMP.sub("", file.parent.name): file.read_text() for file in Path(folder).glob("*/checks.json")}
    checks = ((scenario, check) for scenario, text in files.items() for check in json.loads(text or "[]"))
    return {f"{scenario} {check['id']}" for scenario, check in checks if check["status"] in ("FAILURE", "WARNING")}


def caught(objections: Callable[[Arguments], set[str]], faults: list[Arguments]) -> int:
    with ThreadPoolExecutor(4) as pool:
        return sum(pool.map(lambda args: bool(objections(args) - objections(args[:-2])), faults))


def faults() -> None:
    listed = subprocess.run([TESTBED, "--list-faults", "--unaided"], capture_output=True, text=True, check=True).stdout
    every = [tuple(line.split()) for line in listed.splitlines()]
    # The official suite has requirements for only these revisions.
    every = [args for args in every if {"2025-11-25", "2026-07-28"} & set(args)]
    for transport, where in (("http", "of HTTP"), ("stdio", "of stdio or of any transport")):
        some = [args for args in every if args[1] == transport]
        row(f"Of {len(some)} faults {where}, mcpassay catches", caught(our_objections, some), "")
        # It speaks only HTTP, so it gets the same faults served that way.
        served = [(args[0], "http", *args[2:]) for args in some]
        row("The official conformance suite catches", caught(their_objections, served), "")


BENCHMARKS = [faults]
