"""What ignored data costs a step: the same source tree with and without data beside it.

Usage: python bench/data.py [--times 10] [--only first|warm|changes]

The data is 1 GB of random bytes in 50,000 files, and ten sparse files of 1 GB, which are only ever
held. `--times` multiplies both.
"""

import argparse
import os
import shutil
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import psutil
from ours import BACKTRAIL, Connection, Hook
from run import timed
from shapes import Tree

_ROUNDS = 60
_THINKING = 5


def add_files(root: Path, count: int, size: int) -> None:
    for number in range(count):
        if number % 500 == 0:
            (folder := root / "data" / str(number)).mkdir(parents=True)
        (folder / str(number)).write_bytes(os.urandom(size))
    with (root / ".gitignore").open("a") as rules:
        rules.write("\n/data\n")


def add_data(root: Path, times: int) -> None:
    add_files(root, 50_000 * times, size=20_000)
    for number in range(10 * times):
        with (root / "data" / f"large{number}").open("wb") as file:
            file.truncate(1 << 30)


def wait_for_copies(who: Hook) -> None:
    last = -1
    while (size := who.workspace.status().store_bytes) != last:
        last = size
        time.sleep(5)


def steps(who: Hook) -> dict[str, Callable[[], object]]:
    def hooks() -> None:
        who.before_change()
        who.snapshot()

    def connection() -> None:
        Connection.before_change(who)
        Connection.snapshot(who)

    def run() -> None:
        who.run(BACKTRAIL, "run", "true")

    return {"two hooks": hooks, "Python API": connection, "backtrail run": run}


def first_tools(root: Path, state: Path) -> None:
    """Each is the first tool of a new store, and comes as the prompt does unless it says so."""
    edit = {
        "tool_name": "Write",
        "tool_input": {"file_path": str(root / "new")},
        "tool_use_id": "e",
    }
    for number, (tool, seconds) in enumerate([("edit", 0), ("shell", 0), ("shell", _THINKING)]):
        with closing(Hook(root, state / str(number))) as who:
            began = time.perf_counter()
            who._fire("SessionStart", source="startup")
            who.prompt()
            if seconds:
                time.sleep(seconds)
                began = time.perf_counter()
            who._fire("PreToolUse", **edit) if tool == "edit" else who.before_change()
            waited, after = time.perf_counter() - began, f" {seconds} s later" if seconds else ""
            print(f"  the first {tool} tool{after} waits {waited:.2f} s", end="; ")
            used = sum(psutil.Process(who.service()).cpu_times()[:2])
            print(f"the service has used {used:.1f} s and {who.peak_memory() / 1e6:.0f} MB")


def warm_steps(roots: dict[str, Path], state: Path) -> None:
    with ExitStack() as stack:
        contestants = {}
        for name, root in roots.items():
            contestants[name] = who = stack.enter_context(closing(Hook(root, state / name)))
            who.first_snapshot()
            print(f"{name}: copying ends after {timed(partial(wait_for_copies, who)):.0f} s")
        for interface in steps(who):
            samples: dict[str, list[float]] = {name: [] for name in contestants}
            for _ in range(_ROUNDS):
                for name, who in contestants.items():
                    time.sleep(0.06)
                    samples[name].append(timed(steps(who)[interface]))
            plain, with_data = (statistics.median(found) * 1e3 for found in samples.values())
            print(f"{interface}: {plain:.1f} ms, with data {with_data / plain:.2f} times that")
        for name, who in contestants.items():
            print(f"{name}: the service peaks at {who.peak_memory() / 1e6:.0f} MB")


def deletion(scratch: Path) -> None:
    add_files(root := scratch / "deletion", 20_000, size=200)
    with closing(Hook(root, scratch / "deletion state")) as who:
        who.run(BACKTRAIL, "config", "data_budget_mb", "0")
        who.first_snapshot()
        who.before_change()
        shutil.rmtree(root / "data")
        print(f"deleting 20,000 files that are only held: recorded in {timed(who.snapshot):.1f} s")


def linked(scratch: Path) -> None:
    add_files(root := scratch / "linked", 1_900, size=200)
    with closing(Connection(root, scratch / "linked state")) as who:
        (root / "data").rename(scratch / "elsewhere")
        for name in ("without", "with"):
            seconds = [timed(lambda: (who.before_change(), who.snapshot())) for _ in range(30)]
            print(f"a step {name} a link to 1,900 files: {statistics.median(seconds) * 1e3:.1f} ms")
            if name == "without":
                (root / "data").symlink_to(scratch / "elsewhere")


def database_versions(scratch: Path) -> None:
    (root := scratch / "database").mkdir()
    (root / ".gitignore").write_text("*.db\n")
    with (
        closing(sqlite3.connect(root / "dev.db", isolation_level=None)) as database,
        closing(Connection(root, scratch / "database state")) as who,
    ):
        database.execute(
            "CREATE TABLE rows AS WITH RECURSIVE n(i) AS"
            " (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 200000)"
            " SELECT i, hex(randomblob(115)) x FROM n"
        )
        sizes, seconds = [], []
        for _ in range(11):
            seconds.append(timed(who.before_change))
            who.snapshot()
            sizes.append(who.workspace.status().store_bytes)
            some = "SELECT rowid FROM rows ORDER BY random() LIMIT 100"
            database.execute(f"UPDATE rows SET x = hex(randomblob(115)) WHERE rowid IN ({some})")
    print(
        f"100 rows of a {(root / 'dev.db').stat().st_size / 1e6:.0f} MB database: "
        f"{(sizes[-1] - sizes[0]) / 10e3:.0f} kB a step, "
        f"which waits {statistics.median(seconds) * 1e3:.0f} ms"
    )


def main(scratch: Path, times: int, only: str | None) -> None:
    if only != "changes":
        names = ("without data", "with data")
        roots = {name: Tree("nested-ignores", scratch / name, scratch).root for name in names}
        add_data(roots["with data"], times)
        os.sync()
        for name, root in roots.items() if only != "warm" else ():
            print(name)
            first_tools(root, scratch / "first" / name)
        if only != "first":
            warm_steps(roots, scratch / "warm")
    if only in (None, "changes"):
        for part in (deletion, linked, database_versions):
            part(scratch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--times", type=int, default=1)
    parser.add_argument("--only", choices=["first", "warm", "changes"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), options.times, options.only)
