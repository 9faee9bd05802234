"""Each stated limit on what a user or a package supplies, under a cap on memory and time.

The limits on what a server sends are in `hostile`, which runs under the same cap.
"""

import gzip
import io
import json
import os
import sys
import tarfile
import tempfile
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from .measuring import CAP_MIB, CAP_S, MCPASSAY, MISSED, TESTBED, capped, row

MIB = 1 << 20
Content = str | bytes | int | Callable[[Path], None]


@dataclass
class Case:
    """A file is its text, the size of an empty one, or what makes it."""

    what: str
    command: str
    files: dict[str, Content]
    words: str
    exit_code: int = 2


def dense(size: int, before: str = "[", after: str = "0]") -> Callable[[Path], None]:
    """JSON that is just within a size, and takes the most memory for it."""

    def make(path: Path) -> None:
        path.write_text(before + "0," * ((size - len(before) - len(after)) // 2) + after)

    return make


def tarball(entries: int, size: int, filling: Callable[[int], bytes] = bytes) -> Callable[[Path], None]:
    def make(path: Path) -> None:
        with tarfile.open(path, "w:gz", compresslevel=1) as archive:
            for index in range(entries):
                header = tarfile.TarInfo(f"package/{index}.js")
                header.size = size
                archive.addfile(header, io.BytesIO(filling(size)))

    return make


def text_of(size: int) -> bytes:
    """Random enough not to be taken for a bomb."""
    return os.urandom(size // 64).hex().encode().ljust(size, b"\n")


def long_name(path: Path) -> None:
    header = tarfile.TarInfo("././@LongLink")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 1 << 30
    path.write_bytes(gzip.compress(header.tobuf(tarfile.GNU_FORMAT)) + gzip.compress(b"a" * MIB) * 1024)


def chain(first: str, level: Callable[[int], str]) -> str:
    return first + "".join(level(each) for each in range(1, 12))


def cases() -> list[Case]:
    project, scenario, server = "mcpassay.yaml", "mcp-tests/a.yaml", f"-- {TESTBED}"
    smoke, test, load = f"smoke {server}", f"test {server}", f"load --duration 1s {server}"
    aliases = chain("a0: &a0 x\n", lambda n: f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n")
    variables = chain("vars:\n  v0: xxxxxxxx\n", lambda n: f"  v{n}: '{f'${{v{n - 1}}}' * 9}'\n")
    step = {"call": "echo", "with": {"text": "a"}}

    def expecting(path: str) -> str:
        return f"steps: [{{ call: echo, expect: {{ ? '{path}' : 1 }} }}]"

    sized = [
        ("project file", smoke, project, 4),
        ("scenario", test, scenario, 4),
        ("eval", f"eval a.yaml --model openai-compatible:m {server}", "a.yaml", 4),
        ("accepted findings", smoke, "mcpassay-accepted.yaml", 4),
        ("host config", "smoke --from a.json", "a.json", 64),
        ("snapshot", "diff a.json a.json", "a.json", 64),
        ("latency baseline", f"latency --against a.json {server}", "a.json", 16),
        ("run record", "report a.json", "a.json", 256),
        ("source to convert", "generate --convert a.json", "a.json", 256),
    ]
    return [
        *(Case(f"{what}: size", command, {name: mib * MIB + 1}, "limit") for what, command, name, mib in sized),
        *(Case(f"{what}: densest", command, {name: dense(mib * MIB)}, name) for what, command, name, mib in sized),
        Case("YAML: nesting", smoke, {project: "vars: " + "[" * 100_000}, project),
        Case("YAML: aliases", smoke, {project: aliases}, "too many values"),
        Case("variables", test, {scenario: variables + "steps: [{ read: '${v11}' }]"}, "16 MiB"),
        Case(
            "steps",
            test,
            {scenario: json.dumps({"cases": [{"n": n} for n in range(1001)], "steps": [step] * 100})},
            "100,000",
        ),
        Case("branches", test, {scenario: json.dumps({"steps": [{"parallel": [step] * 65}]})}, "64"),
        Case("path: length", test, {scenario: expecting("$.json" + ".a" * 1000)}, "2000"),
        Case("path: brackets", test, {scenario: expecting("$.json" + "[?@" * 100 + "]" * 100)}, "8"),
        Case(
            "golden results",
            test,
            {scenario: json.dumps({"steps": [step | {"snapshot": True}]}), "mcp-tests/a.snap.json": 32 * MIB + 1},
            "limit",
        ),
        Case("mocks", smoke, {project: json.dumps({"mocks": {f"m{n}": {"routes": []} for n in range(65)}})}, "64"),
        Case(
            "mock's file",
            smoke,
            {project: "mocks: {a: {routes: [{path: /, reply: {file: big}}]}}", "big": 64 * MIB + 1},
            "64 MiB",
        ),
        Case("connections", f"load --connections 100001 {server}", {}, "100,000"),
        Case("processes", f"load --processes 257 {server}", {}, "256"),
        Case("mix", load, {project: json.dumps({"load": {"mix": [step] * 201}})}, "200"),
        Case(
            "rows",
            load,
            {project: "load: {mix: [{call: echo, rows: a.csv}]}", "a.csv": "text\n" + "a\n" * 100_001},
            "100,000",
        ),
        Case("rows: size", load, {project: "load: {mix: [{call: echo, rows: a.csv}]}", "a.csv": 16 * MIB + 1}, "limit"),
        Case("trials", f"eval --trials 1001 {server}", {}, "1000"),
        Case("archive: entries", "audit a.tgz", {"a.tgz": tarball(200_001, 0)}, "200,000"),
        Case("archive: ratio", "audit a.tgz", {"a.tgz": tarball(40, 30 * MIB)}, "bomb"),
        Case("archive: text", "audit a.tgz", {"a.tgz": tarball(18, 30 * MIB, text_of)}, "512 MiB"),
        Case("archive: endless name", "audit a.tgz", {"a.tgz": long_name}, "damaged"),
    ]


def put(path: Path, content: Content) -> None:
    path.parent.mkdir(exist_ok=True)
    if isinstance(content, int):
        with path.open("wb") as file:
            file.truncate(content)
    elif callable(content):
        content(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def limits() -> None:
    costs = {}
    for case in cases():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for name, content in case.files.items():
                put(Path(name), content)
            costs[case.what], said = capped([MCPASSAY, *case.command.split()])
        if costs[case.what].exit_code != case.exit_code or case.words not in said:
            MISSED.append(f"the limit on {case.what}")
            print(f"{case.what}: exit {costs[case.what].exit_code}: {said[:300]}", file=sys.stderr)
    slowest, largest = max(costs, key=lambda it: costs[it].wall_ms), max(costs, key=lambda it: costs[it].peak_mib)
    row(
        f"{len(costs)} files and flags at or past a limit, the slowest ({slowest})",
        costs[slowest].wall_ms / 1000,
        "s",
        CAP_S,
    )
    row(f"The same, the largest ({largest})", costs[largest].peak_mib, "MiB", CAP_MIB)


BENCHMARKS = [limits]
