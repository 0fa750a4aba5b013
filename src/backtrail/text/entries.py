"""What entries and their files are called, the same in every interface."""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, TypeVar

from backtrail.text.catalogue import N_, _
from backtrail.text.display import listed, plain
from backtrail.text.message import translated

if TYPE_CHECKING:
    from backtrail.record.model import Entry, FileDiff

T = TypeVar("T")

_KINDS = {
    "turn": N_("turn"),
    "save": N_("save"),
    "outside": N_("outside"),
    "rollback": N_("rollback"),
    "restore": N_("restore"),
    "redo": N_("redo"),
}
_WITHHELD = {
    "binary": N_("binary"),
    "private": N_("private"),
    "too large": N_("too large"),
    "uncovered": N_("not covered"),
    "data": N_("data"),
    "damaged": N_("damaged"),
}


def sample(
    files: Sequence[T], most: int, path_of: Callable[[T], str] = attrgetter("path")
) -> list[T]:
    """Up to `most`, in order. Top folders share them, so that a large one hides no other."""
    seen: Counter[str] = Counter()
    ranks = []
    for file in files:
        top, slash, _rest = path_of(file).partition("/")
        folder = top + slash if slash else ""
        seen[folder] += 1
        ranks.append(seen[folder])
    return [files[i] for i in sorted(sorted(range(len(files)), key=ranks.__getitem__)[:most])]


def kind_name(kind: str) -> str:
    return _(_KINDS[kind])


def undone_tag(entry: "Entry") -> str:
    if not (entry.undone or entry.partly_undone):
        return ""
    is_partial = entry.pending or entry.partly_undone
    if entry.kind in ("turn", "outside"):
        return _("partly rolled back") if is_partial else _("rolled back")
    return _("partly taken back") if is_partial else _("taken back")


def withheld_tag(withheld: str | None) -> str:
    """Why a file's lines are not shown, in a word or two."""
    return _(_WITHHELD[withheld]) if withheld else ""


def mode_change(file: "FileDiff") -> str:
    before, after = file.before, file.after
    if before and after and before.kind is after.kind and before.mode != after.mode:
        return _("mode {old:o} → {new:o}").format(old=before.mode, new=after.mode)
    if before and after and before.kind is after.kind and not before.has_attributes_of(after):
        return _("owner or attributes")
    return ""


def nothing_recorded() -> str:
    return _("Nothing is recorded yet. Try `backtrail install`, or `backtrail run -- CMD`.")


def git_line(changes: list[str]) -> str:
    """What was done to git's state, safe to print. Empty if nothing was."""
    said = [plain(translated(change)) for change in changes]
    return _("git: {changes}").format(changes=listed(said)) if said else ""
