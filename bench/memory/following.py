"""What reading a transcript adds to hooks: `python bench/memory/following.py FOLDER`.

FOLDER holds Claude Code transcripts. Each turn of the 20 largest is appended to a file, and the
hook that ends it is timed in this process, turn about with one that has no transcript. Nothing
reads in between, as the service would, so each hook has a whole turn to read.
"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

from scratch import scratch_workspace

from backtrail.engine import Engine
from backtrail.hosts.dispatcher import Dispatcher
from backtrail.hosts.hooks.adapter import HookRun
from backtrail.hosts.hooks.server import answer

SESSIONS = 20
TURN_END = b'"subtype":"stop_hook_summary"'


def hook(dispatcher: Dispatcher, event: str, session: str, path: str) -> float:
    given = {"session_id": session, "hook_event_name": event, "transcript_path": path}
    started = time.process_time()
    answer(dispatcher, HookRun("claude", json.dumps(given).encode(), time.time()), given)
    return time.process_time() - started


def main(folder: str) -> None:
    added = []
    with scratch_workspace() as workspace:
        assert isinstance(workspace.door, Engine)
        dispatcher = Dispatcher(workspace.door)
        for source in sorted(Path(folder).rglob("*.jsonl"), key=os.path.getsize)[-SESSIONS:]:
            path = workspace.root.with_name(source.name)
            with path.open("wb", buffering=0) as growing:
                hook(dispatcher, "SessionStart", source.stem, str(path))
                for line in source.read_bytes().splitlines(keepends=True):
                    growing.write(line)
                    if TURN_END in line:
                        without = hook(dispatcher, "Stop", "plain", "")
                        added.append(hook(dispatcher, "Stop", source.stem, str(path)) - without)
    median, high = statistics.median(added), statistics.quantiles(added, n=20)[-1]
    print(f"{len(added)} turns: {median * 1e3:.1f} ms of CPU more, {high * 1e3:.1f} ms at p95")


if __name__ == "__main__":
    main(*sys.argv[1:])
