"""Times injection and recall through the service, with a full ledger.

Usage: python bench/memory/speed.py FOLDER...

The transcripts in the folders supply the records, which are repeated until one session has 100,000.
Repetition makes every term common, which is the slow case for an index.
"""

import statistics
import sys
import time
from collections.abc import Callable
from itertools import cycle, islice

from conversations import read_projects
from msgspec.structs import replace
from scratch import scratch_workspace

from backtrail import Workspace
from backtrail.memory import conversation as said
from backtrail.memory.model import Abilities

BATCH = 500
RECORDS = 100_000
SESSIONS = 500
BRIEFS = 40
QUERIES = [
    "job_77777",
    "theme",
    "src/lib/markdown.ts",
    "invalid themes must never explode",
    "why did the build fail with a type error in the session manager",
    "src packages ts the",
    "压缩",
    "上下文压缩之后丢失了什么",
    "nowhere_to_be_found",
    "MarkdownRend",
    '"*(',
]
NOTE = "".join(
    f"## {title}\n" + f"- A line of the {title} part, about themes and rendering.\n" * 20
    for title in ("Goal", "Decisions", "Rejected", "To do", "Evidence")
)


def fill(workspace: Workspace, folders: list[str]) -> None:
    conversations = [one for project in read_projects(folders) for one in project]
    samples = [said.UserPrompt("上下文压缩之后，限流器的配置不见了")]
    samples += [item for one in conversations for item in one.items]
    memory, start = workspace.memory, time.time() - RECORDS
    for one in conversations[:BRIEFS]:
        memory.add(one.session, [replace(item, time=None) for item in one.items], imported=True)
    items = [
        replace(item, key=str(number), time=start + number)
        for number, item in enumerate(islice(cycle(samples), RECORDS))
    ]
    items[77_777] = said.CommandRun("make job_77777", key="rare", time=start + 77_777)
    started = time.perf_counter()
    for at in range(0, RECORDS, BATCH):
        memory.add("main", items[at : at + BATCH], imported=True)
    while not memory.catch_up(1):
        pass
    print(
        f"adding and indexing: {(time.perf_counter() - started) / RECORDS * 1000:.2f} ms a record"
    )
    print(f"store: {(workspace.places.home / 'store.db').stat().st_size / 1e6:.0f} MB")


def show(name: str, seconds: list[float]) -> None:
    least, median, high = (
        min(seconds),
        statistics.median(seconds),
        statistics.quantiles(seconds, n=20)[-1],
    )
    print(f"{least * 1e3:6.1f} least {median * 1e3:6.1f} median {high * 1e3:6.1f} p95, ms: {name}")


def timed(name: str, action: Callable[[], object], before: Callable[[], object] = tuple) -> None:
    seconds = []
    for _ in range(40):
        before()
        started = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - started)
    show(name, seconds)


def main(folders: list[str]) -> None:
    with scratch_workspace(service=True) as workspace:
        memory, hooks = workspace.memory, Abilities(max_bytes=9_500)
        workspace.save()
        for number in range(SESSIONS - 1):
            memory.write(NOTE, session=f"other-{number}", topic=f"widget{number} of part{number}")
        fill(workspace, folders)
        fresh = (f"new-{number}" for number in range(1000))

        def thaw() -> None:
            memory.compacted("main")

        timed("block after a compaction, brief only", lambda: memory.block("main"), thaw)
        memory.write(NOTE, session="main")
        timed("block after a compaction, with a note", lambda: memory.block("main", hooks), thaw)
        timed("frozen block", lambda: memory.block("main", hooks))
        timed("messages, none due", lambda: memory.messages("main"))
        timed(
            f"a card, out of {SESSIONS} notes",
            lambda: memory.messages(next(fresh), prompt="go back to widget7 of part7"),
        )
        plan = max((item.text for item in memory.items(kinds=["plan"])), key=len, default=NOTE)
        timed("the same, for a long plan", lambda: memory.messages(next(fresh), prompt=plan))
        working = []

        def take_first_steps() -> None:
            working.append(next(fresh))
            steps = [said.CommandRun(f"git show {n}", plan[n * 1_000 :][:1_000]) for n in range(10)]
            memory.add(working[-1], [said.UserPrompt(plan), *steps], imported=True)

        timed("the same, and ten steps", lambda: memory.messages(working[-1]), take_first_steps)

        def change_a_file() -> None:
            with workspace.turn("edit", session="main"):
                (workspace.root / next(fresh)).write_text("new")

        timed("messages after a new file", lambda: memory.messages("main"), change_a_file)
        for query in QUERIES:
            timed(f"recall {query}", lambda query=query: memory.recall(query))


if __name__ == "__main__":
    main(sys.argv[1:])
