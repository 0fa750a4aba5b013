"""All that is known of one entry, in words: its prompt, its states and the note of its time."""

from rich.segment import Segment

from backtrail.memory.model import Note
from backtrail.record.model import Entry
from backtrail.text.catalogue import _
from backtrail.text.entries import git_line
from backtrail.text.message import translated
from backtrail.ui.tui.lines import Segments, wrapped
from backtrail.ui.tui.palette import FAINT, KEY, YELLOW

_LISTED = 20


def describe(entry: Entry, step: int | None, note: Note | None, width: int) -> list[Segments]:
    when = f"{entry.time.astimezone():%Y-%m-%d %H:%M:%S}"
    facts = [entry.host, entry.session and _("session {name}").format(name=entry.session), when]
    lines = wrapped(" · ".join(filter(None, facts)), width, FAINT)
    lines += wrapped(entry.text, width) if entry.text else []
    for found in entry.steps or ():
        if found.number == step:
            lines += _heading(_("Step {number}").format(number=step))
            lines += wrapped(f"{found.tool} {found.text}", width)
    lines += [[], *wrapped(git_line(entry.git), width)] if entry.git else []
    warnings = [
        *(
            _("Not covered: {path} ({cause})").format(path=file.path, cause=translated(file.reason))
            for file in entry.uncovered[:_LISTED]
        ),
        *(_("Still to roll back: {path}").format(path=path) for path in entry.pending[:_LISTED]),
        *map(translated, entry.remarks),
    ]
    if warnings:
        lines += [[], *wrapped("\n".join(warnings), width, YELLOW)]
    if note is None:
        return [*lines, [], *wrapped(_("The agent had written no note by then."), width, FAINT)]
    lines += _heading(
        _("The note at that time (generation {number})").format(number=note.generation)
    )
    lines += wrapped(note.topic, width, FAINT) if note.topic else []
    return lines + wrapped(note.text, width)


def _heading(text: str) -> list[Segments]:
    return [[], [Segment(f" {text}", KEY)]]
