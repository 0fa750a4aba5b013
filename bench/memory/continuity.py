"""Which sessions get a card, when a project's conversations are replayed in order with no note.

Usage: python bench/memory/continuity.py [--one-branch] LABELS.jsonl FOLDER...

Each line of the labels is {"session": NAME, "continues": [NAME, ...]}, with an empty list for a new
task, or `true` if it continues one but the prompts do not say which. Sessions with no label are
replayed but not counted. --one-branch hides the git branch.
"""

import argparse
import heapq
import json
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path
from unittest import mock

import pygit2
from conversations import Conversation, read_projects, share
from scratch import scratch_workspace

from backtrail.memory import conversation as said

MOMENTS = {"with the first prompt": 0, "in the first turn": 1, "at any time": sys.maxsize}


def replay(project: list[Conversation], one_branch: bool) -> dict[str, list[tuple[int, str]]]:
    """For each session, its cards' sessions and turns. The first prompt itself is turn 0.

    Sessions that overlap are interleaved, so that none sees what another has yet to say.
    """
    cards: dict[str, list[tuple[int, str]]] = {one.session: [] for one in project}
    turns: Counter[str] = Counter()
    events = ([(one, item) for item in one.items] for one in project)
    with scratch_workspace() as workspace:
        memory = workspace.memory
        repository = pygit2.init_repository(workspace.root, initial_head="main")
        for one, item in heapq.merge(*events, key=lambda event: event[1].time):
            session, branch = one.session, "main" if one_branch else one.branch_at(item.time)
            is_plan = isinstance(item, said.ApprovedPlan)
            asks = isinstance(item, said.UserPrompt) or (is_plan and not turns[session])
            turns[session] += asks
            with mock.patch("time.time", return_value=item.time):
                memory.add(session, [item], imported=True, branch=branch)
                if asks or isinstance(item, said.FilesEdited | said.CommandRun):
                    repository.set_head(f"refs/heads/{branch}")
                    sent = memory.messages(session, prompt=item.text if asks else "")
                    found = re.findall(r'All of it: checkpoint_read\(session="(.*?)"', sent)
                    turn = 0 if asks and turns[session] == 1 else turns[session]
                    cards[session] += [(turn, name) for name in found]
    return cards


def report(cards: dict[str, list[tuple[int, str]]], labels: Path) -> None:
    counts: dict[str, Counter[bool]] = defaultdict(Counter)
    for label in map(json.loads, labels.read_text().splitlines()):
        for when, last in MOMENTS.items():
            carded = {name for turn, name in cards[label["session"]] if turn <= last}
            if (same := label["continues"]) and same is not True:
                counts[f"continuing, a right card {when}"][not carded.isdisjoint(same)] += 1
            counts[f"{'continuing' if same else 'new'}, any card {when}"][bool(carded)] += 1
    for title, count in sorted(counts.items()):
        print(f"{title}: {share(count[True], count.total())}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--one-branch", action="store_true")
    parser.add_argument("labels", type=Path)
    parser.add_argument("folders", nargs="+")
    arguments, cards = parser.parse_args(), {}
    for project in read_projects(arguments.folders):
        cards |= replay(project, arguments.one_branch)
    report(cards, arguments.labels)


if __name__ == "__main__":
    main()
