"""Files what a snapshot found changed under its owner: a step, a rewind, or an outside entry."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from backtrail import os_path, paths
from backtrail.capture import named
from backtrail.capture.coverage import Verdict
from backtrail.capture.rebuildable import MARKERS
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.file_clock import CLOCK_TICK
from backtrail.platform.folders import FolderCursor
from backtrail.record import borders
from backtrail.record.attribution import Attribution, is_taken_out_of_coverage
from backtrail.record.data_changes import settle_data
from backtrail.record.later_work import file_later_work, file_unsampled_work
from backtrail.record.origins import Origins, find_origins
from backtrail.record.running_commands import (
    LeftCommand,
    note_left_commands,
    review_left_commands,
)
from backtrail.store.changes import Change, Standing, as_change
from backtrail.store.entries import Snapshot
from backtrail.store.fingerprints import is_data
from backtrail.store.nodes import Kind, Node, is_closed, is_folder, is_unwatched, same
from backtrail.store.steps import Step
from backtrail.store.trees import EMPTY, Difference
from backtrail.text.causes.record import RecordCause


class Claim(NamedTuple):
    """Backtrail's own writes, which belong to no step."""

    written: Mapping[bytes, Difference]
    moved: Mapping[bytes, bytes]
    """For each path that a file was moved to, where it was before."""
    make_entry: Callable[[int], int]
    """Takes the new snapshot's id, and returns the entry that owns those writes."""


@dataclass
class Findings:
    differences: list[Difference] = field(default_factory=list)
    origins: Origins = field(default_factory=Origins)
    watchers: dict[bytes, list[Step]] = field(default_factory=dict)
    """For each difference that no snapshot shows, the steps that looked at its path."""
    looked_again: list[Step] = field(default_factory=list)
    """The steps whose `seen` has changed."""
    uncovered: list[bytes] = field(default_factory=list)
    """What a new rule, made while steps ran, has taken out of coverage."""
    left: list[tuple[LeftCommand, bool]] = field(default_factory=list)
    """As from `review_left_commands`."""


def examine(
    workspace: OpenWorkspace, in_tree: list[Difference], steps: list[Step], claim: Claim | None
) -> Findings:
    """Add the steps' named paths to a snapshot's differences, and see that their data is safe."""
    excluded = list(filter(is_taken_out_of_coverage, in_tree if steps and not claim else ()))
    findings = Findings(uncovered=[difference.path for difference in excluded])
    # A running command owns what changes, and with a watcher there is seldom any to review.
    if all(step.edits for step in steps) and (in_tree or not workspace.snapshotter.watching):
        findings.left = review_left_commands(workspace)
    note_left_commands(workspace, steps)
    found = {d.path: d for d in borders.own_in_tree(workspace, in_tree, steps)}
    since = min((step.started for step in steps), default=0)
    for difference in excluded:
        found |= {d.path: d for d in _changed_while_excluded(workspace, difference, since)}
    for step in steps:
        if step.tops and (now := named.look_at(workspace, step.tops)) != step.seen:
            for difference in borders.own_by_name(step, now):
                found[difference.path] = difference
                if step.names(difference.path) or not paths.is_within(difference.path, step.linked):
                    findings.watchers.setdefault(difference.path, []).append(step)
            step.seen = now
            findings.looked_again.append(step)
    if not steps:
        findings.watchers |= _changed_while_closed(workspace, in_tree)
    if claim:
        found |= {d.path: d for d in _unseen_writes(workspace, claim, found)}
        findings.origins = Origins(dict(claim.moved))
    elif found and (steps or any(is_data(d.before) or not d.after for d in found.values())):
        findings.origins = find_origins(workspace.snapshotter, list(found.values()), since)
        for path, before, after in findings.origins.implied:
            found[path] = Difference(path, before, found[path].after if path in found else after)
    moved = findings.origins.moved
    differences = list(_with_rebuildable_folders_whole(workspace, list(found.values()), moved))
    findings.differences = settle_data(workspace, differences, moved)
    return findings


def _changed_while_closed(
    workspace: OpenWorkspace, in_tree: list[Difference]
) -> Iterator[tuple[bytes, list[Step]]]:
    """What shows only now that a folder can be read again, with the step that closed it."""
    for folder, before, after in in_tree:
        if not (before and after and is_folder(before) and is_closed(before.mode)):
            continue
        closing = [change.step for change in workspace.changes.of_path(folder)[-1:] if change.step]
        with FolderCursor(workspace.root) as cursor:
            for step in workspace.steps.with_ids(closing):
                inside = (d.path for d in in_tree if d.path.startswith(folder + b"/"))
                ended = step.ended or 0
                yield from ((path, [step]) for path in inside if cursor.change_time(path) <= ended)


def _changed_while_excluded(
    workspace: OpenWorkspace, excluded: Difference, since: float
) -> Iterator[Difference]:
    """What a step deleted or changed behind a rule that it added itself. Nothing is read."""
    top, was, _ = excluded
    below = workspace.trees.diff(was.digest, EMPTY, top) if was and is_folder(was) else [excluded]
    with FolderCursor(workspace.root) as cursor:
        for path, before, _ in below:
            if before is None or is_unwatched(before):
                continue
            if (now := named.node_at(workspace, cursor, path)) is None:
                yield Difference(path, before, None)
            elif not is_folder(before) and cursor.change_time(path) > since - CLOCK_TICK:
                yield Difference(path, before, now)


