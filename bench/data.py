"""What ignored data costs a step: the same source tree with and without data beside it.

Usage: python bench/data.py [--times 10]

The data is 1 GB of random bytes in 50,000 files, and ten sparse files of 1 GB, which are only ever
held. `--times` multiplies both.
"""

import argparse
import os
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from ours import BACKTRAIL, Connection, Hook
from run import timed
from shapes import Tree

_ROUNDS = 60
_FILE_BYTES = 20_000


def add_data(root: Path, times: int) -> None:
    with (root / ".gitignore").open("a") as rules:
        rules.write("\n/data/\n")
    for number in range(50_000 * times):
        if number % 500 == 0:
            (folder := root / "data" / str(number)).mkdir(parents=True)
        (folder / str(number)).write_bytes(os.urandom(_FILE_BYTES))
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


def warm_steps(scratch: Path, times: int) -> None:
    with ExitStack() as stack:
        contestants = {}
        for name in ("without data", "with data"):
            tree = Tree("nested-ignores", scratch / name, scratch)
            if name == "with data":
                add_data(tree.root, times)
            os.sync()
            who = stack.enter_context(closing(Hook(tree.root, scratch / f"{name} state")))
            print(f"{name}: the first writing tool waits {timed(who.first_snapshot):.2f} s")
            print(f"{name}: copying ends after {timed(partial(wait_for_copies, who)):.0f} s")
            contestants[name] = who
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--times", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        warm_steps(Path(folder), options.times)
        database_versions(Path(folder))
