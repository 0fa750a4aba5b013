"""Which sessions get a card, when a project's conversations are replayed in order with no note.

Usage: python bench/memory/continuity.py [--one-branch] FOLDER...

The labels are model-made, by this rule. A session continues a task if it starts on a task branch
that a session of the last week was on, or if it starts from a plan that names such a session's
transcript; only a card for one of those counts. It is new if it works on a task branch that no
earlier session was on, and then any card is wrong. The rest, on lasting branches, are replayed but
not counted. The branch is also a signal, so --one-branch hides it from memory.
"""

import re
import sys
from collections import Counter, defaultdict
from unittest import mock

import pygit2
from conversations import Conversation, read_projects, share
from scratch import scratch_workspace

from backtrail import Workspace
from backtrail.memory import conversation as said

WEEK = 7 * 86400
LASTING = {"main", "master", "develop", "dev", "HEAD"}


def earlier_parts(new: Conversation, earlier: list[Conversation]) -> set[str] | None:
    """The sessions whose task it continues, or None if that cannot be told."""
    start, branch = new.items[0].time, next(iter(new.branches), "HEAD")
    recent = [one for one in earlier if one.items[-1].time > start - WEEK]
    opening = new.path.read_bytes()[:100_000].decode(errors="replace")
    named = set(re.findall(r"full transcript at: \S*/([\w-]+)\.jsonl", opening))
    on_task = branch not in LASTING
    same = {o.session for o in recent if o.session in named or (on_task and branch in o.branches)}
    tasks = set(new.branches) - LASTING
    is_new = tasks and not any(tasks.intersection(one.branches) for one in earlier)
    return same or (set() if is_new and not named else None)


def cards_of(
    workspace: Workspace, conversation: Conversation, branch: str
) -> list[tuple[int, str]]:
    """Each card's session, with the number of the turn that it came in."""
    memory, session, turn, cards, waiting = workspace.memory, conversation.session, 0, [], []
    for item in conversation.items:
        waiting.append(item)
        asks = isinstance(item, said.Prompt) or (isinstance(item, said.ApprovedPlan) and not turn)
        if asks or isinstance(item, said.Edit):
            turn += asks
            with mock.patch("time.time", return_value=item.time):
                memory.add(session, waiting, imported=True, branch=branch)
                sent = memory.messages(session, prompt=item.text if asks else "")
            waiting = []
            found = re.findall(r'All of it: checkpoint_read\(session="(.*?)"', sent)
            cards += [(turn, name) for name in found]
    with mock.patch("time.time", return_value=conversation.items[-1].time):
        memory.add(session, waiting, imported=True)
    return cards


def measure(project: list[Conversation], one_branch: bool, counts: dict) -> None:
    with scratch_workspace() as workspace:
        repository = pygit2.init_repository(workspace.root, initial_head="main")
        for place, conversation in enumerate(project):
            named = [] if one_branch else [b for b in conversation.branches if b != "HEAD"]
            repository.set_head(f"refs/heads/{named[0] if named else 'main'}")
            cards = cards_of(workspace, conversation, named[-1] if named else "")
            if (same := earlier_parts(conversation, project[:place])) is None:
                continue
            for when, last in (("in the first turn", 1), ("at any time", sys.maxsize)):
                carded = {name for turn, name in cards if turn <= last}
                if same:
                    counts[f"continuing, the right card {when}"][bool(carded & same)] += 1
                else:
                    counts[f"new, any card {when}"][bool(carded)] += 1


def main(arguments: list[str]) -> None:
    counts: dict[str, Counter[bool]] = defaultdict(Counter)
    for project in read_projects([a for a in arguments if a != "--one-branch"]):
        measure(project, "--one-branch" in arguments, counts)
    for title, count in sorted(counts.items()):
        print(f"{title}: {share(count[True], count.total())}")


if __name__ == "__main__":
    main(sys.argv[1:])
