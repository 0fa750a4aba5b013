#!/usr/bin/env python3
"""Fetch the pinned hosts that the end-to-end tests run, with Node and ESLint.

Needs only Python. Everything goes into the user's cache folder, or $BACKTRAIL_TEST_HOSTS.
"""

import argparse
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(REPOSITORY / "tests"))

from harness import cache  # noqa: E402

RATTLER = "py-rattler==0.30.0"
CONDA_INSTALL = """
import asyncio, os, sys
from rattler import VirtualPackage, install, solve

async def main(prefix, *specs):
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)

asyncio.run(main(*sys.argv[1:]))
# Its threads can crash an interpreter that is shutting down.
os._exit(0)
"""
NODE_ENV = {**os.environ, "PATH": f"{cache.bin_dir('node')}{os.pathsep}{os.environ['PATH']}"}


def run(*command: str | Path) -> None:
    subprocess.run(command, env=NODE_ENV, check=True, capture_output=True, text=True, timeout=900)


def install_pip(folder: Path, packages: list[str]) -> None:
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/python", "-m", "pip", "install", *packages)


def install_conda(folder: Path, packages: list[str]) -> None:
    with tempfile.TemporaryDirectory() as installer:
        install_pip(Path(installer), [RATTLER])
        run(Path(installer, "bin/python"), "-c", CONDA_INSTALL, folder, *packages)


def install_npm(folder: Path, packages: list[str]) -> None:
    npm = cache.bin_dir("node") / "npm"
    run(npm, "install", "--global", "--prefix", folder, "--no-audit", "--no-fund", *packages)


def install_pnpm(folder: Path, packages: list[str]) -> None:
    """Into a copy of the host's own project in tests/harness, which has its overrides."""
    shutil.copytree(REPOSITORY / "tests/harness" / folder.name.replace("-", "_"), folder)
    pnpm = [cache.bin_dir("node") / "npx", "--yes", *cache.PINS["pnpm"][1], "--dir", folder]
    run(*pnpm, "add", "--config.node-linker=hoisted", *packages)


INSTALLERS = {"pip": install_pip, "conda": install_conda, "npm": install_npm, "pnpm": install_pnpm}


def fetch(name: str) -> bool:
    if cache.is_fetched(name):
        return True
    installer, packages = cache.PINS[name]
    started = time.monotonic()
    shutil.rmtree(cache.ROOT / name, ignore_errors=True)
    try:
        INSTALLERS[installer](cache.ROOT / name, packages)
    except (OSError, subprocess.SubprocessError) as error:
        print(f"{name}: FAILED\n{getattr(error, 'stderr', None) or error}", file=sys.stderr)
        return False
    cache.stamp(name).write_text(repr(cache.PINS[name]))
    print(f"{name}: {' '.join(packages)} ({time.monotonic() - started:.0f} s)", flush=True)
    return True


def fetch_all(names: list[str]) -> list[str]:
    """Return the names that could not be fetched."""
    cache.ROOT.mkdir(parents=True, exist_ok=True)
    with (cache.ROOT / ".lock").open("w") as lock, ThreadPoolExecutor(4) as pool:
        fcntl.flock(lock, fcntl.LOCK_EX)
        failed = [] if fetch("node") else ["node"]
        rest = [name for name in dict.fromkeys(names) if name != "node"]
        return failed + [
            name for name, ok in zip(rest, pool.map(fetch, rest), strict=True) if not ok
        ]


def lint() -> int:
    env = {**NODE_ENV, "NODE_PATH": str(cache.ROOT / "eslint/lib/node_modules")}
    command = [str(cache.bin_dir("eslint") / "eslint"), "--max-warnings=0", "."]
    return subprocess.run(command, cwd=REPOSITORY, env=env).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(cache.PINS)}; default: all")
    parser.add_argument("--lint", action="store_true", help="fetch ESLint and check the JavaScript")
    args = parser.parse_args()
    if unknown := set(args.names) - set(cache.PINS):
        parser.error(f"nothing is pinned under the name {', '.join(sorted(unknown))}")
    if failed := fetch_all([*args.names, "eslint"] if args.lint else args.names or [*cache.PINS]):
        print(f"Not fetched: {', '.join(failed)}. Tests that need them skip.", file=sys.stderr)
        return 1
    return lint() if args.lint else 0


if __name__ == "__main__":
    sys.exit(main())
