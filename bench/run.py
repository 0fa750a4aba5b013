"""Runs Backtrail beside its peers, on the same trees and the same edits.

Usage: python bench/run.py LINUX_SOURCE [--shape NAME]... [--quick] [--output results.json]

It needs git 2.56 or later (for fsmonitor on Linux) and jj on PATH. docs/performance.md
explains the method.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from contestant import Contestant
from ours import SESSION, Cli, Cold, Connection, Hook, Mcp, NoWatcher
from peers import PEERS, ShadowGit
from report import table
from shapes import SHAPES, Tree

from backtrail import ToolCall

Figures = dict[str, float]
ROUNDS = 15
_PAUSE_SECONDS = 0.06
"""Between rounds, as between an agent's tool calls."""
_QUICK_SECONDS = 2
"""With --quick, a row ends once it has taken this long and has a third of its rounds."""
_QUICK_SHAPES = ("linux", "linux-repository")


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def _counted(rounds: int, quick: bool) -> Iterator[int]:
    deadline = time.monotonic() + _QUICK_SECONDS
    for number in range(rounds):
        if quick and 3 * number >= rounds and time.monotonic() > deadline:
            return
        yield number


def snapshots(
    who: Contestant, tree: Tree, files: int, rounds: int, pause: bool = True, quick: bool = False
) -> float:
    times = []
    for _ in _counted(rounds, quick):
        who.before_change()
        tree.edit(files)
        time.sleep(_PAUSE_SECONDS * pause)
        times.append(timed(who.snapshot))
    return statistics.median(times)


def edit_steps(who: Cli, tree: Tree, rounds: int) -> float:
    """Both of the Python API's calls around an edit tool."""
    recorder, times = who.workspace.recorder, []
    recorder.begin_turn("edit", SESSION)
    for path in tree.sources[:: len(tree.sources) // rounds][:rounds]:
        call = ToolCall(tool="edit", key="edit", paths=(str(path),), has_hooks=True)
        time.sleep(_PAUSE_SECONDS)
        seconds = timed(partial(recorder.begin_step, call, SESSION))
        tree.append_to([path])
        times.append(seconds + timed(partial(recorder.end_step, "edit", session=SESSION)))
    recorder.end_turn(SESSION)
    return statistics.median(times)


def rollbacks(who: Contestant, tree: Tree, files: int, rounds: int, quick: bool = False) -> float:
    times = []
    for _ in _counted(rounds, quick):
        with who.turn():
            before = tree.edit(files)
        time.sleep(_PAUSE_SECONDS)
        times.append(timed(who.roll_back))
        if any(path.read_bytes() != content for path, content in before.items()):
            raise RuntimeError(f"{who.name} did not roll back")
    return statistics.median(times)


def bulk_rollbacks(who: Contestant, tree: Tree, quick: bool = False) -> Figures:
    """Of 10,000 source files, or of all if the tree has fewer."""
    files = min(len(tree.sources), 10_000)
    return {f"roll back {files:,} files": rollbacks(who, tree, files, 3, quick)}


def measure(who: Contestant, tree: Tree, thorough: bool, quick: bool) -> Figures:
    rounds = ROUNDS if tree.files < 200_000 and not isinstance(who, Cold) else 5
    tree.prepare()
    figures = {"first snapshot": timed(who.first_snapshot)}
    who.settle()
    if type(who) is Cli:
        figures["service memory"] = who.peak_memory()
    figures["store"] = who.stored_bytes()
    os.sync()
    # Caches settle: git's untracked cache, our cold start.
    snapshots(who, tree, 0, 3)
    row = partial(snapshots, who, tree, rounds=rounds, quick=quick)
    if not isinstance(who, Mcp):
        figures["nothing changed"] = row(files=0)
        if not isinstance(who, Cold):
            figures["nothing changed, back to back"] = row(files=0, pause=False)
        figures["ten files changed"] = row(files=10)
    if isinstance(who, Connection | NoWatcher):
        figures["an edit tool's step"] = edit_steps(who, tree, rounds)
    if not isinstance(who, Hook | Cold):
        figures["roll back ten files"] = rollbacks(who, tree, 10, rounds, quick)
    if thorough and (type(who) is Cli or type(who) in PEERS):
        figures["10,000 files changed"] = snapshots(who, tree, 10_000, 1)
    if (thorough or tree.files < 10_000) and (type(who) is Cli or type(who) in PEERS):
        figures |= bulk_rollbacks(who, tree, quick)
    if type(who) is Cli:
        figures["service memory"] = max(figures["service memory"], who.peak_memory())
    if thorough and type(who) is ShadowGit and not quick:
        figures["store after git gc"] = who.packed_bytes()
    return figures


def python_start_up() -> float:
    command = [sys.executable, "-I", "-S", "-c", "pass"]
    times = []
    for _ in range(2 * ROUNDS):
        time.sleep(_PAUSE_SECONDS)
        times.append(timed(lambda: subprocess.run(command, input=b"", capture_output=True)))
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("linux", type=Path, help="an unpacked Linux 6.1 source tree")
    parser.add_argument("--shape", action="append", choices=list(SHAPES))
    parser.add_argument("--quick", action="store_true", help="fewer rounds, contestants and shapes")
    parser.add_argument("--only", action="append", help="a contestant's name")
    parser.add_argument("--output", type=Path, help="a JSON file to add the results to")
    options = parser.parse_args()
    results = (
        json.loads(options.output.read_text()) if options.output and options.output.exists() else {}
    )
    for shape in options.shape or (_QUICK_SHAPES if options.quick else SHAPES):
        with tempfile.TemporaryDirectory() as scratch:
            tree = Tree(shape, Path(scratch, "tree"), options.linux)
            thorough = shape == "linux"
            more = [NoWatcher] if options.quick else [Mcp, NoWatcher, Cold]
            kinds = [Cli, Hook, Connection, *(more if thorough else ()), *PEERS]
            measured = {}
            for kind in kinds:
                if not options.only or kind.name in options.only:
                    with closing(kind(tree.root, state := Path(scratch, "state"))) as who:
                        measured[kind.name] = measure(who, tree, thorough, options.quick)
                    shutil.rmtree(state)
            results[shape] = {"files": tree.files, "python": python_start_up(), "figures": measured}
        print(table(shape, results[shape]), flush=True)
        if options.output:
            options.output.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
