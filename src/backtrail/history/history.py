"""Answers questions about the past: the log, differences, and files as they were."""

import os
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from backtrail import paths
from backtrail.errors import NotFoundError, RefusedError
from backtrail.git.patches import make_patch
from backtrail.record import summary
from backtrail.record.attribution import is_real
from backtrail.record.model import Entry, FileDiff, Patch, Session, StepSummary
from backtrail.record.observer import Observer
from backtrail.record.states import state_of
from backtrail.store import contents
from backtrail.store.changes import Change, Standing
from backtrail.store.entries import EntryRow
from backtrail.store.nodes import Node, why_uncovered
from backtrail.store.parameters import storable
from backtrail.store.steps import Step
from backtrail.store.trees import Difference

WITHIN = "(path = ? OR (path > ? AND path < ?))"
_SEARCH_LIMIT = 4_000


def within(top: bytes) -> tuple[bytes, bytes, bytes]:
    """The parameters for `WITHIN`."""
    return (top, *paths.bounds_below(top))


def moment_at(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _containing(text: str) -> str:
    """A GLOB pattern that finds `text` in any case. SQLite itself folds only ASCII."""

    def either_case(letter: str) -> str:
        cases = {case for case in (letter, letter.lower(), letter.upper()) if len(case) == 1}
        return letter if letter in "]^" else f"[{''.join(sorted(cases))}]"

    return f"*{''.join(map(either_case, text[:_SEARCH_LIMIT]))}*"


class History:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._workspace = observer.workspace

    def log(
        self,
        *,
        session: str | None = None,
        path: str | None = None,
        steps: bool = False,
        limit: int | None = None,
        older_than: int | None = None,
        search: str = "",
    ) -> list[Entry]:
        """Newest first. `search` looks in each entry's text and in the paths that it changed."""
        if not self._observer.first.running and self._workspace.steps.running():
            self._observer.observe()
        found = self.ids(
            session=session, path=path, limit=limit, older_than=older_than, search=search
        )
        return self.entries(found, steps=steps)

    def ids(
        self,
        *,
        session: str | None = None,
        path: str | None = None,
        limit: int | None = None,
        older_than: int | None = None,
        search: str = "",
    ) -> list[int]:
        """As `log`, but cheap for any number of entries."""
        workspace = self._workspace.id
        conditions: list[tuple[str, Sequence[Any]]] = [("workspace = ?", [workspace])]
        changed = "id IN (SELECT entry FROM changes WHERE workspace = ? AND {})"
        if session is not None:
            conditions.append(("session = ?", [self.session(session).name]))
        if path is not None:
            top = self._workspace.locate(path)
            # The range lets SQLite use the index on paths.
            in_range = changed.format(f"path >= ? AND path < ? AND {WITHIN}")
            conditions.append((in_range, (workspace, top, within(top)[2], *within(top))))
        if older_than is not None:
            conditions.append(("id < ?", [older_than]))
        if search:
            in_path = changed.format("CAST(path AS TEXT) GLOB ?")
            pattern = _containing(storable(search))
            conditions.append((f"(text GLOB ? OR {in_path})", (pattern, workspace, pattern)))
        where = " AND ".join(sql for sql, _ in conditions)
        return self._workspace.database.column(
            f"SELECT id FROM entries WHERE {where} ORDER BY id DESC LIMIT ?",
            *(value for _, values in conditions for value in values),
            -1 if limit is None else limit,
        )

    def entries(self, ids: Sequence[int], *, steps: bool = False) -> list[Entry]:
        """Those of `ids` that exist, newest first."""
        return self._describe(self._workspace.entries.with_ids(ids)[::-1], steps)

    def pulse(self) -> tuple[Any, ...]:
        """Changes whenever the timeline does. It takes no snapshot."""
        return tuple(
            self._workspace.database.row(
                "SELECT head, last_entry, epoch, state,"
                " (SELECT count(*) FROM entries WHERE workspace = ?1),"
                " (SELECT count(*) FROM entries WHERE workspace = ?1 AND open),"
                " (SELECT total(id) FROM steps WHERE workspace = ?1 AND open),"
                " (SELECT count(*) FROM steps WHERE workspace = ?1 AND entry = last_entry)"
                " FROM workspaces WHERE id = ?1",
                self._workspace.id,
            )
        )

    def entry(self, id: int, *, steps: bool = False) -> Entry:
        return self._describe([self._workspace.entries.get(id)], steps)[0]

    def _describe(self, rows: list[EntryRow], with_steps: bool) -> list[Entry]:
        ids = [row.id for row in rows]
        changes: dict[int, list[Change]] = defaultdict(list)
        for change in self._workspace.changes.of_entries(ids):
            changes[change.entry].append(change)
        remarks: dict[int, list[str]] = defaultdict(list)
        for entry, text in self._workspace.entries.remarks(ids):
            remarks[entry].append(text)
        steps: dict[int, list[StepSummary]] = defaultdict(list)
        by_step: dict[int | None, list[Change]] = defaultdict(list)
        if with_steps:
            for change in (change for of_entry in changes.values() for change in of_entry):
                by_step[change.step].append(change)
            for step in self._workspace.steps.of_entries(ids):
                steps[step.entry].append(_describe_step(step, by_step[step.id]))
        return [
            Entry(
                row.id,
                row.kind,
                row.session,
                row.host,
                moment_at(row.time),
                row.text,
                files=summary.file_changes(summary.net_covered(changes[row.id])),
                undone=bool(row.undone),
                running=bool(row.open),
                pending=_pending(changes[row.id]) if row.undone else [],
                uncovered=summary.net_uncovered(changes[row.id]),
                remarks=remarks[row.id],
                steps=steps[row.id] if with_steps else None,
            )
            for row in rows
        ]

    def sessions(self) -> list[Session]:
        """Most recently active first."""
        return self._sessions("1")

    def session(self, name: str) -> Session:
        """The session with that name, or the only one whose name starts so."""
        name = storable(name)
        found = self._sessions("name = ?", name) or self._sessions("instr(name, ?) = 1", name)
        if len(found) != 1 or not name:
            problem = "Several sessions start with" if found and name else "There is no session"
            raise NotFoundError(f"{problem} {name!r}.", "`backtrail status` lists the sessions.")
        return found[0]

    def _sessions(self, condition: str, *values: str) -> list[Session]:
        rows = self._workspace.database.rows(
            "SELECT name, host, parent, active, ended FROM sessions"
            f" WHERE workspace = ? AND {condition} ORDER BY active DESC",
            self._workspace.id,
            *values,
        )
        return [Session(n, host, p, moment_at(at), bool(ended)) for n, host, p, at, ended in rows]

    def diff(
        self,
        start: int | None = None,
        end: int | None = None,
        *,
        now: bool = False,
        from_after: bool = False,
        only: Sequence[str] = (),
    ) -> list[FileDiff]:
        """From before `start` to after `end`, or to the present.

        `start` defaults to the latest turn that changed files, and `end` to `start`.
        """
        workspace = self._workspace
        first = workspace.entries.get(self._latest_change() if start is None else start)
        last = first if end is None else workspace.entries.get(end)
        is_alone = last is first and not now and not from_after
        if is_alone and None in (first.before, first.after):
            # It ran before the first snapshot was ready, so only its own changes are known.
            own_changes = workspace.changes.of_entries([first.id])
            return self._file_diffs(summary.net_covered(own_changes), only)
        old = state_of(workspace, first, before=not from_after).root
        new = self._observer.observe().root if now else state_of(workspace, last, before=False).root
        found = {d.path: d for d in self._workspace.trees.diff(old, new) if is_real(d)}
        if is_alone:
            # Ignored files are in snapshots only around the step that names them.
            for own in summary.net_covered(workspace.changes.of_entries([first.id])):
                if any(node and node.ignored for node in own[1:]):
                    found[own.path] = own
        return self._file_diffs(sorted(found.values(), key=lambda d: d.path), only)

    def changes(self, entry: int, step: int | None = None) -> list[FileDiff]:
        """What an entry, or one of its steps, did itself, without what others did meanwhile."""
        changes = self._workspace.changes.of_entries([self._workspace.entries.get(entry).id])
        if step is not None:
            ids = {s.id for s in self._workspace.steps.of_entries([entry]) if s.number == step}
            changes = [change for change in changes if change.step in ids]
        return self._file_diffs(summary.net_covered(changes), ())

    def _file_diffs(self, differences: Sequence[Difference], only: Sequence[str]) -> list[FileDiff]:
        tops = set(map(self._workspace.locate, only))
        private = self._workspace.privacy.among(d.path for d in differences)
        return [
            FileDiff(summary.display_path(d), d.before, d.after, d.path in private)
            for d in summary.worth_listing(differences)
            if not tops or paths.is_within(d.path, tops)
        ]

    def _latest_change(self) -> int:
        found = self._workspace.entries.latest_turn_with_changes()
        if not found:
            raise NotFoundError(
                "No turn has changed files yet.", "Name an entry from `backtrail log`."
            )
        return found.id

    def patches(
        self, files: Sequence[FileDiff], *, private: bool = False, hunks: bool = True
    ) -> list[Patch]:
        """A private file's lines are withheld unless `private` is set."""
        return [
            Patch(withheld="private")
            if file.private and not private
            else make_patch(self._workspace, file, hunks)
            for file in files
        ]

    def chunks(
        self, entry: int, path: str, *, before: bool = False, private: bool = False
    ) -> list[bytes]:
        """The digests to give to `chunk`, in order, to get a file as it was."""
        located = self._workspace.locate(path)
        node = self._node_at(self._workspace.entries.get(entry), located, before)
        name, when = os.fsdecode(located), f"{'before' if before else 'after'} entry {entry}"
        if node is None:
            hint = "`backtrail log PATH` lists the entries that changed it."
            raise NotFoundError(f"{name} did not exist {when}.", hint)
        if not node.has_content:
            what = "a folder" if node.captured else f"not covered ({why_uncovered(node)})"
            raise NotFoundError(f"{name or '.'} was {what} {when}.")
        if located in self._workspace.privacy and not private:
            raise RefusedError(f"{name} is private.", "Add --private to print it all the same.")
        return contents.chunk_digests(self._workspace.objects, node)

    def chunk(self, digest: bytes) -> bytes:
        return self._workspace.objects.get(digest)

    def _node_at(self, entry: EntryRow, path: bytes, before: bool) -> Node | None:
        own = self._workspace.changes.of_path_in(entry.id, path)
        node = (own[0].before if before else own[-1].after) if own else None
        if own and (entry.before is None or (node and node.ignored)):
            return node
        return self._workspace.trees.find(state_of(self._workspace, entry, before).root, path)


def _describe_step(step: Step, changes: list[Change]) -> StepSummary:
    head = step.head_after or step.head_before
    return StepSummary(
        step.number,
        step.tool,
        step.command or " ".join(sorted(map(os.fsdecode, step.targets))),
        moment_at(step.started),
        step.status,
        os.fsdecode(head.branch) if head and head.branch else None,
        head.commit or None if head else None,
        summary.file_changes(summary.net_covered(changes)),
    )


def _pending(changes: list[Change]) -> list[str]:
    left = (c for c in changes if not c.undone and c.standing <= Standing.UNCERTAIN)
    return [change.path for change in summary.file_changes(summary.net(left))]
