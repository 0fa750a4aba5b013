"""Checks a note before it is stored, and presents a stored one."""

from collections.abc import Sequence
from datetime import UTC, datetime

from backtrail.errors import RefusedError, UsageError
from backtrail.memory import sections
from backtrail.memory.model import NOTE_LIMIT, Note, note_too_long
from backtrail.memory.text import clean, one_line, shorten
from backtrail.store.notes import NoteRow
from backtrail.text.causes.memory import MemoryCause

_LABEL_LIMIT = 300
_KEYWORDS_LIMIT = 50
_TITLE_CHARACTERS = 80


def title(note: NoteRow) -> str:
    return shorten(note.topic or sections.purpose(note.text), _TITLE_CHARACTERS)


def public(note: NoteRow) -> Note:
    when, keywords = datetime.fromtimestamp(note.time, UTC), note.keywords.splitlines()
    content = note.topic, keywords, note.text
    return Note(note.session, note.generation, when, *content, note.turn, bool(note.undone))


def checked_text(text: str) -> str:
    if "\0" in text:
        raise RefusedError(MemoryCause.NOTE_NOT_TEXT())
    if len(text) > 2 * NOTE_LIMIT + 1 or len((text := clean(text)).rstrip("\n")) > NOTE_LIMIT:
        raise note_too_long()
    if not text.strip():
        raise RefusedError(MemoryCause.NOTE_EMPTY())
    return text


def checked_label(label: str) -> str:
    if len(label) > _LABEL_LIMIT:
        raise UsageError(MemoryCause.LABEL_TOO_LONG(limit=_LABEL_LIMIT))
    return one_line(clean(label))


def checked_keywords(keywords: Sequence[str]) -> list[str]:
    keywords = [keywords] if isinstance(keywords, str) else keywords
    if len(keywords) > _KEYWORDS_LIMIT:
        raise UsageError(MemoryCause.TOO_MANY_KEYWORDS(limit=_KEYWORDS_LIMIT))
    return list(dict.fromkeys(filter(None, map(checked_label, keywords))))
