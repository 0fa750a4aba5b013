"""How often the relevance gate gives the right card, and how often a new task gets a wrong one.

Usage: python bench/memory/relevance.py TRIALS.jsonl

A trial is {"prompt", "same_task", "other_tasks"}, and a task is {"topic", "body", "files"}. Each
runs twice: with its own task among the notes, and without. Tasks are dealt to two halves in turn,
in order of first appearance. The gate was tuned on the first half only.
"""

import json
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from backtrail.memory import relevance
from backtrail.memory.terms import split_terms

Task = dict[str, Any]
Method = Callable[[str, list[Task]], Task | None]


def gate(prompt: str, tasks: list[Task]) -> Task | None:
    descriptions = [relevance.describe(t["topic"], [], t["body"], t["files"]) for t in tasks]
    verdicts = relevance.judge(prompt, descriptions)
    verdict, task = max(zip(verdicts, tasks, strict=True), key=lambda pair: pair[0].score)
    return task if verdict.related else None


def any_shared_term(prompt: str, tasks: list[Task]) -> Task | None:
    asked = set(split_terms(prompt)[0])
    shared = [len(asked.intersection(split_terms(task["topic"])[0])) for task in tasks]
    return tasks[shared.index(max(shared))] if any(shared) else None


def measure(method: Method, trials: list[dict[str, Any]], *, drop_copies: bool) -> str:
    shuffler = random.Random(0)
    right = given = wrong = 0
    for trial in trials:
        own = trial["same_task"]
        others = [task for task in trial["other_tasks"] if not (drop_copies and task == own)]
        card = method(trial["prompt"], shuffler.sample([*others, own], len(others) + 1))
        stray = method(trial["prompt"], shuffler.sample(others, len(others)))
        right += card == own
        wrong += stray is not None
        given += (card is not None) + (stray is not None)
    total = len(trials)
    return (
        f"precision {right / given:.2f}  recall {right / total:.2f} ({right}/{total})"
        f"  wrong cards {wrong / total:.2f} ({wrong}/{total})"
    )


def main(path: str) -> None:
    trials = [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]
    topics = list(dict.fromkeys(trial["same_task"]["topic"] for trial in trials))
    tuning = set(topics[::2])
    parts = {
        "tuning half": [t for t in trials if t["same_task"]["topic"] in tuning],
        "held-out half": [t for t in trials if t["same_task"]["topic"] not in tuning],
        "all": trials,
    }
    copies = sum(trial["same_task"] in trial["other_tasks"] for trial in trials)
    print(f"{copies} of {len(trials)} trials list their own task among the others too.")
    for drop_copies in (True, False):
        print("\nWithout those copies:" if drop_copies else "\nWith them, counted as wrong:")
        for method in (gate, any_shared_term):
            for name, part in parts.items():
                figures = measure(method, part, drop_copies=drop_copies)
                print(f"{method.__name__:16} {name:14} {figures}")


if __name__ == "__main__":
    main(*sys.argv[1:])
