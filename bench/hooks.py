"""Times hooks against Python's own start-up, turn about: python bench/hooks.py LINUX_SOURCE"""

import statistics
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from ours import Hook
from run import timed
from shapes import Tree

_ROUNDS = 100


def main(linux: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        tree = Tree("linux", Path(scratch, "tree"), Path(linux))
        with closing(Hook(tree.root, Path(scratch, "state"))) as hook:
            tree.prepare()
            hook.first_snapshot()
            times = defaultdict(list)
            for _ in range(_ROUNDS):
                times["python"].append(
                    timed(lambda: hook.run(sys.executable, "-I", "-S", "-c", "pass"))
                )
                times["prompt"].append(timed(hook.prompt))
                times["before a tool"].append(timed(hook.before_change))
                times["after it, nothing changed"].append(timed(hook.snapshot))
                hook.before_change()
                tree.edit(10)
                times["after it, ten files changed"].append(timed(hook.snapshot))
    medians = {name: statistics.median(samples) for name, samples in times.items()}
    for name, seconds in medians.items():
        print(f"{name}: {seconds * 1e3:.1f} ms ({seconds / medians['python']:.2f}x)")


if __name__ == "__main__":
    main(*sys.argv[1:])
