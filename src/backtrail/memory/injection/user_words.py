"""Fits what the user said into a budget: typed before pasted, and rules before requests."""

from collections.abc import Iterable, Sequence
from itertools import islice

from backtrail.memory import prompts
from backtrail.memory.brief import Brief
from backtrail.memory.markup import escape_tags, heading, labelled
from backtrail.memory.text import ELLIPSIS, Budget, shorten
from backtrail.store.ledger import Record

_TITLE = heading("What the user said, verbatim, oldest first. Past requests are over; rules hold")
_NAMES_TITLE = "[left out for space; checkpoint_read with `search` finds it]"
_ALWAYS_RECENT = 3
_SHORT_PROMPT = 60
_QUESTIONS = 15
_QUESTION_CHARACTERS = 200
_NAMES_SHARE = 0.45
_LABEL_CHARACTERS = 16
_TYPED = 480
_PASTED = 240
"""Characters that a prompt keeps at first, when not all fit."""
_LATEST, _BINDING, _REQUEST, _PASTE, _CHORE = range(5)


class UserWords:
    def __init__(self, brief: Brief, noted: float | None) -> None:
        """`noted` is when the session's note was written."""
        self._noted = noted
        self._records = _without_repeats(brief.user_words)
        self._latest = next((r.id for r in self._records if r.kind == "prompt"), None)
        short = (r for r in self._records if r.kind == "prompt" and len(r.text) <= _SHORT_PROMPT)
        short = (r for r in short if prompts.sort_of(r) != "chore")
        self._questions = {r.id: brief.question_before(r) for r in islice(short, _QUESTIONS)}

    def fit(self, budget: Budget) -> str:
        """What does not fit leaves at least the names in it."""
        budget, records = budget.after(_TITLE), self._records
        if sum(len(record.text) for record in records) <= min(budget):
            whole = budget.take(self._quote(r, len(r.text)) for r in reversed(records))
            if len(whole) == len(records):
                return "\n".join([_TITLE, *whole]) if whole else ""
        ranks = self._ranks()
        ranked = sorted(records, key=lambda record: ranks[record.id])
        typed_first = sorted(ranked, key=lambda record: record.tag == "pasted")
        details = (r.detail.split("\n") for r in typed_first if r.kind == "prompt")
        names = [name for name in dict.fromkeys(n for detail in details for n in detail) if name]
        reserve = budget.part(_NAMES_SHARE).take(names)
        quotes: dict[int, str] = {}
        # What binds the agent comes before the names; other prompts only after them.
        binding = [record for record in ranked if ranks[record.id] <= _BINDING]
        self._grow(quotes, binding, _TYPED, budget.part(0.75))
        free = budget.after(*quotes.values(), _NAMES_TITLE)
        free = free.after(*_missing(reserve, quotes.values()))
        typed = [record for record in ranked if ranks[record.id] <= _REQUEST]
        for chosen, limit in ((typed, _TYPED), (typed, 4 * _TYPED), (ranked, _TYPED)):
            free = self._grow(quotes, chosen, limit, free)
        self._grow(quotes, ranked, budget.characters, free)
        lines = [quotes[record.id] for record in reversed(records) if record.id in quotes]
        named = budget.after(*lines, _NAMES_TITLE).take(_missing(names, lines))
        return "\n".join([_TITLE, *lines, " ".join([_NAMES_TITLE, *named])]) if lines else ""

    def _grow(
        self, quotes: dict[int, str], records: Sequence[Record], limit: int, free: Budget
    ) -> Budget:
        """Lengthens each quote to `limit`, where it fits. Returns what is left."""
        left_over = min(free)
        for record in records:
            if left_over < _LABEL_CHARACTERS:
                break
            earlier = quotes.get(record.id, "")
            allowed = _PASTED if limit == _TYPED and record.tag == "pasted" else limit
            growth = min(allowed, len(record.text)) + _LABEL_CHARACTERS - len(earlier)
            if 0 < growth <= left_over:
                left = free.after(quote := self._quote(record, allowed)).without(earlier)
                if min(left) >= 0:
                    quotes[record.id], free, left_over = quote, left, min(left)
        return free

    def _ranks(self) -> dict[int, int]:
        records = self._records
        ranks = {record.id: self._rank(record) for record in records}
        after_note = [r for r in records if self._noted and r.time > self._noted]
        asking = [r for r in records if ranks[r.id] != _CHORE]
        for record in [*records[:1], *asking[:_ALWAYS_RECENT], *asking[-1:], *after_note[-2:]]:
            ranks[record.id] = _LATEST
        for record in after_note:
            if record.tag != "pasted" and prompts.cancels(record.text):
                ranks[record.id] = _LATEST
        for record in records:
            if record.kind == "rejection":
                ranks[record.id] = _LATEST
        return ranks

    def _rank(self, record: Record) -> int:
        if record.kind != "prompt":
            return _BINDING
        sort = prompts.sort_of(record)
        if sort == "assent":
            return _REQUEST if self._questions.get(record.id) else _CHORE
        return {"rule": _BINDING, "request": _REQUEST, "pasted": _PASTE, "chore": _CHORE}[sort]

    def _quote(self, record: Record, limit: int) -> str:
        text = record.text.strip()
        if len(text) > limit and record.tag == "pasted":
            typed = prompts.typed_part(text)
            text = f"{typed} [{ELLIPSIS}]" if typed and len(typed) < limit else text
        if len(text) > limit + _LABEL_CHARACTERS:
            # People put their own words before and after what they paste.
            text = f"{text[: limit * 2 // 3]} [{ELLIPSIS}] {text[-limit // 3 :]}"
        label = [f"turn {record.entry}" if record.entry else "the user"]
        if record.undone:
            label.append("rolled back")
        elif record.kind == "prompt":
            label.append("newest" if record.id == self._latest else "past")
        if self._noted and record.time > self._noted:
            label.append("after your note")
        if record.kind == "rejection":
            label.append(f"refusing {_in_label(shorten(record.detail, 60) or 'a tool call')}")
        elif record.kind == "answer":
            label.append(f"answering {_in_label(shorten(record.detail, _QUESTION_CHARACTERS))}")
        elif question := self._questions.get(record.id):
            label.append(f"answering {_in_label(_ending(question))}")
        return labelled(", ".join(label), text)


def _ending(text: str) -> str:
    return text if len(text) <= _QUESTION_CHARACTERS else ELLIPSIS + text[-_QUESTION_CHARACTERS:]


def _in_label(text: str) -> str:
    """The agent's words stand inside the label, and cannot close it to speak as the user."""
    return '"' + text.translate(str.maketrans('[]［］"', "()()'")) + '"'


def _missing(names: Iterable[str], lines: Iterable[str]) -> Iterable[str]:
    quoted = "\n".join(lines)
    return (escape_tags(name) for name in names if name not in quoted)


def _without_repeats(records: Sequence[Record]) -> list[Record]:
    """The latest of each stays. A short answer means something else each time."""
    seen, kept = set(), []
    for record in records:
        if record.tag is None:
            record = record._replace(tag=prompts.sort_of(record))
        if (key := (record.text, record.detail)) not in seen or record.tag == "assent":
            seen.add(key)
            kept.append(record)
    return kept
