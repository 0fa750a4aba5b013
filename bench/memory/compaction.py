"""What is injected after a conversation's last compaction, at Claude Code's cap and with no note.

Usage: python bench/memory/compaction.py [--show] FOLDER...

Each folder holds one project's transcripts. Few conversations are ever compacted, so the long ones
that were not are compacted here, two thirds of the way through, and counted apart.
"""

import re
import sys
from collections import Counter, defaultdict

from conversations import NAME, Conversation, read_projects, share
from scratch import scratch_workspace

from backtrail.hosts import registry
from backtrail.memory import checks
from backtrail.memory import conversation as said

CLAUDE = registry.hook_adapter("claude").abilities
LONG = 150
FAILURE = re.compile(r"(?m)\b[1-9]\d* (?:failed|failing|fail$|errors?\b)|^FAIL|error TS\d")
Counts = dict[str, Counter[bool]]


def injected(items: list[said.Item]) -> str:
    with scratch_workspace() as workspace:
        workspace.memory.add("replay", items, imported=True)
        workspace.memory.compacted("replay")
        return workspace.memory.messages("replay", CLAUDE, with_block=True)


def names(items: list[said.Item], *kinds: type) -> set[str]:
    texts = (getattr(i, "text", None) or " ".join(i.paths) for i in items if isinstance(i, kinds))
    return {name for text in texts for name in NAME.findall(text)}


def open_todos(items: list[said.Item]) -> list[str]:
    texts, statuses = {}, {}
    for item in (item for item in items if not item.undone):
        if isinstance(item, said.TodoList):
            texts = {place: todo.text for place, todo in enumerate(item.todos)}
            statuses = {place: todo.status for place, todo in enumerate(item.todos)}
        elif isinstance(item, said.TodoChange):
            todo = item.todo
            texts[todo.id] = todo.text or texts.get(todo.id, "")
            statuses[todo.id] = todo.status or statuses.get(todo.id)
    return [text for id, text in texts.items() if text and statuses[id] in ("open", "active")]


def measure(conversation: Conversation, cut: int, summary: str, counts: Counts) -> str:
    before, after = conversation.items[:cut], conversation.items[cut:]
    text = injected(before)
    users = names(before, said.UserPrompt, said.QuestionAnswered, said.Rejection)
    reused = (names(before, said.AgentReply) - users) & names(
        after, said.AgentReply, said.CommandRun, said.FilesEdited
    )
    for title, wanted in (("the user's names", users), ("the agent's names, used again", reused)):
        counts[title].update(name in text for name in wanted)
        if summary:
            counts[f"{title}, in the host's summary"].update(name in summary for name in wanted)
    refusals = (item.text for item in before if isinstance(item, said.Rejection))
    counts["words at a rejection"].update(w in text for words in refusals for w in words.split())
    counts["open to-dos"].update(" ".join(todo.split()) in text for todo in open_todos(before))
    section = re.search(r"(?s)## \[Checks and commands\].*?(?=\n## \[|</backtrail)", text)
    commands = len(section[0]) if section else 0
    counts["characters of commands"].update({True: commands, False: len(text) - commands})
    return text


def count_verdicts(conversation: Conversation, counts: Counts) -> None:
    """Over all commands, and against a pattern that is not the product's."""
    for item in conversation.items:
        if isinstance(item, said.CommandRun):
            tag = checks.judge(item.text, item.status, item.output)
            if tag in checks.VERDICTS:
                counts["checks with a clear verdict"][tag != "unclear"] += 1
                if item.status or FAILURE.search(item.output):
                    counts["failed checks taken for passed"][tag == "passed"] += 1


def main(arguments: list[str]) -> None:
    groups: dict[str, Counts] = defaultdict(lambda: defaultdict(Counter))
    sizes: Counter[str] = Counter()
    for project in read_projects([a for a in arguments if a != "--show"]):
        for conversation in project:
            count_verdicts(conversation, groups["all conversations"])
            sizes["all conversations"] += 1
            if conversation.compactions:
                group = "compacted by the host"
                cut, summary = conversation.compactions[-1], conversation.summaries[-1]
            elif len(conversation.items) >= LONG:
                group, cut, summary = "compacted here", len(conversation.items) * 2 // 3, ""
            else:
                continue
            sizes[group] += 1
            text = measure(conversation, cut, summary, groups[group])
            if "--show" in arguments:
                print(text)
    for group, counts in groups.items():
        print(f"{group}: {sizes[group]}")
        for title, count in counts.items():
            print(f"  {title}: {share(count[True], count.total())}")


if __name__ == "__main__":
    main(sys.argv[1:])
