"""Fits a session's brief into a budget, for its own block or for whoever takes over."""

from collections.abc import Callable, Iterable
from itertools import islice

from backtrail.memory import checks
from backtrail.memory.brief import FINDING, Brief, finding_in
from backtrail.memory.injection.user_words import UserWords
from backtrail.memory.markup import escape_tags, heading
from backtrail.memory.records import FILE_LIMIT
from backtrail.memory.text import ELLIPSIS, Budget, listing, one_line, shorten
from backtrail.store.ledger import Record

IsStale = Callable[[Record], bool | None]
"""Whether files have changed since a command ran, or None if that is not known."""

_ATTEMPTS = 10
_CHECKS = 8
_WORKAROUNDS = 3
_COMMANDS = 3
_COMMAND_CHARACTERS = 110
_LAST_REPLY = 900
_EARLIER_REPLY = 280
_COMMANDS_SHARE = 0.16
"""Of the other sections' length, which makes commands under 15% of the whole."""
_COMMANDS_FLOOR = 600
"""Characters that checks may take even in a short session."""
_STALENESS = {True: " (files have changed since)", False: " (no file has changed since)", None: ""}


def digest(brief: Brief, budget: Budget, is_stale: IsStale, noted: float | None) -> list[str]:
    """The user's words get what the other sections leave, and give back what they do not need."""
    todos = _todos(brief, budget.part(0.35))
    tried = attempts(brief, budget.part(0.15))
    free = budget.after(todos, tried)
    plan = _plan(brief, free.part(0.06))
    files = _files(brief, free.part(0.07))
    ran = _commands(brief, free.part(0.11), is_stale)
    said = _conclusions(brief, free.part(0.15))
    names = brief.agent_names()
    named = _names(names, free.part(0.14), said, files)
    words = UserWords(brief, noted).fit(free.after(plan, files, ran, said, named))
    spare = free.after(plan, files, ran, said, named, words)
    if min(spare) > _EARLIER_REPLY:
        longer_plan = _plan(brief, spare.part(0.4).without(plan))
        spare, plan = spare.without(plan).after(longer_plan), longer_plan
        said = _conclusions(brief, spare.part(0.6).without(said))
    sections = [words, plan, said, todos, tried, files]
    sections.append(_names(names, budget.after(*sections, ran), *sections))
    allowed = max(_COMMANDS_FLOOR, int(_COMMANDS_SHARE * sum(map(len, sections))))
    if len(ran) > allowed:
        ran = _commands(brief, free.part(0.11).within(allowed), is_stale)
    return list(filter(None, [*sections[:5], ran, *sections[5:]]))


def _section(title: str, lines: Iterable[str], budget: Budget) -> str:
    """Each of `lines` is one line, and starts with memory's own words."""
    taken = budget.after(heading(title)).take(map(escape_tags, lines))
    return "\n".join([heading(title), *taken]) if taken else ""


def _path_list(paths: list[str], budget: Budget) -> str:
    """A record keeps only so many paths, so the rest of a long list cannot be counted."""
    if len(paths) < FILE_LIMIT:
        return listing(paths, budget)
    shown = budget.after("and others").take(f"{path}," for path in paths)
    return " ".join([*shown, "and others"])


def attempts(brief: Brief, budget: Budget) -> str:
    lines = (
        f"- {shorten(record.text, 160)}"
        + (f" | why: {shorten(record.detail, 300)}" if record.detail else "")
        + (
            f" | files: {_path_list(record.files.splitlines(), Budget(120))}"
            if record.files
            else ""
        )
        for record in brief.attempts(_ATTEMPTS)
    )
    return _section("Tried and rolled back", lines, budget)


def _todos(brief: Brief, budget: Budget) -> str:
    """Each is shortened before any is left out."""
    todos = brief.open_todos()
    title = f"Open to-dos: {len(todos)}"
    for length in (300, 150, 80, 40):
        lines = [
            f"- [ ] {shorten(todo.text, length)}{' (begun)' if todo.status == 'active' else ''}"
            for todo in todos
        ]
        if budget.after(heading(title)).fits("\n".join([*lines, ""])):
            break
    return _section(title, lines, budget)


