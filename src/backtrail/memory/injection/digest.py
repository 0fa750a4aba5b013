"""Fits a session's ledger into a budget, the user's words first."""

import re
from collections.abc import Iterator, Sequence

from backtrail.memory.injection.relevance import files_touched
from backtrail.memory.markup import escape
from backtrail.memory.search import command_line
from backtrail.memory.text import ELLIPSIS, Budget, listing, one_line, shorten
from backtrail.store.ledger import Ledger, Lineage, Record

_PROMPTS = 400
_STEPS = 100
_ATTEMPTS = 10
_LONG_PROMPT = 480
"""Characters that a prompt keeps when not all fit. Longer ones are mostly pasted output."""
_ALWAYS_RECENT = 3
_WORDS_TITLE = "\n## What the user said, verbatim, oldest first"
_NAMES_TITLE = "Left out for space (checkpoint_read with `search` finds it), and naming:"
_INSTRUCTION = re.compile(
    r"\b(?:no|not|don'?t|never|always|must|stop|instead|only|wrong|remember|avoid|actually|keep)\b"
    r"|不要|不能|不许|不准|不对|不是|不用|别|必须|禁止|务必|记住|一律|只能|改用"
)


def attempts(ledger: Ledger, lineage: Lineage, budget: Budget) -> str:
    lines = (
        f"- {shorten(record.text, 160)}"
        + (f" | why: {shorten(record.detail, 300)}" if record.detail else "")
        + (f" | files: {listing(record.files.splitlines(), Budget(120))}" if record.files else "")
        for record in ledger.latest(lineage, "attempt", _ATTEMPTS)
        if not record.undone
    )
    return _section("\n## Tried and rolled back", lines, budget)


def digest(ledger: Ledger, lineage: Lineage, budget: Budget) -> list[str]:
    tried = attempts(ledger, lineage, budget.part(0.2))
    budget = budget.after(tried)
    words = _user_words(ledger.latest(lineage, "prompt", _PROMPTS), budget.part(0.92))
    budget = budget.after(words)
    files = [escape(path) for path in files_touched(ledger, lineage, _STEPS)]
    changed = [listing(files, budget.part(0.35).within(1_500))] if files else []
    changes = _section("\n## Files changed, newest first", iter(changed), budget)
    commands = _command_lines(ledger.latest(lineage, "command", _STEPS))
    ran = _section("\n## Commands, newest first", commands, budget.after(changes).within(3_000))
    return [part for part in (words, tried, changes, ran) if part]


def _section(title: str, lines: Iterator[str], budget: Budget) -> str:
    taken = budget.after(title).take(map(escape, lines))
    return "\n".join([title, *taken]) if taken else ""


def _command_lines(records: Sequence[Record]) -> Iterator[str]:
    """Each command's latest run. The newest few and the failed ones show how their output ended."""
    latest = {record.text: record for record in reversed(records) if not record.undone}
    for place, record in enumerate(sorted(latest.values(), reverse=True)):
        line = command_line(record._replace(text=shorten(record.text, 160)))
        tail = one_line(record.detail[-160:]) if record.status or place < 3 else ""
        yield f"{line} {ELLIPSIS if len(record.detail) > 160 else ''}{tail}" if tail else line


def _quote(record: Record, limit: int) -> str:
    text = record.text.strip()
    if len(text) > limit:
        # People put their own words before and after what they paste.
        text = f"{text[: limit * 2 // 3]} [{ELLIPSIS}] {text[-limit // 3 :]}"
    return escape(f"[turn {record.entry}{', rolled back' if record.undone else ''}] {text}")


def _user_words(prompts: Sequence[Record], budget: Budget) -> str:
    """`prompts` are newest first. What does not fit leaves at least its identifiers."""
    prompts = sorted({record.text: record for record in reversed(prompts)}.values(), reverse=True)
    budget = budget.after(_WORDS_TITLE)
    if sum(len(record.text) for record in prompts) <= min(budget):
        whole = budget.take(_quote(record, len(record.text)) for record in reversed(prompts))
        if len(whole) == len(prompts):
            return "\n".join([_WORDS_TITLE, *whole]) if whole else ""
    ranked = _by_importance(prompts)
    # Typed names come before pasted ones.
    by_length = sorted(ranked, key=lambda record: len(record.text) > _LONG_PROMPT)
    names = list(dict.fromkeys(name for r in by_length for name in r.detail.splitlines()))
    reserve = budget.part(0.3).take(names)
    free = budget.after(_NAMES_TITLE, *reserve)
    quotes: dict[int, str] = {}
    for limit in (_LONG_PROMPT, 4 * _LONG_PROMPT, budget.characters):
        for record in ranked:
            earlier = quotes.get(record.id, "")
            growth = min(limit, len(record.text)) + len("[turn 1] ") - len(earlier)
            if not 0 < growth <= min(free):
                continue
            left = free.after(quote := _quote(record, limit))
            left = Budget(left.characters + len(earlier), left.utf8_bytes + len(earlier.encode()))
            if min(left) >= 0:
                quotes[record.id], free = quote, left
    lines = [quotes[id] for id in sorted(quotes)]
    quoted = "\n".join(lines)
    missing = (escape(name) for name in names if name not in quoted)
    named = budget.after(quoted, _NAMES_TITLE).take(missing)
    closing = " ".join([_NAMES_TITLE, *named]) if named else _NAMES_TITLE.partition(",")[0] + "."
    return "\n".join([_WORDS_TITLE, *lines, closing]) if lines or named else ""


def _by_importance(prompts: Sequence[Record]) -> list[Record]:
    """The latest, the one that set the task, corrections and rules, then the rest, newest first."""

    def rank(place: int) -> int:
        if place < _ALWAYS_RECENT or place == len(prompts) - 1:
            return 0
        return 1 if _INSTRUCTION.search(prompts[place].text[:_LONG_PROMPT].lower()) else 2

    return [prompts[place] for place in sorted(range(len(prompts)), key=rank)]
