"""Offers a plan hunk by hunk, each with the turns that wrote it."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from backtrail.errors import DamagedObjectError
from backtrail.git.hunks import Comparison, lines_of
from backtrail.git.patches import TEXT_LIMIT
from backtrail.history.patches import make_patch
from backtrail.privacy.masker import Masker
from backtrail.record.model import FileDiff, Patch
from backtrail.rewind.model import Hunk, HunkId, Plan, PlannedFile, Subject
from backtrail.rewind.renames import Renames
from backtrail.rewind.selection import Selection
from backtrail.rewind.snapshot_view import SnapshotView
from backtrail.store.changes import Change
from backtrail.store.contents import is_binary
from backtrail.store.nodes import Kind, Node


def basis_of(current: Node | None, target: Node | None) -> str:
    """Hunks' numbers mean something only between these two versions."""
    return "".join(node.digest[:8].hex() if node else "-" for node in (current, target))


def comparison_of(present: SnapshotView, old: Node | None, new: Node | None) -> Comparison | None:
    """None unless both are text files."""
    if old and new and old.kind is new.kind is Kind.FILE and max(old.size, new.size) <= TEXT_LIMIT:
        with suppress(DamagedObjectError):
            texts = present.workspace.read(old), present.workspace.read(new)
            return None if any(map(is_binary, texts)) else Comparison(*texts)
    return None


def changes_by_path(selection: Selection) -> dict[bytes, list[Change]]:
    """The entries' changes, oldest first, by the path on which their undoing depends."""
    path_of = {flag.change: flag.path for flag in selection.flags}
    found = defaultdict(list)
    for change in sorted(selection.changes, key=lambda change: change.snapshot):
        if change.id not in selection.part.earlier:
            found[path_of.get(change.id) or change.path].append(change)
    return found


class Authors:
    """Tells by their text which entries wrote, or removed, the lines of one file."""

    def __init__(self, present: SnapshotView, changes: Sequence[Change]) -> None:
        self._all = list(dict.fromkeys(change.entry for change in reversed(changes)))
        self._wrote: dict[bytes, int] = {}
        self._removed: dict[bytes, int] = {}
        for change in changes if len(self._all) > 1 else ():
            sides = map(present.resolve, (change.before, change.after))
            if lines := comparison_of(present, *sides):
                for old, new in lines.runs:
                    self._removed |= dict.fromkeys(lines.old[old], change.entry)
                    self._wrote |= dict.fromkeys(lines.new[new], change.entry)

    def of_file(self) -> list[int]:
        return self._all

    def of_runs(self, lines: Comparison, numbers: Iterable[int]) -> list[int]:
        """The one with most text first."""
        weights: Counter[int] = Counter()
        for old, new in (lines.runs[number] for number in numbers):
            for known, side in ((self._wrote, lines.new[new]), (self._removed, lines.old[old])):
                for line in filter(known.__contains__, side):
                    weights[known[line]] += len(line.strip())
        ranked = [entry for entry, weight in weights.most_common() if weight]
        return ranked or list(weights) or self._all


class HunkLister:
    def __init__(
        self, selection: Selection, present: SnapshotView, plan: Plan, masker: Masker | None
    ) -> None:
        """With a `masker`, private files are withheld and private values masked."""
        self._present = present
        self._plan = plan
        self._selection = selection
        self._masker = masker
        self._changes = changes_by_path(selection)
        self._subjects = {subject.id: subject for subject in plan.subjects}

    def hunks(self, renames: Renames) -> Iterator[Hunk]:
        selection = self._selection
        renamed = selection.destinations | renames.old_names(selection.changes) | selection.carried
        files = {os.fsencode(file.path.removesuffix("/")): file for file in self._plan.files}
        old_names = {
            path: files[old]
            for path, old in renamed.items()
            if path in files and old in files and not (files[path].after or files[old].before)
        }
        taken = {file.path for file in old_names.values()}
        for path, file in files.items():
            if file.path not in taken:
                yield from self._of_file(path, file, old_names.get(path))

    def _of_file(self, path: bytes, file: PlannedFile, old: PlannedFile | None) -> Iterator[Hunk]:
        is_private = file.private or bool(old and old.private)
        work = FileDiff(file.path, (old or file).after, file.before, is_private)
        authors = Authors(self._present, self._changes[path])
        whole = Hunk(
            (HunkId(file.path),),
            work,
            Patch(withheld="private"),
            self._turns(authors.of_file()),
            file.conflict or (old and old.conflict) or None,
            old.path if old else None,
        )
        if self._masker is not None and is_private:
            yield whole
            return
        lines = None if old else comparison_of(self._present, work.before, work.after)
        if not (lines and lines.runs):
            patch = make_patch(self._present.workspace, work, with_hunks=True)
            # A heading is the start of a line, and may end inside a secret.
            text = self._present.workspace.read(work.before) if patch.hunks else b""
            masked = self._masker.hunks(patch.hunks, text) if self._masker else patch.hunks
            yield replace(whole, patch=replace(patch, hunks=masked))
            return
        for group in lines.groups():
            parts = [self._hunk(whole, lines, range(n, n + 1), authors) for n in group]
            hunk = self._hunk(whole, lines, group, authors)
            yield replace(hunk, parts=parts) if len(parts) > 1 else hunk

    def _turns(self, entries: list[int]) -> list[Subject]:
        return [self._subjects[entry] for entry in entries if entry in self._subjects]

    def _hunk(self, whole: Hunk, lines: Comparison, numbers: range, authors: Authors) -> Hunk:
        file, text = whole.file, lines.unified(numbers)
        basis = basis_of(file.after, file.before)
        signs = Counter(line[:1] for line in lines_of(text))
        shown = self._masker.content(text) if self._masker else text
        return replace(
            whole,
            ids=tuple(HunkId(file.path, number, len(lines.runs), basis) for number in numbers),
            patch=Patch(shown, signs[b"+"], signs[b"-"]),
            turns=self._turns(authors.of_runs(lines, numbers)),
        )
