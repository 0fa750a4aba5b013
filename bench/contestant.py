"""What the benchmark asks of Backtrail and of its peers alike."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Contestant:
    name = ""

    def __init__(self, root: Path, state: Path) -> None:
        self.root = root
        self.state = state
        (state / "home").mkdir(parents=True)
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(state / "home"),
            "LANG": "C.UTF-8",
        }

    def run(self, *command: str | Path, input: bytes = b"") -> bytes:
        done = subprocess.run(
            command, cwd=self.root, env=self.environment, input=input, capture_output=True
        )
        if done.returncode:
            raise RuntimeError(f"{command} failed: {done.stderr.decode()}")
        return done.stdout

    def first_snapshot(self) -> None:
        self.snapshot()

    def settle(self) -> None:
        """Not timed: wait for the background work that follows the first snapshot."""

    def before_change(self) -> None:
        """Not timed: whatever must come before a change that `snapshot` will record."""

    def snapshot(self) -> None:
        raise NotImplementedError

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Not timed: record the block's changes so that `roll_back` can undo them."""
        yield
        self.snapshot()

    def roll_back(self) -> None:
        """Take a safety snapshot, then undo the last turn."""
        raise NotImplementedError

    def stored_bytes(self) -> int:
        return disk_usage(self.state)

    def close(self) -> None:
        pass


def disk_usage(path: Path) -> int:
    return int(subprocess.check_output(["du", "-sB1", path]).split()[0])
