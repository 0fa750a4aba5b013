"""The short texts that are appended to a conversation: cards, pointers, reminders and notices."""

import time
from collections.abc import Sequence
from itertools import islice

from backtrail.memory import prompts, sections
from backtrail.memory.brief import Brief, is_substantial
from backtrail.memory.injection import digest
from backtrail.memory.injection_state import RewindNotice
from backtrail.memory.markup import escape_tags, labelled, wrap
from backtrail.memory.model import TokenUsage
from backtrail.memory.notes import title
from backtrail.memory.text import Budget, age, listing, shorten
from backtrail.store.briefs import BriefRow
from backtrail.store.ledger import Record
from backtrail.store.notes import NoteRow
from backtrail.text.display import count, plain

CARD_LIMIT = 900
BRIEF_CARD_LIMIT = 1_600
ID_LENGTH = 64
"""A card names its session by at most this much of its name."""
QUIETLY = "Do not reply to this."
TOOLS_LINE = (
    "Backtrail's MCP tools keep your notes across compactions: "
    "checkpoint_write, checkpoint_read, context_status, context_compact."
)
WAKE_UP = wrap(
    "notice",
    "The context was compacted. Carry on with the task: do not restate the record, "
    "redo finished work or acknowledge this.",
)
_REMINDERS = {
    50: "Call checkpoint_write at the next good moment",
    80: "Call checkpoint_write now",
    90: "Compaction is imminent. Call checkpoint_write before anything else",
}


def _introduction(note: NoteRow) -> str:
    return escape_tags(f'Your own note from another session, {age(note.age)}: "{title(note)}".')


def how_to_read(session: str) -> str:
    return f'checkpoint_read(session="{plain(session[:ID_LENGTH])}")'


def note_pointer(note: NoteRow) -> str:
    return f"{_introduction(note)} If it bears on the task: {how_to_read(note.session)}."


def brief_pointer(row: BriefRow) -> str:
    return f"The task goes back to another {whereabouts(row)}: {how_to_read(row.session)}."


def pointer(line: str) -> str:
    return wrap("pointer", line).replace("\n", "")


def goal_line(goal: Record) -> str:
    return labelled(_goal_label(goal), shorten(goal.text, 400))


def _goal_label(goal: Record | None) -> str:
    return "the approved plan" if goal and goal.kind == "plan" else "the user, at first"


def said_since(brief: Brief, note: NoteRow, characters: int) -> str:
    """What the user said after the note and may have overturned it, or else said last."""
    later = [r for r in brief.user_words if r.time > note.time and r.tag != "pasted"]
    chosen = [r for r in later if prompts.cancels(r.text)] or list(filter(is_substantial, later))[
        :1
    ]
    words = " / ".join(shorten(record.text, characters) for record in chosen[:-3:-1])
    return words and labelled("the user, after this note", shorten(words, characters))


def note_card(note: NoteRow, brief: Brief, drift: str, budget: Budget) -> str:
    opening = _introduction(note)
    closing = [said_since(brief, note, 120), drift, _read_all(note.session)]
    parts = sections.outline(note.text)
    if parts.keys() >= {sections.GOAL, sections.REJECTED}:
        parts.pop(sections.OTHER, None)
    lines = {kind: escape_tags(f"{kind}: {part}") for kind, part in parts.items()}
    budget = budget.within(CARD_LIMIT).after(wrap("card", opening, *closing))
    return wrap("card", opening, *sections.share_out(lines, budget), *closing)


def _read_all(session: str) -> str:
    return f"All of it: {how_to_read(session)}. {QUIETLY}"


def whereabouts(row: BriefRow) -> str:
    host = f" in {shorten(plain(row.host), 20)}" if row.host else ""
    return f"session{host}, last active {age(time.time() - row.time)}"


