"""The web page."""

import statistics
import subprocess
from pathlib import Path

from .measuring import BARE, MCPASSAY, row


def page() -> None:
    command, env = ["node", str(Path(__file__).with_name("page.mjs"))], BARE | {"MCPASSAY": MCPASSAY}
    pauses = [float(subprocess.check_output(command, env=env, text=True)) for _ in range(3)]
    what = "`ui`, listing and searching 2,000 tools and 10,000 messages: the longest wait for a frame"
    row(what, statistics.median(pauses), "ms", at_most=200)


BENCHMARKS = [page]
