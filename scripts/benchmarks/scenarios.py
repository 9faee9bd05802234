"""What the step engine costs."""

import json
from pathlib import Path

from .measuring import MCPASSAY, row, testbed, typical

STEPS = 1000


def write_steps(path: str, count: int) -> None:
    """Each step uses the value that the last one saved, and has three expectations."""
    lines = ["vars: { sum: 0 }", "steps:"]
    for number in range(1, count + 1):
        lines += [
            "  - call: add",
            '    with: { a: "${sum}", b: 1 }',
            "    save: { sum: $.json.sum }",
            "    expect:",
            f"      $.json.sum: {number}",
            "      $.text: { contains: sum }",
            "      $.json: { type: object }",
        ]
    Path(path).write_text("\n".join(lines))


def scenarios() -> None:
    """Over HTTP, so that the server's CPU is not counted with ours."""
    write_steps("steps.yaml", STEPS)
    write_steps("more-steps.yaml", STEPS * 10)
    cases = [{"a": number, "sum": number + 1} for number in range(STEPS)]
    step = {"call": "add", "with": {"a": "${a}", "b": 1}, "expect": {"$.json.sum": "${sum}"}}
    Path("cases.yaml").write_text(json.dumps({"cases": cases, "steps": [step]}))
    with testbed("--transport", "http") as (url, _):
        files = ("steps.yaml", "more-steps.yaml", "cases.yaml")
        steps, more, table = (typical([MCPASSAY, "test", file, *url]) for file in files)
    row("`test`, 1,000 steps with three expectations each, over HTTP: CPU", steps.cpu_ms, "ms", at_most=500)
    row("The same: peak memory", steps.peak_mib, "MiB")
    row("CPU for 10,000 steps over CPU for 1,000", more.cpu_ms / steps.cpu_ms, "times", at_most=12)
    row("`test`, one step with 1,000 cases: CPU", table.cpu_ms, "ms", at_most=500)


BENCHMARKS = [scenarios]
