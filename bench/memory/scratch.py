"""A throwaway workspace and store for the memory benchmarks."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import backtrail
from backtrail.service import client


@contextmanager
def scratch_workspace(*, service: bool = False) -> Iterator[backtrail.Workspace]:
    with tempfile.TemporaryDirectory() as folder:
        root, home = Path(folder, "project"), Path(folder, "state")
        root.mkdir()
        try:
            with backtrail.open(root, home=home, service=service) as workspace:
                yield workspace
        finally:
            for pid_file in home.glob("run/*.pid"):
                client.stop(bytes(pid_file.with_suffix(".sock")))
