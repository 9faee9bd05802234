#!/usr/bin/env python3
"""Builds the packages for this platform into dist/: a wheel, two npm packages, and the crates.

With arguments, it builds only those kinds. The wheel needs `maturin` on PATH, or else gets it with pip.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"
MATURIN = "maturin==1.16.0"
VERSION: str = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
# As Node.js names them. The release workflow builds each.
PLATFORMS = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64", "win32-x64"]


def run(*command: str | Path, cwd: Path = ROOT) -> str:
    program = shutil.which(command[0]) or sys.exit(f"{command[0]} is not installed")
    ran = subprocess.run([program, *command[1:]], cwd=cwd, stdout=subprocess.PIPE, text=True)
    return ran.stdout.strip() if ran.returncode == 0 else sys.exit(f"{command[0]} failed:\n{ran.stdout}")


def maturin(scratch: Path) -> Path:
    if found := shutil.which("maturin"):
        return Path(found)
    venv.create(scratch / "venv", with_pip=True)
    programs = scratch / "venv" / ("Scripts" if os.name == "nt" else "bin")
    run(programs / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", MATURIN)
    return programs / "maturin"


def wheel(scratch: Path) -> Path:
    folder = scratch / "wheel"
    if not folder.exists():
        run(maturin(scratch), "build", "--release", "--locked", "--out", folder, cwd=ROOT / "packaging")
    return Path(shutil.copy(next(folder.glob("*.whl")), DIST))


def pack(folder: Path, manifest: dict[str, object]) -> None:
    common = {"version": VERSION, "license": "Apache-2.0", "description": "Test an MCP server before you ship it."}
    # npm checks this against the provenance that the release workflow gives a package.
    if name := os.environ.get("GITHUB_REPOSITORY"):
        manifest = manifest | {"repository": {"type": "git", "url": f"git+https://github.com/{name}.git"}}
    (folder / "package.json").write_text(json.dumps(manifest | common, indent=2) + "\n")
    shutil.copy(ROOT / "LICENSE", folder)
    run("npm", "pack", "--loglevel=error", "--pack-destination", DIST, cwd=folder)


def npm(scratch: Path) -> None:
    """The binary is the wheel's own, so that both routes install the same bytes."""
    platform = run("node", "-p", "`${process.platform}-${process.arch}`")
    system, cpu = platform.split("-")
    (native := scratch / platform).mkdir()
    with zipfile.ZipFile(wheel(scratch)) as archive:
        member = next(name for name in archive.namelist() if "/scripts/mcpassay" in name)
        binary = native / Path(member).name
        binary.write_bytes(archive.read(member))
    binary.chmod(0o755)
    libc = {"libc": ["glibc"]} if system == "linux" else {}
    pack(native, {"name": f"mcpassay-{platform}", "os": [system], "cpu": [cpu], **libc})

    (launcher := scratch / "launcher").mkdir()
    for file in ("packaging/npm/mcpassay.js", "README.md"):
        shutil.copy(ROOT / file, launcher)
    natives = {f"mcpassay-{each}": VERSION for each in sorted({*PLATFORMS, platform})}
    entry = {"type": "module", "bin": {"mcpassay": "mcpassay.js"}, "engines": {"node": ">=18"}}
    pack(launcher, {"name": "mcpassay", **entry, "optionalDependencies": natives})


def crates(scratch: Path) -> None:
    """scripts/try-packages builds them, which takes the place of cargo's own check."""
    unpublished = ["--exclude", "mcpassay-testbed", "--exclude", "mcpassay-fuzz"]
    flags = ["--workspace", *unpublished, "--locked", "--no-verify", "--allow-dirty"]
    run("cargo", "package", "--quiet", *flags, "--target-dir", scratch)
    for crate in scratch.glob("package/*.crate"):
        shutil.copy(crate, DIST)


def main() -> None:
    kinds = {"wheel": wheel, "npm": npm, "crates": crates}
    if not set(sys.argv[1:]) <= set(kinds):
        sys.exit(f"the kinds of package are {', '.join(kinds)}")
    DIST.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for kind in sys.argv[1:] or kinds:
            kinds[kind](Path(scratch))
    for file in sorted(DIST.iterdir()):
        print(file.relative_to(ROOT))


if __name__ == "__main__":
    main()
