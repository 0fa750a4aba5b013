"""The public API. It is the same over the service and in-process."""

import heapq
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from msgspec.structs import replace

from backtrail import os_path
from backtrail.door import Call, Door, Progress
from backtrail.errors import BacktrailError, RefusedError, UsageError, explained
from backtrail.paths import StrPath
from backtrail.record.model import STANDING_SESSION, Entry, FileDiff, ToolCall
from backtrail.rewind.model import Hunk, OnConflict, Plan, Redo, Request, Restore, Result, Rollback
from backtrail.service import client
from backtrail.service.environment import find_places, service_allowed
from backtrail.settings import Places, SettingsFile
from backtrail.store import workspaces
from backtrail.store.database import Database
from backtrail.store.roots import NoProjectError, find_root
from backtrail.text.causes.engine import EngineCause
from backtrail.text.causes.history import HistoryCause

if TYPE_CHECKING:
    from backtrail.upkeep.coverage import CoverageReport
    from backtrail.upkeep.keeper import Keeper
    from backtrail.upkeep.recovery import Recovery
    from backtrail.upkeep.status import Status


class ConflictError(BacktrailError):
    """Going back met conflicts, and changed nothing. `plan.conflicts` lists them."""

    exit_code = 3

    def __init__(self, plan: Plan) -> None:
        names = ", ".join(file.path for file in plan.conflicts[:5])
        super().__init__(EngineCause.CONFLICTS(names=names))
        self.plan = plan


class Workspace:
    """A project folder and its history. Paths are absolute, or relative to `root`.

    The methods here are the common operations. The parts (`recorder`, `history`, `rewinder`,
    `memory`) offer the finer ones.
    """

    def __init__(self, root: Path, places: Places, door: Door) -> None:
        # Loaded only here: a service that is just starting loads its own copy meanwhile.
        from backtrail import operations
        from backtrail.spanning.peers import Peers
        from backtrail.spanning.recording import SpanningRecorder
        from backtrail.spanning.rewinding import SpanningRewinder

        self.root = root
        self.places = places
        self.door = door
        self.progress: Progress | None = None
        """Called during a long snapshot with the bytes read so far, and in all."""
        self._peers = Peers(root, places, door)
        self.recorder = SpanningRecorder(self._send, self._peers)
        self.history = operations.HistoryOperations(self._send)
        self.lookups = operations.LookupsOperations(self._send)
        self.rewinder = SpanningRewinder(self._send, self._peers)
        self.memory = operations.MemoryOperations(self._send)
        self.recoverer = operations.RecovererOperations(self._send)
        self.overview = operations.OverviewOperations(self._send)

    def _send(self, call: Call) -> Any:
        return self.door.call(call, self.progress)

    @cached_property
    def keeper(self) -> "Keeper":
        """Looks after the whole store: workspaces, collection, purging and verification."""
        from backtrail.upkeep.keeper import Keeper

        return Keeper(self.places)

    def save(self, text: str = "") -> int:
        """Make a checkpoint, and return its entry's id."""
        return self.recorder.save(text)

    @contextmanager
    def turn(
        self, prompt: str = "", *, session: str = STANDING_SESSION, command: str = ""
    ) -> Iterator[int]:
        """Record whatever changes inside the block as one turn, whose id is yielded.

        `command` is a shell line that the block runs; the ignored files it names are protected.
        """
        turn = self.recorder.begin_turn(prompt, session)
        try:
            key, pid = str(turn), os.getpid()
            call = ToolCall(
                tool="api", key=key, command=command, turn=turn, pid=pid, writer="anyone"
            )
            self.recorder.begin_step(call, session)
            yield turn
        finally:
            self.recorder.end_turn(session, turn, interrupted=True)

    def log(
        self,
        path: StrPath | None = None,
        *,
        session: str | None = None,
        steps: bool = False,
        limit: int | None = None,
        elsewhere: bool = False,
        whole_project: bool = False,
    ) -> list[Entry]:
        """Newest first.

        `elsewhere` adds other workspaces' entries that changed this folder, and `whole_project`
        also all those of the repository's other worktrees. Such entries have `workspace` set.
        """
        text = None if path is None else os.fspath(path)
        entries = self.history.log(session=session, path=text, steps=steps, limit=limit)
        if (elsewhere or whole_project) and (
            others := self.history.log_elsewhere(
                whole_project=whole_project,
                session=session and self.history.session(session).name,
                path=text and os_path.join(self.root, text),
                steps=steps,
                limit=limit,
            )
        ):
            if echoes := set(self.history.echoes()):
                ids = self.history.ids(session=session, path=text)
                ids = [id for id in ids if id not in echoes][:limit]
                entries = self.history.entries(ids, steps=steps)
            return list(heapq.merge(entries, others, key=lambda e: e.time, reverse=True))[:limit]
        return entries

    def diff(
        self,
        start: int | None = None,
        end: int | None = None,
        *,
        now: bool = False,
        paths: Iterable[StrPath] = (),
        session: str | None = None,
    ) -> list[FileDiff]:
        """From before `start` to after `end`, or to now. `history.patches` gives the lines.

        With `session` it is that session's net work instead, without anyone else's.
        """
        if session is not None:
            if now or start is not None or end is not None:
                raise UsageError(HistoryCause.SESSION_AND_ENTRIES())
            return self.rewinder.net_work(session, _texts(paths))
        return self.history.diff(start, end, now=now, only=_texts(paths))

    def show(
        self, entry: int, path: StrPath, *, before: bool = False, private: bool = False
    ) -> bytes:
        """A file's content after an entry, or before it. `private` leaves secrets unmasked."""
        chunks = self.history.chunks(entry, os.fspath(path), before=before, private=private)
        content = b"".join(map(self.history.chunk, chunks))
        return content if private else self.lookups.masker().content(content)

    def rollback(
        self,
        entry: int | None = None,
        *,
        only: bool = False,
        session: str | None = None,
        paths: Iterable[StrPath] = (),
        step: int | None = None,
        exclude: Iterable[StrPath] = (),
        choose: Callable[[Hunk], bool] | None = None,
        reason: str = "",
        on_conflict: OnConflict = "abort",
        dry_run: bool = False,
        files_only: bool = False,
    ) -> Result:
        """Undo a turn and its session's later turns, and keep everyone else's edits.

        `step` undoes one step alone, and `exclude` leaves paths out. `choose` is asked about each
        smallest hunk, and says whether to undo it.
        """
        request = Rollback(
            entry=entry,
            only=only,
            session=session,
            paths=_texts(paths),
            reason=reason,
            files_only=files_only,
        )
        request = replace(request, step=step, exclude=_texts(exclude))
        if choose:
            request = cast(Rollback, self.rewinder.plan(request).request)
            hunks = (part for hunk in self.rewinder.hunks(request) for part in hunk.parts or [hunk])
            request = replace(
                request, keep=tuple(id for h in hunks if not choose(h) for id in h.ids)
            )
        return self._go_back(request, on_conflict, dry_run)

    def restore(
        self,
        entry: int,
        *,
        before: bool = False,
        step: int | None = None,
        paths: Iterable[StrPath] = (),
        on_conflict: OnConflict = "abort",
        dry_run: bool = False,
        files_only: bool = False,
    ) -> Result:
        """Make the covered files as they were at an entry, whoever changed them."""
        request = Restore(
            entry=entry, before=before, step=step, paths=_texts(paths), files_only=files_only
        )
        return self._go_back(request, on_conflict, dry_run)

    def redo(
        self, *, on_conflict: OnConflict = "abort", dry_run: bool = False, files_only: bool = False
    ) -> Result:
        """Take back the latest rollback or restore that is still in effect."""
        return self._go_back(Redo(files_only=files_only), on_conflict, dry_run)

    def _go_back(self, request: Request, on_conflict: OnConflict, dry_run: bool) -> Result:
        if dry_run:
            return Result(self.rewinder.plan(request))
        result = self.rewinder.apply(request, on_conflict)
        if result.aborted:
            raise ConflictError(result.plan)
        return result

    def status(self) -> "Status":
        return self.overview.status()

    def coverage(self, path: StrPath | None = None) -> "CoverageReport":
        """How the files at and below `path` are protected, and which are not."""
        return self.overview.coverage(None if path is None else os.fspath(path))

    def close(self) -> None:
        self._peers.close()
        self.door.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _texts(paths: Iterable[StrPath]) -> tuple[str, ...]:
    # A single path would be taken letter by letter.
    several = [paths] if isinstance(paths, str | os.PathLike) else paths
    return tuple(os.fsdecode(path) for path in several)


