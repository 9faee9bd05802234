"""What the eval gate itself costs, with a stand-in that answers at once in place of a model."""

import json
import subprocess
from pathlib import Path

from .measuring import BARE, MCPASSAY, TESTBED, row, testbed, typical

TRIALS = 500


def trials() -> None:
    turns = [{"calls": [{"name": "echo", "arguments": {"text": "hello"}}]}, {"text": "Done."}]
    Path("script.json").write_text(json.dumps([{"turns": turns}]))
    Path("cases.yaml").write_text("cases: [{ prompt: Echo hello, expect: { calls: [echo], no_tool_errors: true } }]")
    with (
        testbed("--transport", "http") as (url, _),
        subprocess.Popen([TESTBED, "model", "script.json"], stdout=subprocess.PIPE, text=True, env=BARE) as model,
    ):
        try:
            assert model.stdout
            flags = ["--model", "openai-compatible:stand-in", "--base-url", model.stdout.readline().strip()]
            cost = typical([MCPASSAY, "eval", "cases.yaml", *flags, "--trials", str(TRIALS), *url], runs=3)
        finally:
            model.kill()
    row(f"`eval`, {TRIALS} trials of one call over HTTP: CPU for each", cost.cpu_ms / TRIALS, "ms")
    row("The same: peak memory", cost.peak_mib, "MiB")


BENCHMARKS = [trials]
