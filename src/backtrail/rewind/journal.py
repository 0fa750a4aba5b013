"""Writes a rewind down before any file changes, carries it out, and enters it in the timeline."""

import os
from collections.abc import Callable, Mapping

import msgspec

from backtrail import paths
from backtrail.git.apply import Update
from backtrail.record import summary
from backtrail.record.filing import Claim
from backtrail.record.listener import Listener, RewindReport
from backtrail.record.model import Outcome
from backtrail.record.observer import Observer
from backtrail.rewind.apply import Action, Applier, Problem
from backtrail.rewind.apply_git import GitApplier, left_undone
from backtrail.rewind.mover import Move
from backtrail.store import notices
from backtrail.store.blobs import BlobFormat
from backtrail.store.entries import EntryKind
from backtrail.store.rewinds import PartialUndo, UndoneFlag
from backtrail.store.trees import EMPTY, Difference
from backtrail.store.writer import Writer
from backtrail.text.causes.rewind import RewindCause


class Journal(msgspec.Struct):
    kind: EntryKind
    session: str | None
    reason: str
    before: int
    """The safety snapshot."""
    actions: list[Action]
    marks: list[UndoneFlag]
    moves: list[Move] = []
    writes: list[Difference] = []
    """For each path of a move: what it holds before the rewind, and after."""
    token: str = msgspec.field(default_factory=lambda: os.urandom(6).hex())
    parts: list[tuple[bytes, PartialUndo]] = []
    """Each with the path that has to be written for it to hold, if any."""
    git: list[Update] = []
    is_partial: bool = False
    """Some files are left out, so a stash may hold the only copy of theirs."""


_JOURNAL = BlobFormat(Journal, version=1)


class Journaller:
    def __init__(self, observer: Observer, listener: Listener) -> None:
        self._observer = observer
        self._workspace = observer.workspace
        self._listener = listener

    def carry_out(self, journal: Journal) -> tuple[int | None, Mapping[bytes, Problem]]:
        """The new entry, and the paths that were left as they are."""
        workspace, writer = self._workspace, Writer(self._workspace.objects)
        GitApplier(workspace, self._observer.git).prepare(journal.git)
        # A tree of everything to be written keeps merged content from the collector.
        needed = {
            b"%d" % n: a.target
            for n, a in enumerate(journal.actions)
            if a.target and a.target.has_content
        }
        root = workspace.trees.edit(EMPTY, {b"": needed}, writer.put)
        with workspace.database.transaction(durable=True):
            writer.flush()
            workspace.rewinds.add_journal(workspace.snapshots.add(root), _JOURNAL.pack(journal))
        return self._settle(journal, self._write(journal, Applier.run))

    def recover(self) -> None:
        """Finish a rewind that a crash interrupted, and leave word of it."""
        workspace = self._workspace
        data = workspace.rewinds.journal()
        if data is None:
            return
        journal = _JOURNAL.unpack(data)
        # As for the rewind itself, the space kept free is there for this.
        workspace.objects.reserve = 0
        entry, problems = self._settle(journal, self._write(journal, Applier.resume))
        kind, outcome = journal.kind, RewindCause.INTERRUPTED_FINISHED
        messages = [(outcome if entry else RewindCause.INTERRUPTED_DROPPED)(kind=kind, entry=entry)]
        messages += [
            RewindCause.INTERRUPTED_LEFT(path=os.fsdecode(path), reason=problem.reason)
            for path, problem in problems.items()
        ]
        for message in messages:
            notices.post(workspace.database, workspace.id, message)

    def _write(
        self, journal: Journal, write_files: Callable[[Applier], Mapping[bytes, Problem]]
    ) -> Mapping[bytes, Problem]:
        workspace = self._workspace
        git = GitApplier(workspace, self._observer.git)
        git.remove(journal.git)
        problems = write_files(Applier(workspace, journal.actions, journal.token, journal.moves))
        git.write(journal.git, keep_stashes=journal.is_partial or bool(problems))
        return {**problems, **git.problems}

    def _settle(
        self, journal: Journal, problems: Mapping[bytes, Problem]
    ) -> tuple[int | None, Mapping[bytes, Problem]]:
        workspace = self._workspace
        writes = {a.path: Difference(a.path, a.current, a.target) for a in journal.actions}
        writes |= {write.path: write for write in journal.writes}
        done = {path: write for path, write in sorted(writes.items()) if path not in problems}
        workspace.snapshotter.doubt_paths(writes)
        made_or_removed = (update for update in journal.git if update.rebuild or update.remove)
        workspace.snapshotter.doubt_paths(paths.join(u.top, b".git") for u in made_or_removed)
        if problems and not (done or journal.git):
            workspace.rewinds.delete_journal()
            return None, problems
        entry = 0

        def make_entry(snapshot: int) -> int:
            nonlocal entry
            host = workspace.sessions.host_of(journal.session)
            entry = workspace.entries.add(
                journal.kind, journal.reason, journal.before, snapshot, journal.session, host
            )
            return entry

        moved = {m.destination: m.source for m in journal.moves if m.destination in done}
        claim = Claim(done, moved, make_entry)
        with self._observer.observing(durable=True, only_doubted=True, claim=claim) as snapshot:
            if journal.git:
                self._observer.git.observe_rewind(entry, {u.top: u.new for u in journal.git})
                problems = {**left_undone(self._observer.git, journal.git), **problems}
            if head := workspace.repository().head():
                workspace.entries.set_branch(entry, head.branch)
            pending = {at for path in problems for at in (path, *paths.ancestors(path))}
            pending.difference_update(done)
            flipped = workspace.rewinds.set_flags(
                entry, (m for m in journal.marks if m.path not in pending)
            )
            if journal.parts:
                own = {change.path: change.id for change in workspace.changes.of_entries([entry])}
                workspace.rewinds.add_partial_undos(
                    entry,
                    (
                        p._replace(by_change=own.get(at))
                        for at, p in journal.parts
                        if at in own or not at
                    ),
                )
            flags = {mark.entry: mark.undone for mark in flipped if mark.change is None}
            turns = workspace.entries.turns_among(flags)
            undone = [turn.id for turn in turns if flags[turn.id]]
            self._end_turns(undone, snapshot.id)
            files = summary.file_changes(list(done.values()))
            redone = [turn.id for turn in turns if not flags[turn.id]]
            self._listener.rewound(
                RewindReport(
                    entry, journal.kind, journal.session, journal.reason, files, undone, redone
                )
            )
            workspace.rewinds.delete_journal()
        return entry, problems

    def _end_turns(self, turns: list[int], snapshot: int) -> None:
        for step in self._workspace.steps.running():
            if step.entry in turns:
                self._observer.closer.close(step, snapshot, Outcome(), None)
        for turn in turns:
            self._workspace.entries.close(turn)
