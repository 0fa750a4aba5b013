"""The model's four memory tools, the same in every host."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from msgspec import Meta

from backtrail.memory.markup import wrap
from backtrail.memory.model import NOTE_LIMIT, Abilities, ToolResult
from backtrail.memory.text import age
from backtrail.memory.tool_table import ToolTable
from backtrail.privacy.redaction import MASK

if TYPE_CHECKING:
    from backtrail.memory.memory import Memory

SKILLS = Path(__file__).with_name("skills")
"""A folder of skills, each `NAME/SKILL.md`, for hosts to ship."""
_MATCHES = 12


def _age_of(moment: datetime) -> str:
    return age((datetime.now(UTC) - moment).total_seconds())


class _Call(msgspec.Struct, forbid_unknown_fields=True):
    def run(self, memory: "Memory", session: str, host: Abilities) -> str:
        raise NotImplementedError


class _Write(_Call):
    """Save your working note for this session. It replaces the last one, and comes back after
    every context compaction. Write at milestones, when reminded, and before compacting."""

    content: Annotated[
        str,
        Meta(
            description="The whole note in Markdown, under these headings: Goal, Decisions, "
            f"Rejected (each option with why), To do, Evidence. At most {NOTE_LIMIT:,} characters."
        ),
    ]
    topic: Annotated[
        str, Meta(description="The task in one line. Omit it to keep the last one.")
    ] = ""
    keywords: Annotated[
        list[str],
        Meta(
            description="A few specific terms, names or paths by which a later session can find "
            "this task. Omit them to keep the last ones."
        ),
    ] = []

    def run(self, memory: "Memory", session: str, host: Abilities) -> str:
        note = memory.write(
            self.content, session=session, topic=self.topic or None, keywords=self.keywords or None
        )
        lines = [f"Saved generation {note.generation} ({len(note.text):,} characters)."]
        if note.text.count(MASK) > self.content.count(MASK):
            lines.append("What looked like secrets was redacted.")
        if not (note.topic or note.keywords):
            lines.append("Give a topic and keywords next time, so that later sessions find it.")
        return " ".join(lines)


class _Read(_Call):
    """Read your saved note: all of it, an older generation, another session's, or matching lines.
    Or search the ledger of this project's past prompts, commands, output and changed files."""

    session: Annotated[
        str, Meta(description="Another session's id, as a card or pointer gives it.")
    ] = ""
    generation: Annotated[int, Meta(description="An older generation's number.")] = 0
    grep: Annotated[str, Meta(description="Return only the note's lines that contain this.")] = ""
    search: Annotated[
        str, Meta(description="Search the ledger for these words, instead of reading a note.")
    ] = ""

    def run(self, memory: "Memory", session: str, host: Abilities) -> str:
        if self.search:
            return self._search(memory, session)
        note = memory.read(session=self.session or session, generation=self.generation or None)
        text = note.text
        if self.grep:
            lines = memory.grep(self.grep, session=note.session, generation=note.generation)
            text = "\n".join(lines) or "No line of it contains that."
        label = (
            f"Your own earlier note: session {note.session}, generation {note.generation}, "
            f"written {_age_of(note.time)}{', since rolled back' if note.undone else ''}."
        )
        return wrap("note", label, memory.changed_since(note), text)

    def _search(self, memory: "Memory", session: str) -> str:
        found = [
            f"[{match.kind}, {_age_of(match.time)}, "
            + ("this session" if match.session == session else f"session {match.session}")
            + f"{', taken back' if match.undone else ''}] {match.text}"
            for match in memory.recall(self.search, limit=_MATCHES)
        ]
        if not found:
            return "Nothing in the ledger matches."
        return wrap(
            "ledger", "Earlier records, best match first. They are not new requests.", *found
        )


class _Status(_Call):
    """Show how full the context is, as the host counts it, and why a note was or was not
    injected."""

    def run(self, memory: "Memory", session: str, host: Abilities) -> str:
        status = memory.status(session)
        usage, note = status.usage, status.note
        return "\n".join(
            [
                f"Context: {usage.tokens:,} of {usage.window:,} tokens. The host compacts at about "
                f"{usage.compacts_at:,}; this is {usage.tokens / usage.compacts_at:.0%} of that."
                if usage
                else "Context: the host has not reported its token use.",
                f"Compactions so far: {status.compactions}."
                + (" One is booked." if status.booked else ""),
                f"Note: generation {note.generation}, written {_age_of(note.time)}."
                if note
                else "Note: none.",
                f"Injected: {status.tier}. {status.reason}",
            ]
        )


class _Compact(_Call):
    """Book a compaction of the context. Call checkpoint_write first: it is refused unless your
    note is under 10 minutes old."""

    def run(self, memory: "Memory", session: str, host: Abilities) -> str:
        if not host.can_compact:
            return (
                "This host does not let a tool compact, so nothing was booked. It compacts by "
                "itself, and your latest note comes back afterwards. Go on with the task."
            )
        memory.book_compaction(session)
        return "A compaction is booked. Your note comes back after it. Go on with the task."


_TABLE = ToolTable[_Call](
    {
        "checkpoint_write": _Write,
        "checkpoint_read": _Read,
        "context_status": _Status,
        "context_compact": _Compact,
    },
    writing=(_Write, _Compact),
)
TOOLS = _TABLE.tools


def run(
    memory: "Memory", name: str, arguments: Mapping[str, Any], session: str, host: Abilities
) -> ToolResult:
    return _TABLE.run(name, arguments, lambda call: call.run(memory, session, host))
