#!/usr/bin/env python3
"""Measures what mcpassay costs, beside its peers, and prints the tables of docs/benchmarks.md.

Run it on an idle Linux machine. With arguments, it runs only the benchmarks so named.
"""

import importlib
import os
import pkgutil
import subprocess
import sys
import tempfile
from collections.abc import Callable

import benchmarks
from benchmarks.measuring import MISSED, ROOT


def every_benchmark() -> list[Callable[[], None]]:
    modules = [importlib.import_module(f"benchmarks.{each.name}") for each in pkgutil.iter_modules(benchmarks.__path__)]
    return [benchmark for module in modules for benchmark in getattr(module, "BENCHMARKS", [])]


def main() -> None:
    names = [benchmark.__name__ for benchmark in every_benchmark()]
    if not set(sys.argv[1:]) <= set(names):
        sys.exit(f"the benchmarks are {', '.join(names)}")
    subprocess.run([ROOT / "scripts/install-outside"], stdout=sys.stderr, check=True)
    subprocess.run(["cargo", "build", "--release", "--workspace", "--locked"], cwd=ROOT, check=True)
    print("| Measure | Result | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for benchmark in every_benchmark():
            if benchmark.__name__ in (sys.argv[1:] or names):
                benchmark()
    if MISSED:
        sys.exit(f"missed: {'; '.join(MISSED)}")


if __name__ == "__main__":
    main()
