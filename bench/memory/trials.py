"""Makes trials for relevance.py from a git repository, and prints them as JSON lines.

pulls REPOSITORY         A merged pull request is a task. Its title, first commit subject and files
                         form the note. Its last commit gives the prompt and the files changed next.
chats REPOSITORY         A conversation saved by SpecStory is a task. Its title and first prompt
                         form the note, and each of the next three prompts is a trial.
extend REPOSITORY FILE   Adds branches and changed files to trials made from its pull requests.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

Task = dict[str, Any]
Trial = dict[str, Any]
OTHER_TASKS = 9
NOTE_FILES = 5
CHINESE = re.compile("[\u4e00-\u9fff]")


class Commit(NamedTuple):
    parents: list[str]
    subject: str
    body: str
    paths: list[str]

    @property
    def branch(self) -> str:
        """Of the pull request that it merges, if it does."""
        merged = re.match(r"Merge pull request #\d+ from [^/]+/(\S+)", self.subject)
        return merged[1] if merged and len(self.parents) == 2 else ""


def git(repository: str, *arguments: str) -> str:
    command = ["git", "-C", repository, "-c", "core.quotepath=off", *arguments]
    return subprocess.check_output(command, text=True, errors="replace")


def commits(repository: str) -> dict[str, Commit]:
    """Oldest first."""
    fields = "--format=%x00%H%x00%P%x00%s%x00%b%x00"
    log = git(repository, "log", "--reverse", "--no-renames", "--name-only", fields)
    records = zip(*[iter(log.split("\0")[1:])] * 5, strict=True)
    return {
        id: Commit(parents.split(), subject, body, paths.strip().splitlines())
        for id, parents, subject, body, paths in records
    }


def task_of(topic: str, first: Commit) -> Task:
    paths = first.paths[:NOTE_FILES]
    names = list(map(os.path.basename, paths))
    return {"topic": topic, "body": first.subject, "files": names, "changed": paths}


def among_neighbours(tasks: list[tuple[Task, list[Trial]]]) -> Iterator[Trial]:
    """The other tasks are those just before it, and for the first few, those just after."""
    for at, (task, prompts) in enumerate(tasks):
        start = max(0, at - OTHER_TASKS)
        others = [other for other, _ in tasks[start : start + OTHER_TASKS + 1] if other is not task]
        for prompt in prompts:
            yield {**prompt, "same_task": task, "other_tasks": others}


def pulls(repository: str) -> Iterator[Trial]:
    history, tasks = commits(repository), {}
    for merge in history.values():
        title = merge.body.strip().partition("\n")[0]
        if not merge.branch:
            continue
        ids = git(repository, "rev-list", "--no-merges", "-n9", "..".join(merge.parents)).split()
        if title and 2 <= len(ids) <= 8:
            *later, first = map(history.__getitem__, ids)
            new = [c for c in later if c.subject not in (first.subject, title) and c.subject[4:]]
            tasks.setdefault(title, (task_of(title, first) | {"branch": merge.branch}, new))
    # In a Chinese project, English subjects are mostly boilerplate.
    chinese = sum(bool(CHINESE.search(title)) for title in tasks) > len(tasks) / 4
    prompted = []
    for task, later in tasks.values():
        if last := next((c for c in later if bool(CHINESE.search(c.subject)) == chinese), None):
            prompted.append((task, [{"prompt": last.subject, "changed": last.paths}]))
    return among_neighbours(prompted)


def chats(repository: str) -> Iterator[Trial]:
    versions = ("--all", "--reverse", "--no-renames", "--diff-filter=AM", "--raw", "--no-abbrev")
    log = git(repository, "log", *versions, "--format=", "--", ".specstory/history/2*")
    blobs = {line.partition("\t")[2]: line.split()[3] for line in log.splitlines()}
    tasks = {}
    for _, blob in sorted(blobs.items()):
        head, *turns = re.split(r"(?m)^_\*\*User.*\*\*_$", git(repository, "cat-file", "-p", blob))
        said = (re.split(r"(?m)^---\s+(?:_\*\*A|\Z)", turn)[0].strip() for turn in turns)
        # The editor, not the user, wrote those that start like this.
        first, *later = [p for p in said if p and not p.startswith(("<", "@agent"))] or [""]
        title = re.search(r"(?m)^##? (?!Untitled|SpecStory|\d{4})(.*?)(?: \(\d{4}.*)?$", head)
        task = {"topic": title[1] if title else "", "body": " ".join(first.split())[:300]}
        if prompts := [{"prompt": p} for p in later if len(p) >= 20 and p != first][:3]:
            tasks.setdefault(first, ({**task, "files": []}, prompts))
    return among_neighbours(list(tasks.values()))


def extend(repository: str, file: str) -> Iterator[Trial]:
    # The last stands for a commit that cannot be found.
    history = [*commits(repository).values(), Commit([], "", "", [])]

    @cache
    def places(text: str, field: str = "subject") -> list[int]:
        """A trial may have dropped a prefix such as "fix:", or an issue's number."""
        texts = (getattr(commit, field) for commit in history)
        return [at for at, said in enumerate(texts) if all(word in said for word in text.split())]

    def nearest(task: Task, candidates: list[int]) -> tuple[Commit, Commit]:
        """The task's first commit, and the candidate that is closest to it."""
        alike = places(task["body"])
        firsts = (at for at in alike if task_of("", history[at])["files"] == task["files"])
        pairs = [(abs(b - a), a, b) for a, b in product(firsts, candidates) if a != b]
        _, first, other = min(pairs, default=(0, -1, -1))
        return history[first], history[other]

    def extended(task: Task) -> Task:
        first, merge = nearest(
            task, [at for at in places(task["topic"], "body") if history[at].branch]
        )
        return task | {"changed": first.paths[:NOTE_FILES], "branch": merge.branch or "main"}

    for trial in map(json.loads, Path(file).read_bytes().splitlines()):
        yield {
            "prompt": trial["prompt"],
            "changed": nearest(trial["same_task"], places(trial["prompt"]))[1].paths,
            "same_task": extended(trial["same_task"]),
            "other_tasks": list(map(extended, trial["other_tasks"])),
        }


if __name__ == "__main__":
    for made in {"pulls": pulls, "chats": chats, "extend": extend}[sys.argv[1]](*sys.argv[2:]):
        print(json.dumps(made))
