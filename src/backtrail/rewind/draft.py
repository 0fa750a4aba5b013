"""One request against one safety snapshot: its plan for people, and its journal for the disk."""

import os
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cache

from backtrail import os_path, paths
from backtrail.capture import rebuildable
from backtrail.platform.folders import split_keeping_root
from backtrail.privacy.private_paths import Privacy
from backtrail.record import summary
from backtrail.record.model import PathReason
from backtrail.rewind.apply import Action
from backtrail.rewind.journal import Journal
from backtrail.rewind.model import Plan, PlannedFile, Rename, Subject
from backtrail.rewind.outline import Outline
from backtrail.rewind.partial import partial_undos
from backtrail.rewind.plan import outline
from backtrail.rewind.rebuilding import what_to_rebuild
from backtrail.rewind.selection import Selection
from backtrail.rewind.snapshot_view import SnapshotView
from backtrail.store.nodes import Node, is_folder
from backtrail.store.parameters import storable
from backtrail.store.trees import Difference
from backtrail.text.causes.rewind import RewindCause


@dataclass
class Draft:
    selection: Selection
    safety: int
    present: SnapshotView
    privacy: Privacy

    def outline(self, forced: Container[bytes] = (), refused: Mapping[bytes, str] = {}) -> Outline:
        return outline(self.selection, self.present, forced, refused)

    def plan(self, unforced: Outline) -> Plan:
        selection, conflicts, present = self.selection, unforced.conflicts, self.present
        forced = self.outline(forced=conflicts) if conflicts else unforced
        targets = dict(unforced.targets)
        for path in conflicts:
            wanted = present.resolve(selection.transitions[path][-1].target)
            targets[path] = forced.targets.get(path, wanted)
        files = self.files(targets, unforced, stuck=forced.left_pending())
        kept = {path: why for path, why in selection.kept.items() if path not in targets}
        kept |= unforced.kept | dict.fromkeys(self._occupied(unforced), RewindCause.HOLDS_OTHERS())
        remarks, not_rebuildable = what_to_rebuild(unforced, targets, present)
        lost = selection.lost | unforced.lost | not_rebuildable
        git = selection.git
        lost_in_git = [PathReason(os.fsdecode(path), reason) for path, reason in git.lost]
        return Plan(
            selection.request,
            selection.kind,
            [Subject(e.id, e.kind, self.privacy.mask(e.text)) for e in selection.subjects],
            files,
            path_reasons(unforced.missing),
            path_reasons(selection.uncovered | unforced.uncovered | lost) + lost_in_git,
            path_reasons(kept),
            selection.remarks + remarks + unforced.remarks,
            bool(files or git.updates) or (bool(selection.flags) and selection.kind != "restore"),
            lost_in_git + path_reasons(lost),
            self._renames(unforced),
            git.changes,
            git.kept,
            running=selection.running,
        )

    def _occupied(self, known: Outline) -> list[bytes]:
        """Without the folders that only a cache keeps from going."""

        def holds_more(folder: bytes) -> bool:
            staying = [p for p, node in self.present.below(folder) if known.targets.get(p, node)]
            return any(p in shown or not (p in known.occupied or _is_cache(p)) for p in staying)

        shown: set[bytes] = set()
        for folder in sorted(known.occupied, reverse=True):
            shown |= {folder} if holds_more(folder) else set()
        return list(shown)

    def _renames(self, known: Outline) -> list[Rename]:
        """Files that move together are shown as their folder, if that goes and comes whole."""
        pairs = set()
        for source, destination, *_ in known.moves.values():
            while source != destination:
                (above, name), (to_above, to_name) = paths.split(source), paths.split(destination)
                goes = known.targets.get(above, True) is None
                if not (name == to_name and goes and self.present.find(to_above) is None):
                    pairs.add((source, destination))
                    break
                source, destination = above, to_above
        return [Rename(os.fsdecode(source), os.fsdecode(to)) for source, to in sorted(pairs)]

    def files(
        self, targets: Mapping[bytes, Node | None], known: Outline, stuck: Container[bytes] = ()
    ) -> list[PlannedFile]:
        differences = self._differences(targets)
        listed = {difference.path for difference in summary.worth_listing(differences)}
        private = self.privacy.among(targets)
        moves = [move for move in known.moves.values() if move.source != move.destination]
        renamed = {move.source for move in moves if targets.get(move.source) is None}
        renamed |= {m.destination for m in moves if self.present.find(m.destination) is None}
        return [
            PlannedFile(
                summary.display_path(d),
                d.before,
                d.after,
                d.path in private or os_path.isabs(d.path) or any(n and n.ignored for n in d[1:]),
                merged=d.path in known.merged,
                conflict=known.conflicts.get(d.path),
                forceable=d.path not in stuck,
                unnamed=d.path in self.selection.unnamed,
                renamed=d.path in renamed,
            )
            for d in differences
            if d.path in listed or d.path in known.conflicts
        ]

    def _differences(self, targets: Mapping[bytes, Node | None]) -> list[Difference]:
        return [
            Difference(path, self.present.find(path), targets[path]) for path in sorted(targets)
        ]

    def journal(self, final: Outline) -> Journal:
        """Data that is to be replaced or deleted is copied first."""
        selection, pending, moves = self.selection, final.left_pending(), final.moves
        sources, by_hunk = {move.source for move in moves.values()}, selection.part.kept_hunks
        self.present.copy(final.targets.keys() - sources)
        actions, writes, nearest_folder = [], [], cache(self._nearest_folder)
        for difference in self._differences(final.targets):
            path, current, target = difference
            if path in sources or path in moves:
                writes.append(Difference(path, self.present.recorded(path), target))
                current, target = (
                    None if path in sources else current,
                    None if path in moves else target,
                )
            if current or target:
                how = (path in final.in_place, final.linked_to.get(path))
                actions.append(
                    Action(path, current, target, nearest_folder(split_keeping_root(path)[0]), *how)
                )
        return Journal(
            selection.kind,
            selection.session,
            self.privacy.mask(storable(selection.request.reason)),
            self.safety,
            actions,
            [f for f in selection.flags if f.path not in pending and f.path not in by_hunk],
            list(moves.values()),
            writes,
            parts=list(partial_undos(selection, self.present, final)),
            git=selection.git.updates,
            is_partial=bool(final.conflicts or final.missing or final.lost),
        )

    def _nearest_folder(self, path: bytes) -> bytes:
        """`path` itself, if that exists."""
        candidates = (path, *paths.ancestors(path))
        existing = (f for f in candidates if is_folder(self.present.as_parent(f)))
        return next(existing, os_path.anchor(path))


def _is_cache(path: bytes) -> bool:
    return rebuildable.comes_back_by_itself(path)


def path_reasons(reasons: Mapping[bytes, str]) -> list[PathReason]:
    return [PathReason(os.fsdecode(path), reason) for path, reason in sorted(reasons.items())]
