"""Chooses what an export holds: one patch, or a series of commits that comes to the same."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from backtrail import paths
from backtrail.errors import UsageError
from backtrail.git.patches import TEXT_LIMIT, compare
from backtrail.history.headers import git_mode
from backtrail.history.model import Edit, EditOrigin
from backtrail.history.reader import Reader, batches
from backtrail.privacy.masker import Masker
from backtrail.record import summary
from backtrail.record.model import FileDiff, PathReason
from backtrail.store.nodes import Node, is_uncovered
from backtrail.store.trees import Difference
from backtrail.text.causes.history import HistoryCause

if TYPE_CHECKING:
    from backtrail.operations import LookupsOperations


@dataclass
class Commit:
    origin: EditOrigin | None
    """None for changes whose entries are no longer kept."""
    continued: bool = False
    """Someone else changed one of the turn's files in the middle of it."""
    spans: dict[bytes, tuple[Node | None, Node | None]] = field(default_factory=dict)

    def files(self) -> list[FileDiff]:
        return _as_git_sees(Difference(path, *span) for path, span in self.spans.items())


class Export:
    """From before entry `start` to after `end`, with every private file left out."""

    def __init__(
        self,
        lookups: "LookupsOperations",
        start: int,
        end: int | None = None,
        only: Sequence[str] = (),
    ) -> None:
        if end is not None and end < start:
            raise UsageError(HistoryCause.REVERSED_RANGE(start=start, end=end))
        self.reader = Reader(lookups)
        self._first, last = lookups.moment(start, before=True), lookups.moment(end or start)
        lookups.present()  # A file may have become private since the last snapshot.
        tops = set(map(lookups.locate, only)) or {b""}
        differences = self.reader.differences(self._first.root, last.root)
        net = [d for d in differences if paths.is_within(d.path, tops)]
        edits = lookups.edits(self._first.id, last.id)
        edits = [edit for edit in edits if paths.is_within(edit.path, tops)]
        trees = self.reader.trees()
        ends = [
            Difference(path, trees.find(self._first.root, path), trees.find(last.root, path))
            for path in {edit.path for edit in edits}
        ]
        reasons = _reasons_to_withhold(lookups, [*net, *edits, *ends])
        self._net = [difference for difference in net if difference.path not in reasons]
        self._edits = [edit for edit in edits if edit.path not in reasons]
        self._last = last
        if telling := self._showing_secrets(lookups.masker()):
            reasons |= dict.fromkeys(telling, HistoryCause.LEFT_OUT_IN_PART())
            self._net = [d for d in self._net if d.path not in telling]
            self._edits = [edit for edit in self._edits if edit.path not in telling]
        for difference in summary.worth_listing(sorted(net, key=lambda d: d.path)):
            if summary.is_plain_folder(difference) and difference.before is None:
                reasons.setdefault(difference.path, HistoryCause.LEFT_OUT_EMPTY())
        self.left_out = [PathReason(os.fsdecode(p), why) for p, why in sorted(reasons.items())]

    def _showing_secrets(self, masker: Masker) -> set[bytes]:
        """The files whose patches would show a private value. Masked, they would not apply."""
        if not masker:
            return set()
        files = [*self.files(), *(file for commit in self.commits() for file in commit.files())]
        nodes = list({node for file in files for node in (file.before, file.after) if node})
        streams = zip(nodes, self.reader.streams(nodes), strict=True)
        holding = {node for node, pieces in streams if masker.holds(pieces)}
        return {
            os.fsencode(file.path)
            for file in files
            if (file.before in holding or file.after in holding) and self._shows(file, masker)
        }

    def _shows(self, file: FileDiff, masker: Masker) -> bool:
        sides = file.before, file.after
        if any(node and node.size > TEXT_LIMIT for node in sides):
            return True
        old, new = (b"".join(self.reader.pieces(node)) if node else b"" for node in sides)
        if b"\0" in old or b"\0" in new:
            return old != new
        return compare(old, new).hunks != compare(masker.content(old), masker.content(new)).hunks

    def files(self) -> list[FileDiff]:
        return _as_git_sees(self._net)

    def commits(self) -> list[Commit]:
        """One for each entry, in an order in which they apply."""
        trees = self.reader.trees()
        commits: list[Commit] = []
        of_entry: dict[int, int] = {}
        state: dict[bytes, Node | None] = {}
        # The latest commit to touch a file at each path, and one below it.
        at: dict[bytes, int] = {}
        below: dict[bytes, int] = {}

        def change(commit: Commit, path: bytes, node: Node | None) -> None:
            was = state[path] if path in state else trees.find(self._first.root, path)
            commit.spans[path] = commit.spans.get(path, (was,))[0], node
            state[path] = node

        for edit in self._edits:
            if not (git_mode(edit.before) or git_mode(edit.after)):
                continue
            folders, entry = list(paths.ancestors(edit.path)), edit.origin.entry
            needs = max(below.get(edit.path, 0), *(at.get(p, 0) for p in (edit.path, *folders)))
            if of_entry.get(entry, -1) < needs:
                commits.append(Commit(edit.origin, continued=entry in of_entry))
                of_entry[entry] = len(commits) - 1
            at[edit.path] = index = of_entry[entry]
            below.update((folder, max(index, below.get(folder, 0))) for folder in folders)
            change(commits[index], edit.path, edit.after)
        commits.append(Commit(None))
        for path in {*state, *(difference.path for difference in self._net)}:
            change(commits[-1], path, trees.find(self._last.root, path))
        return [commit for commit in commits if commit.files()]


def _reasons_to_withhold(
    lookups: "LookupsOperations", changes: Sequence[Difference | Edit]
) -> dict[bytes, str]:
    reasons: dict[bytes, str] = {}
    for change in changes:
        nodes = [node for node in (change.before, change.after) if node]
        if any(map(is_uncovered, nodes)):
            reasons[change.path] = HistoryCause.LEFT_OUT_UNCOVERED()
        elif any(node.ignored and node.has_content for node in nodes):
            reasons[change.path] = HistoryCause.LEFT_OUT_PRIVATE()
    for batch in batches({change.path for change in changes}, len):
        reasons |= dict.fromkeys(lookups.private_among(batch), HistoryCause.LEFT_OUT_PRIVATE())
    return reasons


def _as_git_sees(differences: Iterable[Difference]) -> list[FileDiff]:
    """Git has no folders and one permission bit, and cannot turn a file into a link in place."""
    files = []
    for path, before, after in sorted(differences, key=lambda difference: difference.path):
        old, new = (node if git_mode(node) else None for node in (before, after))
        name = os.fsdecode(path)
        if old and new and old.kind is not new.kind:
            files += [FileDiff(name, old, None), FileDiff(name, None, new)]
        elif (git_mode(old), old and old.digest) != (git_mode(new), new and new.digest):
            files.append(FileDiff(name, old, new))
    return files
