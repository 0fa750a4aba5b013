"""Only the rollback rows of run.py, on the three trees from Linux.

Usage: python bench/rewinds.py LINUX_SOURCE [--shape NAME]... [--only NAME]...
"""

import argparse
import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from ours import Cli, Connection
from peers import PEERS
from report import table
from run import ROUNDS, bulk_rollbacks, python_start_up, rollbacks, snapshots
from shapes import SHAPES, Tree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("linux", type=Path, help="an unpacked Linux 6.1 source tree")
    parser.add_argument("--shape", action="append", choices=list(SHAPES))
    parser.add_argument("--only", action="append", help="a contestant's name")
    options = parser.parse_args()
    for shape in options.shape or ("small", "medium", "linux"):
        with tempfile.TemporaryDirectory() as scratch:
            tree, figures = Tree(shape, Path(scratch, "tree"), options.linux), {}
            for kind in (Cli, Connection, *PEERS):
                if options.only and kind.name not in options.only:
                    continue
                with closing(kind(tree.root, state := Path(scratch, "state"))) as who:
                    tree.prepare()
                    who.first_snapshot()
                    os.sync()
                    snapshots(who, tree, 0, 3)
                    ten = rollbacks(who, tree, 10, ROUNDS)
                    figures[kind.name] = {"roll back ten files": ten} | bulk_rollbacks(who, tree)
                shutil.rmtree(state)
        result = {"files": tree.files, "python": python_start_up(), "figures": figures}
        print(table(shape, result), flush=True)


if __name__ == "__main__":
    main()
