"""How often a session gets the card of its own task, and how often a new task gets a wrong one.

A trial is {"prompt", "same_task", "other_tasks"}, and a task is {"topic", "body", "files"}. Either
may list the paths that it "changed", and a task may have a "branch"; trials.py makes such trials.
Each runs twice in a real workspace: with a note on its own task among the others, and without.
Only the first card counts.
"""

import argparse
import json
import random
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pygit2
from scratch import scratch_workspace

from backtrail import Workspace

Task = dict[str, Any]
Trial = dict[str, Any]
EDITS = 8


class Cards(NamedTuple):
    """The task whose card has come by each point, if any has."""

    after_prompt: Task | None
    after_edits: Task | None


def change(workspace: Workspace, session: str, prompt: str, paths: list[str]) -> None:
    with workspace.turn(prompt, session=session):
        for path in paths:
            file = workspace.root / path
            # One task's file may be another's folder.
            with suppress(FileExistsError, NotADirectoryError, IsADirectoryError):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(session)


def play(trial: Trial, tasks: list[Task], options: argparse.Namespace) -> Cards:
    with scratch_workspace() as workspace:
        repository = pygit2.init_repository(workspace.root, initial_head="main")

        def check_out(task: Task) -> None:
            if not options.one_branch:
                repository.set_head(f"refs/heads/{task.get('branch', 'main')}")

        for number, task in enumerate(tasks):
            check_out(task)
            if paths := task.get("changed"):
                change(workspace, str(number), task["body"], paths)
            note = f"## Goal\n{task['body']}\n\n## Evidence\n{' '.join(task['files'])}\n"
            workspace.memory.write(note, session=str(number), topic=task["topic"][:300])

        def card(prompt: str = "") -> Task | None:
            sent = workspace.memory.messages("new", prompt=prompt)
            found = re.search(r'All of it: checkpoint_read\(session="(\d+)"', sent)
            return tasks[int(found[1])] if found else None

        check_out(trial["same_task"])
        first = latest = card(trial["prompt"])
        for path in trial.get("changed", [])[:EDITS]:
            if not latest:
                change(workspace, "new", trial["prompt"], [path])
                latest = card()
        return Cards(first, latest)


def measure(trials: list[Trial], options: argparse.Namespace) -> list[tuple[Trial, Cards, Cards]]:
    shuffler, results = random.Random(0), []
    for trial in trials:
        own = trial["same_task"]
        others = [task for task in trial["other_tasks"] if options.keep_copies or task != own]
        notes = ([*others, own], others)
        with_own, without = (play(trial, shuffler.sample(n, len(n)), options) for n in notes)
        results.append((trial, with_own, without))
    return results


def report(name: str, results: list[tuple[Trial, Cards, Cards]]) -> None:
    total = len(results)
    for at, point in enumerate(Cards._fields):
        right = sum(cards[at] == trial["same_task"] for trial, cards, _ in results)
        wrong = sum(cards[at] is not None for _, _, cards in results)
        print(
            f"{name:24} {point:12}  recall {right / total:.2f} ({right}/{total})"
            f"  wrong cards {wrong / total:.0%} ({wrong}/{total})",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="TRIALS.jsonl")
    parser.add_argument("--halves", action="store_true", help="deal the tasks to two, in turn")
    parser.add_argument("--one-branch", action="store_true", help="do all the work on main")
    parser.add_argument(
        "--keep-copies",
        action="store_true",
        help="where a trial lists its own task among the others, count a card for that as wrong",
    )
    options = parser.parse_args()
    for file in options.files:
        trials = [json.loads(line) for line in file.read_bytes().splitlines()]
        results = measure(trials, options)
        report(file.stem, results)
        if options.halves:
            topics = list(dict.fromkeys(trial["same_task"]["topic"] for trial in trials))
            for name, half in (("first half", topics[::2]), ("second half", topics[1::2])):
                report(name, [r for r in results if r[0]["same_task"]["topic"] in half])


if __name__ == "__main__":
    main()
