"""Turns the timeline's rows into the entries that the log shows."""

import os
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache

from msgspec.structs import replace

from backtrail.capture.workspace import OpenWorkspace
from backtrail.record import summary
from backtrail.record.model import Entry, StepSummary
from backtrail.store.changes import PENDING, Change
from backtrail.store.entries import EntryRow
from backtrail.store.git import GitHistory
from backtrail.store.steps import Step
from backtrail.store.trees import Difference
from backtrail.text.message import unpack_message


def time_at(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def describe(workspace: OpenWorkspace, rows: list[EntryRow], with_steps: bool) -> list[Entry]:
    ids, mask = [row.id for row in rows], workspace.privacy.text_masker()
    changes: dict[int, list[Change]] = defaultdict(list)
    for change in workspace.changes.of_entries(ids):
        changes[change.entry].append(change)
    remarks: dict[int, list[str]] = defaultdict(list)
    for entry, text in workspace.entries.remarks(ids):
        remarks[entry].append(text)
    git: dict[int, list[str]] = defaultdict(list)
    for in_git in GitHistory(workspace.database, workspace.id).changes_of(ids):
        git[in_git.entry] += map(unpack_message, in_git.facts.summary)
    elsewhere: dict[int, list[Difference]] = defaultdict(list)
    view_of = cache(workspace.view_of)
    for entry, other in workspace.spans.others(ids):
        view = view_of(other.workspace)
        there = summary.net_covered(view.changes.of_entries([other.entry]))
        elsewhere[entry] += summary.below(view.root, there)
        for in_git in GitHistory(workspace.database, view.id).changes_of([other.entry]):
            git[entry] += map(unpack_message, in_git.facts.summary)
    steps: dict[int, list[StepSummary]] = defaultdict(list)
    by_step: dict[int | None, list[Change]] = defaultdict(list)
    partial = [part for _, part in workspace.rewinds.partial_undos(ids)]
    partly_undone = {part.entry for part in partial if part.touched}
    partly_undone |= {id for id, own in changes.items() if any(change.undone for change in own)}
    if with_steps:
        for change in (change for of_entry in changes.values() for change in of_entry):
            by_step[change.step].append(change)
        for step in workspace.steps.of_entries(ids):
            own = by_step[step.id]
            undone = all(c.undone for c in own) if own else any(p.step == step.id for p in partial)
            steps[step.entry].append(replace(_describe_step(step, own, mask), undone=undone))
    return [
        Entry(
            row.id,
            row.kind,
            row.session,
            row.host,
            time_at(row.time),
            mask(row.text),
            files=summary.file_changes(summary.net_covered(changes[row.id]) + elsewhere[row.id]),
            undone=bool(row.undone),
            partly_undone=not row.undone and row.id in partly_undone,
            running=bool(row.open),
            pending=_pending(changes[row.id]) if row.undone else [],
            uncovered=summary.net_uncovered(changes[row.id]),
            remarks=remarks[row.id],
            git=git[row.id],
            steps=steps[row.id] if with_steps else None,
        )
        for row in rows
    ]


def _describe_step(step: Step, changes: list[Change], mask: Callable[[str], str]) -> StepSummary:
    head = step.head_after or step.head_before
    return StepSummary(
        step.number,
        step.tool,
        mask(step.command) or " ".join(sorted(map(os.fsdecode, step.targets))),
        time_at(step.started),
        step.status,
        os.fsdecode(head.branch) if head and head.branch else None,
        head.commit or None if head else None,
        summary.file_changes(summary.net_covered(changes)),
    )


def _pending(changes: list[Change]) -> list[str]:
    left = (c for c in changes if not c.undone and c.standing in PENDING)
    return [change.path for change in summary.file_changes(summary.net(left))]
