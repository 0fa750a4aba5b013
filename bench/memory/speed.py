"""Times injection and recall through the service, with a full ledger.

Usage: python bench/memory/speed.py SESSION.jsonl...

The pi conversations supply the prompts, commands and output, which are repeated until one session
has 100,000 records. Repetition makes every term common, which is the slow case for an index.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

from backtrail.memory.ledger import Ledger
from replay import text_of
from scratch import scratch_workspace

from backtrail import Workspace
from backtrail.memory.ledger_writer import LedgerWriter
from backtrail.memory.model import Abilities
from backtrail.record.listener import StepReport
from backtrail.store.database import Database

RECORDS = 100_000
SESSIONS = 500
QUERIES = [
    "job_77777",
    "theme",
    "packages/coding-agent/src/cli.ts",
    "invalid themes must never explode",
    "why did the build fail with a type error in the session manager",
    "src packages ts the",
    "压缩",
    "上下文压缩之后丢失了什么",
    "nowhere_to_be_found",
    "TuiRend",
    '"*(',
]
NOTE = "".join(
    f"## {title}\n" + f"- A line of the {title} part, about themes and rendering.\n" * 20
    for title in ("Goal", "Decisions", "Rejected", "To do", "Evidence")
)


def samples(paths: list[str]) -> list[tuple[str, str]]:
    """Each prompt with no command, and each command with its output."""
    found, commands = [("", "上下文压缩之后，限流器的配置不见了")], {}
    for path in paths:
        for line in Path(path).read_text("utf-8").splitlines():
            message = json.loads(line).get("message", {})
            if message.get("role") == "user":
                found.append(("", text_of(message)))
            elif message.get("role") == "assistant":
                commands |= {
                    c["id"]: c["arguments"].get("command") for c in message["content"] if "id" in c
                }
            elif command := commands.get(message.get("toolCallId")):
                found.append((command, text_of(message)))
    return found


def fill(workspace: Workspace, paths: list[str]) -> None:
    with closing(Database(workspace.places.home)) as database:
        id = database.value("SELECT id FROM workspaces")
        scribe, turn, steps = LedgerWriter(database, id), 0, []
        with database.transaction():
            for number, (command, text) in enumerate(islice(cycle(samples(paths)), RECORDS)):
                if command:
                    report = StepReport(
                        "main", turn, "bash", f"{command} # job_{number}", 0, text, []
                    )
                    started = time.perf_counter()
                    scribe.step_ended(report)
                    steps.append(time.perf_counter() - started)
                else:
                    scribe.turn_begun("main", turn := turn + 1, f"{text} ({number})")
        show("record a step (in-process)", steps)
        started = time.perf_counter()
        Ledger(database, id).index()
        print(f"indexing: {(time.perf_counter() - started) / RECORDS * 1000:.2f} ms a record")
        print(f"store: {database.path.stat().st_size / 1e6:.0f} MB")


def show(name: str, seconds: list[float]) -> None:
    median, high = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
    print(f"{median * 1000:7.2f} ms median {high * 1000:7.2f} ms p95  {name}")


def timed(name: str, action: Callable[[], object], before: Callable[[], object] = tuple) -> None:
    seconds = []
    for _ in range(40):
        before()
        started = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - started)
    show(name, seconds)


def main(paths: list[str]) -> None:
    with scratch_workspace(service=True) as workspace:
        memory, hooks = workspace.memory, Abilities(max_bytes=9_500)
        workspace.save()
        for number in range(SESSIONS - 1):
            memory.write(NOTE, session=f"other-{number}", topic=f"widget{number} of part{number}")
        fill(workspace, paths)
        fresh = (f"new-{number}" for number in range(1000))

        def thaw() -> None:
            memory.compacted("main")

        timed("block after a compaction, ledger only", lambda: memory.block("main"), thaw)
        memory.write(NOTE, session="main")
        timed("block after a compaction, with a note", lambda: memory.block("main", hooks), thaw)
        timed("frozen block", lambda: memory.block("main", hooks))
        timed("messages, none due", lambda: memory.messages("main"))
        timed(
            f"a card, out of {SESSIONS} notes",
            lambda: memory.messages(next(fresh), prompt="go back to widget7 of part7"),
        )

        def change_a_file() -> None:
            with workspace.turn("edit", session="main"):
                (workspace.root / next(fresh)).write_text("new")

        timed("messages after a new file", lambda: memory.messages("main"), change_a_file)
        for query in QUERIES:
            timed(f"recall {query}", lambda query=query: memory.recall(query))


if __name__ == "__main__":
    main(sys.argv[1:])