def workspace_root(path: StrPath, places: Places) -> Path:
    """The root of the workspace that `path` is in. It also checks the settings and the store."""
    SettingsFile(places.settings).current()
    with explained(), closing(Database(places.home)) as database:
        try:
            return find_root(database, Path(path), places.user_home)
        except NoProjectError:
            places.no_project.mkdir(exist_ok=True)
            return places.no_project


def missing_root(path: StrPath, places: Places) -> Path | None:
    """The root of the deleted project that `path` was in."""
    with explained(), closing(Database(places.home)) as database:
        root = workspaces.missing_root(database, os.fsencode(os_path.realpath(path)))
    return Path(os.fsdecode(root)) if root else None


def plan_recovery(path: StrPath, *, home: StrPath | None = None) -> "Recovery":
    """What would come back of a deleted or emptied project, and what is lost."""
    from backtrail.upkeep.keeper import Keeper

    places = find_places(home)
    if root := missing_root(path, places):
        # It opens only if the turn that deleted it has not ended, and may still hold its data.
        with suppress(RefusedError), open(root, home=home) as workspace:
            workspace.recoverer.catch_up()
    return Keeper(places).recovery(path)


def recover(what: "StrPath | Recovery", *, home: StrPath | None = None) -> "Recovery":
    """Make a deleted or emptied project again. Nothing that is there now is overwritten."""
    from backtrail.upkeep.keeper import Keeper

    plan = plan_recovery(what, home=home) if isinstance(what, str | os.PathLike) else what
    Keeper(find_places(home)).make_folder(plan.workspace)
    with open(plan.path, home=home) as workspace:
        return workspace.recoverer.recover(plan)


def open(
    path: StrPath = ".", *, home: StrPath | None = None, service: bool | None = None
) -> Workspace:
    """Open the workspace that `path` is in.

    `home` and `service` override BACKTRAIL_HOME and BACKTRAIL_SERVICE.
    """
    places = find_places(home)
    root = workspace_root(path, places)
    if (service_allowed() if service is None else service) and (
        channel := client.reach(root, places)
    ):
        return Workspace(root, places, client.Remote(root, places, channel))
    from backtrail.engine import Engine

    return Workspace(root, places, Engine(root, places))