def _unseen_writes(
    workspace: OpenWorkspace, claim: Claim, found: Mapping[bytes, Difference]
) -> Iterator[Difference]:
    """Own writes that the snapshot misses: outside it, or below a rule that came back with them."""
    with FolderCursor(workspace.root) as cursor:
        for path, write in claim.written.items():
            if path not in found and path in claim.moved:
                yield write._replace(after=named.node_at(workspace, cursor, path))
            elif path not in found and not same(write.before, write.after):
                yield write


def _with_rebuildable_folders_whole(
    workspace: OpenWorkspace, differences: list[Difference], moved: Mapping[bytes, bytes]
) -> Iterator[Difference]:
    """A folder that a marker file makes rebuildable comes and goes as one thing, unless moved."""

    def whole(node: Node | None) -> Node | None:
        inside = workspace.trees.listing(node.digest).values() if node and is_folder(node) else ()
        is_whole = inside and all(child.kind is Kind.REBUILDABLE for child in inside)
        return Node(Kind.REBUILDABLE) if is_whole else node

    markers = {
        d.path for d in differences if d.path.endswith(MARKERS) and not os_path.isabs(d.path)
    }
    holders = {paths.split(path)[0] for path in markers.difference(moved, moved.values())}
    wholes = set()
    for path, before, after in differences:
        if path in holders and not (before and after):
            before, after = whole(before), whole(after)
            wholes |= {path} if is_unwatched(before or after) else set()
        if paths.split(path)[0] not in wholes:
            yield Difference(path, before, after)


class Filer:
    """Call inside the transaction that records the snapshot."""

    def __init__(self, workspace: OpenWorkspace) -> None:
        self._workspace = workspace

    def file(
        self,
        findings: Findings,
        steps: list[Step],
        previous: int | None,
        snapshot: Snapshot,
        claim: Claim | None,
    ) -> None:
        workspace, now = self._workspace, time.time()
        own_entry = claim.make_entry(snapshot.id) if claim else 0
        claimed = [d for d in findings.differences if claim and _is_claimed(claim, d)]
        changes = [as_change(d, own_entry, None, snapshot.id, now) for d in claimed]
        taken = {difference.path for difference in claimed}
        others = [d for d in findings.differences if d.path not in taken]
        attribution = Attribution(workspace, snapshot.root, steps, others, findings.origins.moved)
        outside = []
        with workspace.snapshotter.cursor() as cursor:
            for difference in others:
                path = difference.path
                if owners := findings.watchers.get(path) or attribution.owners(difference):
                    at = min(now, _time_of(cursor, path, owners[0].started))
                    changes += [
                        as_change(difference, s.entry, s.id, snapshot.id, at) for s in owners
                    ]
                elif not any(map(is_unwatched, difference[1:])):
                    outside.append(difference)
        if findings.origins.unknown:
            changes = [_as_arrived(c) if c.path in findings.origins.unknown else c for c in changes]
        unowned = [as_change(d, 0, None, snapshot.id, now) for d in outside]
        unowned = [c._replace(origin=findings.origins.moved.get(c.path)) for c in unowned]
        unowned = file_later_work(workspace, unowned)
        if unowned := file_unsampled_work(workspace, unowned, findings.left):
            # `recover` needs the state just before a project was emptied.
            alone = any(b"/" not in d.path and _deletes_source(d) for d in outside)
            entry = self.outside_entry(previous, snapshot.id, alone=alone)
            changes += [change._replace(entry=entry) for change in unowned]
        if moved := findings.origins.moved:
            if not claim:
                verdict_on = workspace.snapshotter.verdict_on
                workspace.privacy.note_moved(moved, lambda path: verdict_on(path) is Verdict.DATA)
            changes = [change._replace(origin=moved.get(change.path)) for change in changes]
        workspace.changes.add(changes)
        for path in findings.uncovered:
            remark = RecordCause.TAKEN_OUT_OF_COVERAGE(path=os.fsdecode(path))
            workspace.entries.add_remark(steps[-1].entry, remark)

    def outside_entry(self, before: int | None, after: int, *, alone: bool = False) -> int:
        """Outside changes during one turn share an entry, or a dev server would flood the log."""
        entries = self._workspace.entries
        latest = None if alone else entries.latest()
        if latest and latest.kind == "outside" and not latest.undone and entries.open_turns():
            entries.extend_to(latest.id, after)
            return latest.id
        return entries.add("outside", "", before, after)


def _deletes_source(difference: Difference) -> bool:
    _, before, after = difference
    return after is None and before is not None and before.captured and not before.ignored


def _as_arrived(change: Change) -> Change:
    return change._replace(standing=max(change.standing, Standing.ARRIVED))


def _is_claimed(claim: Claim, difference: Difference) -> bool:
    path, _, after = difference
    if path not in claim.written:
        return False
    wrote = claim.written[path].after
    # What was not read has a new fingerprint, and shows little else.
    if after and wrote and not after.captured:
        return path in claim.moved or after.size == wrote.size or is_folder(wrote)
    return same(wrote, after) or (path in claim.moved and after is not None)


def _time_of(cursor: FolderCursor, path: bytes, earliest: float) -> float:
    """What was deleted, or arrived inside a moved folder, has only a folder's time."""
    for at in chain([path], paths.ancestors(path), [b""]):
        if (changed := cursor.change_time(at)) > earliest - CLOCK_TICK:
            return changed
    return earliest