def brief_card(
    row: BriefRow, brief: Brief, goal: Record | None, is_stale: digest.IsStale, budget: Budget
) -> str:
    """Each line has a share of the budget, and passes on what it does not use."""
    opening = f"The brief of another {whereabouts(row)}. It is no new request."
    closing = _read_all(row.session)
    latest = [record for record in brief.requests(5)[:1] if not goal or record.id != goal.id]
    replies = brief.last_replies(20)
    findings = [reply for reply in replies[1:] if reply.tag][:1]
    checks = [digest.check_line(record, is_stale) for record in islice(brief.checks(), 2)]
    attempts = [f"{r.text} ({r.detail})" if r.detail else r.text for r in brief.attempts(2)]
    lines = [
        (3, _goal_label(goal), goal.text if goal else ""),
        (2, "the user, last", "".join(record.text for record in latest)),
        (3, "open to-dos", "; ".join(todo.text for todo in brief.open_todos())),
        (2, "rolled back", "; ".join(attempts)),
        (2, "files changed", ", ".join(brief.changed_files()[:12])),
        (2, "the agent, earlier", "".join(digest.excerpt(reply, 300) for reply in findings)),
        (4, "the agent, last", "".join(digest.excerpt(reply, 700) for reply in replies[:1])),
    ]
    free = budget.within(BRIEF_CARD_LIMIT).after(wrap("card", opening, closing))
    checks = free.part(0.4).take(map(escape_tags, checks))
    parts = {label: labelled(label, shorten(text, 700)) for _, label, text in lines if text}
    weights = {label: weight for weight, label, _ in lines}
    fitted = sections.share_out(parts, free.after(*checks), weights)
    return wrap("card", opening, *fitted, *checks, closing)


def pins(due: Sequence[Record], withdrawn: Sequence[int], budget: Budget) -> tuple[str, int]:
    """The text, and how many of `due` it holds."""
    opening = "The user's standing rules. Follow them in all your work; do not acknowledge them."
    gone = f"No longer in force: pin {listing(list(map(str, withdrawn)), Budget(100))}."
    closing = gone if withdrawn else ""
    free = budget.after(wrap("pins", opening, closing))
    lines = [labelled(f"pin {pin.id}", pin.text) for pin in due]
    taken = free.take(lines) or list(map(free.after(" ").cut, lines[:1]))
    return wrap("pins", opening, *taken, closing) if taken or closing else "", len(taken)


def pressure_level(usage: TokenUsage | None) -> int:
    """The highest reminder level that `usage` has reached, or 0."""
    if usage is None:
        return 0
    return max((at for at in _REMINDERS if usage.tokens * 100 >= at * usage.compacts_at), default=0)


def reminder(level: int, can_compact: bool) -> str:
    offer = " Then context_compact can compact at a point of your choosing."
    return wrap(
        "reminder",
        f"The context is over {level}% of the way to compaction. {_REMINDERS[level]}, "
        "with the goal, decisions, rejected options, to-dos and evidence."
        f"{offer if can_compact and level > 50 else ''} Go on with the task. {QUIETLY}",
    )


def rewind_notice(rewinds: Sequence[RewindNotice], note: NoteRow | None, budget: Budget) -> str:
    closing = [f"Read these files again before you edit them. {QUIETLY}"]
    if any(rewind.note_moved for rewind in rewinds):
        closing.insert(
            0,
            f"Your note is now generation {note.generation}; checkpoint_read shows it."
            if note
            else "Your note was taken back with the files.",
        )
    share = budget.after(wrap("notice", *closing)).part(1 / len(rewinds)).after(" ")
    return wrap("notice", *(share.cut(escape_tags(_told(r, share))) for r in rewinds), *closing)


def _told(rewind: RewindNotice, budget: Budget) -> str:
    turns = f" (turn {listing(list(map(str, rewind.turns)), Budget(60))})" if rewind.turns else ""
    what = {
        "rollback": f"Work was rolled back{turns}; do not repeat it unasked.",
        "restore": f"The files were restored to another point in their history{turns}.",
    }.get(rewind.kind, f"A rollback or restore was taken back{turns}: the files are as before it.")
    if rewind.reason:
        what += f" Reason: {budget.part(0.3).cut(shorten(rewind.reason, 400))}"
    if not rewind.files:
        return what
    what += f"\n{count(rewind.file_count, 'file')} went back: "
    shown = budget.after(what, "and others").take(f"{path}," for path in rewind.files)
    names = " ".join(shown)
    return what + (names[:-1] if len(shown) == rewind.file_count else f"{names} and others")
