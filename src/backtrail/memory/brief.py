"""Where a session stands, worked out from its records with no help from a model."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from backtrail.memory import checks, prompts, todos
from backtrail.memory.conversation import Todo
from backtrail.memory.tables import Tables
from backtrail.memory.text import one_line
from backtrail.store.ledger import Lineage, Record, by_time

FINDING = "finding"
"""The tag of a reply that gives a cause or a decision."""
_PROMPTS = 400
_ANSWERS = 100
_REPLIES = 200
_COMMANDS = 200
_STEPS = 150
_OPENING_PROMPTS = 20
_TRIES = 4
"""How many commands after a failed one may be its variant."""
_NAME_HALF_LIFE = 40
"""Replies, after which a mention of a name counts half."""
_FINDING = re.compile(
    r"root cause|(?:issue|problem|bug|cause|reason|culprit|fix) (?:is|was)\b|caused by|turns out"
    r"|found (?:it|the (?:issue|problem|bug|cause))|decided|ruled out|(?:won't|doesn't|can't) work"
    r"|fails? because|根本?原因|根因|原因是|问题[是在]|决定"
)
_SENTENCE_END = re.compile(r"(?<=[.?!])\s|(?<=[。？！])|\n")


def finding_in(text: str) -> int | None:
    """Where the first sentence starts that gives a cause or a decision."""
    if found := _FINDING.search(text.lower()):
        near = max(0, found.start() - 200)
        return max(
            (e.end() for e in _SENTENCE_END.finditer(text, near, found.start())), default=near
        )
    return None


class Brief:
    """Lists are newest first, and leave out what the agent said or did in a rolled-back turn."""

    def __init__(self, tables: Tables, lineage: Lineage) -> None:
        self._ledger = tables.ledger
        self.lineage = lineage
        self.session = lineage[0][0]

    def goal(self) -> Record | None:
        """The first prompt that asks for something of its own, or a plan that came before it."""
        for session, last_turn in reversed(self.lineage):
            asked = filter(is_substantial, self._ledger.first(session, "prompt", _OPENING_PROMPTS))
            plans = (plan for plan in self._ledger.first(session, "plan", 1) if not plan.undone)
            if found := [r for r in (*asked, *plans) if (r.entry or 0) <= last_turn]:
                return min(found, key=by_time)
        return None

    def requests(self, limit: int) -> list[Record]:
        return list(filter(is_substantial, self._ledger.in_effect(self.lineage, "prompt", limit)))

    @cached_property
    def user_words(self) -> list[Record]:
        """Also those of rolled-back turns: a rule outlasts the work that followed it."""
        latest, lineage = self._ledger.latest, self.lineage
        found = latest(lineage, "prompt", _PROMPTS) + latest(lineage, "answer", _ANSWERS)
        return sorted(found + latest(lineage, "rejection", _ANSWERS), key=by_time, reverse=True)

    @cached_property
    def replies(self) -> list[Record]:
        return self.last_replies(_REPLIES)

    def last_replies(self, limit: int) -> list[Record]:
        return self._ledger.in_effect(self.lineage, "reply", limit)

    def conclusions(self) -> list[Record]:
        """The last reply, then those that give a cause or a decision, then each turn's last."""
        starts = [record.time for record in self.user_words if record.kind == "prompt"][::-1]
        closing: list[Record] = []
        for reply in self.replies:
            if not closing or (starts and reply.time < starts[-1]):
                closing.append(reply)
            while starts and reply.time < starts[-1]:
                starts.pop()
        findings = [reply for reply in self.replies if reply.tag == FINDING]
        ordered = [*closing[:1], *findings[:3], *closing[1:3], *findings[3:], *closing[3:]]
        return list({reply.id: reply for reply in ordered}.values())

    def question_before(self, prompt: Record) -> str:
        """The end of the reply that a short prompt answers."""
        for reply in self._ledger.last(prompt.session, "reply", 1, prompt.time):
            earlier = self._ledger.last(prompt.session, "prompt", 1, prompt.time - 1e-6)
            is_adjacent = not earlier or earlier[0].time <= reply.time
            ending = one_line(reply.text[-400:])
            asks = re.search(r"[?？](?!\S*`)", ending) and not re.search("[?？]", prompt.text)
            if is_adjacent and not reply.undone and (asks or prompt.tag == "assent"):
                return ending
        return ""

    def plan(self) -> Record | None:
        return next(iter(self._ledger.in_effect(self.lineage, "plan", 1)), None)

    def open_todos(self) -> list[Todo]:
        lists = self._ledger.in_effect(self.lineage, "todos", 1)
        return [todo for record in lists for todo in todos.parse(record) if todo.status != "done"]

    def attempts(self, limit: int) -> list[Record]:
        return self._ledger.in_effect(self.lineage, "attempt", limit)

    @cached_property
    def changes(self) -> list[tuple[float, str]]:
        return self._ledger.changed_files(self.lineage, _STEPS)

    def changed_files(self) -> list[str]:
        return list(dict.fromkeys(path for _, files in self.changes for path in files.split("\n")))

    @cached_property
    def commands(self) -> list[Record]:
        """Without those that only looked around."""
        found = self._ledger.latest(self.lineage, "command", _COMMANDS, without_tag="look")
        tagged = (r if r.tag is not None else r._replace(tag=checks.tag_of(r)) for r in found)
        return [record for record in tagged if record.tag != "look" and not record.undone]

    def checks(self) -> Iterator[Record]:
        """The latest run of each."""
        texts, names = set(), set()
        for record in self.commands:
            if record.tag in checks.VERDICTS and record.text not in texts:
                texts.add(record.text)
                if (name := checks.check_name(record.text)) not in names:
                    names.add(name)
                    yield record

    def workarounds(self) -> Iterator[tuple[Record, Record]]:
        """A command that failed, and a like one that worked soon after with no edit between."""
        worked = set()
        for place, failed in enumerate(self.commands):
            if not (failed.status or failed.tag == "failed"):
                worked.add(failed.text)
            elif failed.text not in worked:
                later = self.commands[max(0, place - _TRIES) : place][::-1]
                variant = next((r for r in later if _is_variant(failed, r)), None)
                if variant and not any(failed.time < at < variant.time for at, _ in self.changes):
                    worked.add(failed.text)
                    yield failed, variant

    def agent_names(self) -> list[str]:
        """The names in its replies, those that it has used most of late first."""
        weights: dict[str, float] = defaultdict(float)
        for age, reply in enumerate([*filter(None, [self.plan()]), *self.replies]):
            weight = 0.5 ** (age / _NAME_HALF_LIFE)
            for name in reply.detail.split("\n"):
                weights[name] += weight
        names = (name for name in weights if name and (" " not in name or len(name) < 40))
        return sorted(names, key=lambda n: -weights[n] / (len(n) + 8) ** 0.5)


def is_substantial(prompt: Record) -> bool:
    return not prompt.undone and prompts.sort_of(prompt) not in ("assent", "chore")


def _is_variant(failed: Record, other: Record) -> bool:
    if other.status or other.tag in ("failed", "unclear"):
        return False
    first, second = (set(re.findall(r"[\w.-]+", r.text[:300])) for r in (failed, other))
    shared, shorter = first & second, min(len(first), len(second))
    # Sharing the program alone, as `git push` and `git commit` do, is not enough.
    is_program_only = shorter > 1 and shared == set(failed.text.split()[:1])
    if failed.tag == "failed" and checks.check_name(failed.text) == checks.check_name(other.text):
        return bool(second - first) and "|" not in failed.text + other.text
    return bool(shared) and 2 * len(shared) >= shorter and not is_program_only
