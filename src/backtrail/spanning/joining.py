"""Joins several workspaces' plans, or results, into one, as seen from the workspace asked."""

import os
from collections.abc import Iterable
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from backtrail import os_path
from backtrail.git.describe import in_folder
from backtrail.rewind.division import RewindDivision, Share
from backtrail.rewind.model import Hunk, Plan, PlannedFile, Redo, Rename, Result
from backtrail.store.spans import EntryKey

Whole = TypeVar("Whole", Plan, Result)


class Joiner:
    def __init__(self, root: str) -> None:
        self._root = root

    def path(self, share: Share, path: str) -> str:
        """Relative to the root where it is below that, and otherwise absolute."""
        full = os_path.join(share.root or self._root, "" if path == "." else path)
        return full.removeprefix(self._root + "/") or "."

    def plan(self, division: RewindDivision, plans: list[tuple[Share, Plan]]) -> Plan:
        chosen = {
            division.subjects.get(EntryKey(share.workspace, subject.id))
            for share, plan in plans
            for subject in plan.subjects
        }
        subjects = list(dict.fromkeys(division.subjects.values()))
        is_redo = isinstance(division.request, Redo) or {p.kind for _, p in plans} == {"redo"}
        start = Plan(
            request=division.request,
            kind="redo" if is_redo else "rollback",
            subjects=[],
            files=[],
            missing=division.missing,
            uncovered=[],
            kept=[],
            remarks=division.remarks,
            changes_timeline=any(plan.changes_timeline for _, plan in plans),
        )
        whole = self._extended(start, plans)
        files = _chained(whole.files)
        changing = {file.path for file in files}
        return replace(
            whole,
            subjects=[subject for subject in subjects if subject in chosen] or subjects,
            files=files,
            kept=[item for item in whole.kept if item.path not in changing],
            remarks=list(dict.fromkeys(whole.remarks)),
            running=list({command.pid: command for command in whole.running[::-1]}.values()),
        )

    def hunk(self, division: RewindDivision, share: Share, hunk: Hunk) -> Hunk:
        subjects = division.subjects
        return replace(
            hunk,
            ids=tuple(self._seen(share, id) for id in hunk.ids),
            file=self._seen(share, hunk.file),
            turns=[subjects.get(EntryKey(share.workspace, turn.id), turn) for turn in hunk.turns],
            renamed_from=hunk.renamed_from and self.path(share, hunk.renamed_from),
            parts=[self.hunk(division, share, part) for part in hunk.parts],
        )

    def result(self, start: Result, results: list[tuple[Share, Result]]) -> Result:
        whole = self._extended(start, results)
        entries = {share.root: result.entry for share, result in results if result.entry}
        entry = entries.get("") or next(iter(entries.values()), None)
        return replace(whole, entry=entry, changed=_chained(whole.changed))

    def _extended(self, start: Whole, others: list[tuple[Share, Whole]]) -> Whole:
        """Each list of `start`, followed by the same list of each of the others."""
        lists = {}
        for name, own in asdict(start).items():
            if isinstance(own, list):
                seen = _in_folder if name.startswith("git") else self._seen
                lists[name] = own + [seen(s, x) for s, o in others for x in getattr(o, name)]
        return replace(start, **lists)

    def _seen(self, share: Share, item: Any) -> Any:
        if isinstance(item, Rename):
            return Rename(self.path(share, item.path), self.path(share, item.to))
        if isinstance(item, Struct) and hasattr(item, "path"):
            return replace(item, path=self.path(share, item.path))
        return item


def _in_folder(share: Share, line: Any) -> Any:
    return in_folder(os.fsencode(share.root), line)


def _chained(files: Iterable[PlannedFile]) -> list[PlannedFile]:
    """A file that two shares change in turn is shown once, from its first state to its last.

    The second was planned before the first had been applied, so its conflict means nothing yet.
    """
    chained: dict[str, PlannedFile] = {}
    for file in files:
        first = chained.get(file.path)
        chained[file.path] = replace(first, after=file.after) if first else file
    return [file for file in chained.values() if file.before or file.after]