def _plan(brief: Brief, budget: Budget) -> str:
    if (plan := brief.plan()) is None:
        return ""
    title = f"The plan that the user approved, record {plan.id}"
    text = budget.after(heading(title), "- ").cut(escape_tags(one_line(plan.text[:4_000])))
    return _section(title, [f"- {text}"] if text else [], budget)


def _files(brief: Brief, budget: Budget) -> str:
    title, files = "Files changed, newest first", list(map(escape_tags, brief.changed_files()))
    lines = [f"- {_path_list(files, budget.after(heading(title), '- '))}"] if files else []
    return _section(title, lines, budget)


def excerpt(reply: Record, characters: int) -> str:
    """From its finding on, if that would otherwise be cut off."""
    start = (reply.tag == FINDING and finding_in(reply.text)) or 0
    if start < characters // 2 or len(reply.text) <= characters:
        return shorten(reply.text, characters)
    return ELLIPSIS + shorten(reply.text[start:], characters)


def _conclusions(brief: Brief, budget: Budget) -> str:
    title = heading("What the agent concluded, newest first")
    budget, chosen = budget.after(title), {}
    for place, reply in enumerate(brief.conclusions()):
        length = min(_LAST_REPLY, min(budget) // 2) if place == 0 else _EARLIER_REPLY
        label = f"agent, turn {reply.entry}" if reply.entry else "the agent"
        line = escape_tags(f"[{label}] {excerpt(reply, max(length, 0))}")
        if min(budget := budget.after(line)) < 0:
            break
        chosen[reply.time, reply.id] = line
    lines = (chosen[key] for key in sorted(chosen, reverse=True))
    return "\n".join([title, *lines]) if chosen else ""


def _names(names: list[str], budget: Budget, *shown: str) -> str:
    title, text = "Other names that the agent has used", "\n".join(shown)
    missing = (escape_tags(name) for name in names if name not in text)
    taken = budget.after(heading(title), "- ").within(2_400).take(missing)
    return _section(title, ["- " + " ".join(taken)] if taken else [], budget)


def _outcome(record: Record) -> str:
    """With the line that shows how it ended, unless it simply worked."""
    line = checks.evidence(record.tag or "", record.detail)
    if not line and (record.status or record.tag in ("failed", "unclear")):
        line = record.detail.rpartition("\n")[2]
    command = shorten(record.text, _COMMAND_CHARACTERS)
    if record.tag in checks.VERDICTS:
        status = f"  [exit {record.status}]" if record.status else ""
        return f"[check {record.tag}] $ {command}{status or ' →'} {shorten(line, 100)}".rstrip(" →")
    return f"{checks.command_line(record, command)} {shorten(line, 100)}".rstrip()


def check_line(record: Record, is_stale: IsStale) -> str:
    return _outcome(record) + _STALENESS[is_stale(record)]


def _commands(brief: Brief, budget: Budget, is_stale: IsStale) -> str:
    """The latest check and the latest workaround, then the other ones, then other commands."""
    pairs = list(islice(brief.workarounds(), _WORKAROUNDS))
    paired = {record.text for pair in pairs for record in pair}
    replaced = {failed.id for failed, _ in pairs}
    verdicts = list(islice((r for r in brief.checks() if r.id not in replaced), _CHECKS))
    verdicts[2:] = sorted(verdicts[2:], key=lambda record: record.tag != "failed")
    lines = [check_line(record, is_stale) for record in verdicts]
    lines[2:2] = (
        f"[did not work] $ {shorten(failed.text, _COMMAND_CHARACTERS)}"
        f" ({shorten(failed.detail.rpartition(chr(10))[2], 80)})"
        f"\n[worked instead] $ {shorten(variant.text, _COMMAND_CHARACTERS)}"
        for failed, variant in pairs
    )
    others = {r.text: r for r in brief.commands[::-1] if not r.tag and r.text not in paired}
    latest = sorted(others.values(), key=lambda record: -record.time)[:_COMMANDS]
    return _section("Checks and commands", [*lines, *map(_outcome, latest)], budget)
