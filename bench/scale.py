"""Checks that costs stay flat: a long timeline, a large file, an idle service, too many files.

Usage: python bench/scale.py
"""

import os
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from ours import BACKTRAIL, Connection
from run import rollbacks, snapshots, timed
from shapes import Tree

ENTRIES = 100_000
_TOO_MANY = 1_001_000


def opened(scratch: Path, name: str) -> tuple[Tree, Connection]:
    tree = Tree("nested-ignores", scratch / name, scratch)
    who = Connection(tree.root, scratch / f"{name}-state")
    who.first_snapshot()
    return tree, who


def long_timeline(scratch: Path) -> None:
    pairs = {"new": opened(scratch, "new"), f"{ENTRIES:,} entries": opened(scratch, "old")}
    tree, who = pairs[f"{ENTRIES:,} entries"]
    for number in range(ENTRIES):
        with who.workspace.turn(f"Prompt number {number}", session=f"session {number // 100}"):
            tree.edit(number % 10 == 0)
    time.sleep(15)
    times: dict[tuple[str, str], list[float]] = {}
    for _ in range(10):
        for name, (tree, who) in pairs.items():
            for row, seconds in {
                "nothing changed": snapshots(who, tree, 0, 5),
                "ten files changed": snapshots(who, tree, 10, 5),
                "roll back ten files": rollbacks(who, tree, 10, 3),
            }.items():
                times.setdefault((row, name), []).append(seconds)
    for (row, name), samples in sorted(times.items()):
        print(f"{row}, {name}: {statistics.median(samples) * 1e3:.2f} ms")
    for _, who in pairs.values():
        who.close()


def large_file_and_idling(scratch: Path) -> None:
    tree, who = opened(scratch, "large")
    with closing(who):
        before = who.peak_memory()
        with who.turn():
            (tree.root / "large.bin").write_bytes(os.urandom(100_000_000))
        who.roll_back()
        who.workspace.redo()
        print(f"a 100 MB file raises peak memory by {(who.peak_memory() - before) / 1e6:.0f} MB")
        print(f"CPU used in 30 idle seconds: {who.idle_cpu_seconds(30) * 1e3:.0f} ms")


def too_many_files(scratch: Path) -> None:
    root = scratch / "crowd"
    for number in range(_TOO_MANY):
        if number % 1000 == 0:
            (folder := root / str(number)).mkdir(parents=True)
        (folder / str(number)).touch()
    with closing(Connection(root, scratch / "crowd-state")) as who:
        command = [BACKTRAIL, "save"]
        seconds = timed(lambda: subprocess.run(command, cwd=root, env=who.environment, check=False))
        print(f"{_TOO_MANY:,} files are refused in {seconds:.1f} s")


if __name__ == "__main__":
    for check in (long_timeline, large_file_and_idling, too_many_files):
        with tempfile.TemporaryDirectory() as folder:
            check(Path(folder))
