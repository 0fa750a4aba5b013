"""Times `backtrail import`: `python bench/memory/importing.py FOLDER`.

FOLDER holds Claude Code transcripts, at any depth. The 300 largest are copied into a scratch home,
as sessions of one scratch project, and imported twice.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SESSIONS = 300


def copy_into(source: Path, target: Path, root: Path) -> None:
    """With the folder that the session started in replaced by `root`."""
    content = source.read_bytes()
    folder = next(r["cwd"] for r in map(json.loads, content.splitlines()) if "cwd" in r)
    target.write_bytes(content.replace(json.dumps(folder)[1:-1].encode(), bytes(root)))


def main(folder: str) -> None:
    found = sorted(Path(folder).rglob("*.jsonl"), key=os.path.getsize)
    sources = [path for path in found if b'"parentUuid":' in path.read_bytes()][-SESSIONS:]
    with tempfile.TemporaryDirectory() as scratch:
        home, root = Path(scratch, "home"), Path(scratch, "project")
        saved = home / ".claude/projects/project"
        saved.mkdir(parents=True)
        root.mkdir()
        for source in sources:
            copy_into(source, saved / source.name, root)
        print(f"{len(sources)} sessions, {sum(map(os.path.getsize, sources)) / 1e6:.0f} MB")
        command = [sys.executable, "-m", "backtrail", "import", "claude", "--yes", "--json"]
        environment = {"HOME": str(home), "BACKTRAIL_SERVICE": "off"}
        for run in ("first", "again"):
            started, before = time.monotonic(), sum(os.times()[2:4])
            done = subprocess.run(
                command, cwd=root, env=environment, capture_output=True, check=True
            )
            seconds, cpu = time.monotonic() - started, sum(os.times()[2:4]) - before
            added = json.loads(done.stdout)["added"]
            print(f"{run}: {seconds:.1f} s, {cpu:.1f} s of CPU, {added:,} records")


if __name__ == "__main__":
    main(*sys.argv[1:])
