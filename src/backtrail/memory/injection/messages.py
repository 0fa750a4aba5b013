"""The short texts that are appended to a conversation: cards, pointers, reminders and notices."""

from collections.abc import Sequence

from backtrail.memory import sections
from backtrail.memory.injection_state import RewindNotice
from backtrail.memory.markup import escape, wrap
from backtrail.memory.model import TokenUsage
from backtrail.memory.notes import title
from backtrail.memory.text import Budget, age, listing, shorten
from backtrail.store.notes import NoteRow
from backtrail.text.display import count

CARD_LIMIT = 900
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
    return f'Your own note from another session, {age(note.age)}: "{title(note)}".'


def how_to_read(session: str) -> str:
    return f'checkpoint_read(session="{session[:ID_LENGTH]}")'


def pointer_line(note: NoteRow) -> str:
    return f"{_introduction(note)} If it bears on the task: {how_to_read(note.session)}."


def pointer(note: NoteRow) -> str:
    return wrap("pointer", pointer_line(note)).replace("\n", "")


def card(note: NoteRow, drift: str, budget: Budget) -> str:
    opening = _introduction(note)
    closing = f"{drift}\nAll of it: {how_to_read(note.session)}. {QUIETLY}"
    parts = sections.outline(note.text)
    if parts.keys() >= {sections.GOAL, sections.REJECTED}:
        parts.pop(sections.OTHER, None)
    lines = {
        kind: escape(part if kind == sections.OTHER else f"{kind}: {part}")
        for kind, part in parts.items()
    }
    budget = budget.within(CARD_LIMIT).after(wrap("card", opening, closing))
    return wrap("card", opening, *sections.share_out(lines, budget), closing)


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
    return wrap("notice", *(share.cut(escape(_told(r, share))) for r in rewinds), *closing)


def _told(rewind: RewindNotice, budget: Budget) -> str:
    turns = f" (turn {listing(list(map(str, rewind.turns)), Budget(60))})" if rewind.turns else ""
    what = {
        "rollback": f"Work was rolled back{turns}; do not repeat it unasked.",
        "restore": f"The files were restored to another point in their history{turns}.",
    }.get(rewind.kind, f"A rollback or restore was taken back{turns}.")
    if rewind.reason:
        what += f" Reason: {budget.part(0.3).cut(shorten(rewind.reason, 400))}"
    if not rewind.files:
        return what
    what += f"\n{count(rewind.file_count, 'file')} went back: "
    shown = budget.after(what, "and others").take(f"{path}," for path in rewind.files)
    names = " ".join(shown)
    return what + (names[:-1] if len(shown) == rewind.file_count else f"{names} and others")
