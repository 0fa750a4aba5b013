"""Answers questions about the past: the log, differences, and files as they were."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from msgspec.structs import replace

from backtrail import os_path, paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import NotFoundError, RefusedError
from backtrail.history.entries import describe, time_at
from backtrail.history.ignore_rules import has_unseen_rules, notice_new_rules
from backtrail.history.patches import make_patch
from backtrail.privacy.masker import Masker
from backtrail.record import summary
from backtrail.record.attribution import is_real
from backtrail.record.model import Entry, FileDiff, Patch, Session
from backtrail.record.observer import Observer
from backtrail.record.states import moment_of, state_of
from backtrail.store import contents, projects, workspaces
from backtrail.store.changes import Change
from backtrail.store.entries import EntryRow
from backtrail.store.history import HistoryQueries
from backtrail.store.nodes import Node, same, why_uncovered
from backtrail.store.parameters import storable
from backtrail.store.spans import EntryKey
from backtrail.store.trees import Difference
from backtrail.text.causes.history import HistoryCause


class History:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._workspace = observer.workspace
        self._queries = HistoryQueries(observer.workspace.database, observer.workspace.id)

    def log(
        self,
        *,
        session: str | None = None,
        path: str | None = None,
        steps: bool = False,
        limit: int | None = None,
    ) -> list[Entry]:
        """Newest first."""
        # Whoever asks about a missing path wants it back, and may have deleted it just now.
        is_missing = path and not os_path.lexists(
            os_path.join(self._workspace.root, os.fsencode(path))
        )
        is_live = (is_missing and self._observer.head) or self._workspace.steps.running()
        if is_live and self._workspace.is_recording() and not self._observer.first.running:
            self._observer.observe()
        return self.entries(self.ids(session=session, path=path, limit=limit), steps=steps)

    def log_elsewhere(
        self,
        *,
        whole_project: bool = False,
        session: str | None = None,
        path: str | None = None,
        steps: bool = False,
        limit: int | None = None,
    ) -> list[Entry]:
        """Other workspaces' entries that changed this folder, and are not part of one of its own.

        `whole_project` adds all those of the repository's other worktrees. `path` is absolute.
        """
        here = self._workspace
        wanted: dict[int, set[int]] = defaultdict(set)
        for key in self._reaching():
            wanted[key.workspace].add(key.entry)
        for id in projects.members(here.database, here.id) if whole_project else ():
            queries = HistoryQueries(here.database, id)
            wanted[id] |= set(queries.entry_ids(None, None, "", -1) if id != here.id else ())
        found: list[Entry] = []
        for id, ids in wanted.items():
            view = here.view_of(id)
            rows = [row for row in view.entries.with_ids(ids) if session in (None, row.session)]
            root, newest = os.fsdecode(view.root), rows[::-1][: None if path else limit]
            found += [
                replace(entry, workspace=root)
                for entry in describe(view, newest, steps)
                if path is None
                or any(_is_at(os_path.join(root, f.path), path) for f in entry.files)
            ]
        return sorted(found, key=lambda entry: entry.time, reverse=True)[:limit]

    def echoes(self) -> list[int]:
        """The outside entries that only repeat what other workspaces recorded."""
        here, view_of = self._workspace, cache(self._workspace.view_of)
        theirs = defaultdict(list)
        for key in self._reaching():
            view = view_of(key.workspace)
            for change in view.changes.of_entries([key.entry]):
                theirs[os_path.join(view.root, change.path)].append(change)

        def is_theirs(own: Change) -> bool:
            others = theirs[os_path.join(here.root, own.path)]
            is_end = any(same(own.after, other.after) for other in others)
            return is_end and any(same(own.before, other.before) for other in others)

        rows = here.entries.with_ids(self.ids()) if theirs else []
        changes = here.changes.of_entries([row.id for row in rows if row.kind == "outside"])
        return list({c.entry for c in changes} - {c.entry for c in changes if not is_theirs(c)})

    def _reaching(self) -> set[EntryKey]:
        spans = self._workspace.spans
        reaching = set(spans.reaching_into(self._workspace.root))
        return reaching and reaching - {key for _, key in spans.others(self.ids())}

    def ids(
        self,
        *,
        session: str | None = None,
        path: str | None = None,
        limit: int | None = None,
        search: str = "",
    ) -> list[int]:
        """As `log`, but cheap for any number of entries. `search` looks in texts and paths."""
        name = None if session is None else self.session(session).name
        top = None if path is None else self._workspace.locate(path)
        return self._queries.entry_ids(name, top, search, -1 if limit is None else limit)

    def entries(self, ids: Sequence[int], *, steps: bool = False) -> list[Entry]:
        """Those of `ids` that exist, newest first."""
        return describe(self._workspace, self._workspace.entries.with_ids(ids)[::-1], steps)

    def pulse(self) -> tuple[Any, ...]:
        """Changes whenever the timeline does. It takes no snapshot."""
        return self._queries.fingerprint()

    def entry(self, id: int, *, steps: bool = False) -> Entry:
        return describe(self._workspace, [self._workspace.entries.get(id)], steps)[0]

    def sessions(self, prefix: str = "") -> list[Session]:
        """Most recently active first."""
        rows = self._queries.sessions(storable(prefix))
        return [Session(n, host, p, time_at(at), bool(ended)) for n, host, p, at, ended in rows]

    def first_prompts(self) -> dict[str, str]:
        """By session. People know a session by it, and not by its id."""
        mask = self._workspace.privacy.text_masker()
        return {session: mask(prompt) for session, prompt in self._queries.first_prompts()}

    def session(self, name: str) -> Session:
        """The session with that name, or the only one whose name starts so."""
        found = self.sessions(name) if name else []
        found = [session for session in found if session.name == storable(name)] or found
        if len(found) != 1:
            cause = HistoryCause.SEVERAL_SESSIONS if found else HistoryCause.NO_SESSION
            raise NotFoundError(cause(name=repr(name)))
        return found[0]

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
        notice_new_rules(self._observer)
        workspace = self._workspace
        if start is None and end is None and not now and (other := self._later_elsewhere()):
            tops = {os_path.join(workspace.root, workspace.locate(p)).rstrip(b"/") for p in only}
            return self._changes_in(other, tops)
        first = workspace.entries.get(self._latest_change() if start is None else start)
        last = first if end is None else workspace.entries.get(end)
        is_alone = last is first and not now and not from_after
        if is_alone and None in (first.before, first.after):
            # It ran before the first snapshot was ready, so only its own changes are known.
            own_changes = workspace.changes.of_entries([first.id])
            return self.file_diffs(summary.net_covered(own_changes), only)
        old = state_of(workspace, first, before=not from_after).root
        new = self._observer.look().root if now else state_of(workspace, last, before=False).root
        found = {d.path: d for d in self._workspace.trees.diff(old, new) if is_real(d)}
        if is_alone:
            # Snapshots lack what is outside the workspace, and older ones lack ignored files.
            for own in summary.net_covered(workspace.changes.of_entries([first.id])):
                if os_path.isabs(own.path) or any(node and node.ignored for node in own[1:]):
                    found[own.path] = own
        files = self.file_diffs(sorted(found.values(), key=lambda d: d.path), only)
        return files + self._elsewhere(first.id) if is_alone and not only else files

    def _later_elsewhere(self) -> EntryKey | None:
        """The latest turn that changed this folder, if another workspace recorded it."""
        here, view_of = self._workspace, cache(self._workspace.view_of)
        own = here.entries.latest_turn_with_changes()
        newest, found = own.time if own else 0, None
        for key in self._reaching():
            row = view_of(key.workspace).entries.get(key.entry)
            if row.kind == "turn" and row.time > newest:
                newest, found = row.time, key
        return found

    def _elsewhere(self, entry: int) -> list[FileDiff]:
        others = self._workspace.spans.others([entry])
        return [file for _, key in others for file in self._changes_in(key, set())]

    def _changes_in(self, key: EntryKey, tops: set[bytes]) -> list[FileDiff]:
        """Of another workspace's entry. Paths are absolute unless they are in this folder."""
        view, prefix = self._workspace.view_of(key.workspace), self._workspace.root + b"/"
        files, may_be_private = [], has_unseen_rules(view)
        for file in _file_diffs(view, summary.net_covered(view.changes.of_entries([key.entry]))):
            path = os_path.join(view.root, os.fsencode(file.path))
            if not tops or paths.is_within(path.rstrip(b"/"), tops):
                name = os.fsdecode(path.removeprefix(prefix) or path)
                files.append(replace(file, path=name, private=file.private or may_be_private))
        return files

    def changes(self, entry: int, step: int | None = None) -> list[FileDiff]:
        """What an entry, or one of its steps, did itself, without what others did meanwhile."""
        changes = self._workspace.changes.of_entries([self._workspace.entries.get(entry).id])
        if step is not None:
            ids = {s.id for s in self._workspace.steps.of_entries([entry]) if s.number == step}
            changes = [change for change in changes if change.step in ids]
        files = self.file_diffs(summary.net_covered(changes), ())
        return files + self._elsewhere(entry) if step is None else files

    def file_diffs(self, differences: Sequence[Difference], only: Sequence[str]) -> list[FileDiff]:
        tops = set(map(self._workspace.locate, only))
        return _file_diffs(self._workspace, differences, tops)

    def _latest_change(self) -> int:
        found = self._workspace.entries.latest_turn_with_changes()
        if not found:
            raise NotFoundError(HistoryCause.NO_CHANGES())
        return found.id

    def patches(
        self, files: Sequence[FileDiff], *, private: bool = False, hunks: bool = True
    ) -> list[Patch]:
        """Unless `private` is set, private files are withheld and private values masked."""
        if private:
            return [make_patch(self._workspace, file, hunks) for file in files]
        here, roots = self._workspace, workspaces.recorded_roots(self._workspace.database)
        masker_of = cache(lambda id: here.view_of(id).privacy.masker())

        def maskers(file: FileDiff) -> Iterator[Masker]:
            """Each workspace knows only its own secrets."""
            path = os_path.join(here.root, os.fsencode(file.path))
            around = {id for id, root in roots if path.startswith(root + b"/")}
            return map(masker_of, sorted({here.id, *around}))

        return [
            Patch(withheld="private") if f.private else self._masked_patch(f, hunks, maskers(f))
            for f in files
        ]

    def _masked_patch(self, file: FileDiff, hunks: bool, maskers: Iterator[Masker]) -> Patch:
        patch = make_patch(self._workspace, file, hunks)
        for masker in filter(None, maskers) if patch.hunks else ():
            before = self._workspace.read(file.before)
            patch = replace(patch, hunks=masker.hunks(patch.hunks, before))
        return patch

    def chunks(
        self, entry: int, path: str, *, before: bool = False, private: bool = False
    ) -> list[bytes]:
        """The digests to give to `chunk`, in order, to get a file as it was."""
        notice_new_rules(self._observer)
        located = self._workspace.locate(path)
        node = self._node_at(self._workspace.entries.get(entry), located, before)
        node = self._workspace.copies.resolve(node)
        about = {"path": os.fsdecode(located) or ".", "moment": moment_of(entry, before)}
        if node is None:
            raise NotFoundError(HistoryCause.DID_NOT_EXIST(**about))
        if not node.captured:
            raise NotFoundError(HistoryCause.WAS_UNCOVERED(reason=why_uncovered(node), **about))
        if not node.has_content:
            raise NotFoundError(HistoryCause.WAS_FOLDER(**about))
        if (node.ignored or located in self._workspace.privacy) and not private:
            raise RefusedError(HistoryCause.IS_PRIVATE(path=about["path"]))
        return contents.chunk_digests(self._workspace.objects, node)

    def chunk(self, digest: bytes) -> bytes:
        return self._workspace.objects.get(digest)

    def _node_at(self, entry: EntryRow, path: bytes, before: bool) -> Node | None:
        own = self._workspace.changes.of_path_in(entry.id, path)
        node = (own[0].before if before else own[-1].after) if own else None
        if own and (entry.before is None or os_path.isabs(path) or (node and node.ignored)):
            return node
        return self._workspace.trees.find(state_of(self._workspace, entry, before).root, path)


def _file_diffs(
    workspace: OpenWorkspace, differences: Sequence[Difference], tops: set[bytes] | None = None
) -> list[FileDiff]:
    private = workspace.privacy.among(d.path for d in differences)
    files = []
    for d in summary.worth_listing(differences):
        if not tops or paths.is_within(d.path, tops):
            sides = old, new = tuple(map(workspace.copies.resolve, (d.before, d.after)))
            is_ignored = any(node and node.ignored and node.has_content for node in sides)
            # Data that was put back has a new fingerprint.
            if not same(old, new):
                is_private = is_ignored or d.path in private
                files.append(FileDiff(summary.display_path(d), old, new, is_private))
    return files


def _is_at(path: str, top: str) -> bool:
    return (path + "/").startswith(os_path.normpath(top) + "/")
