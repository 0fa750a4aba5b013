"""Has git make a planned change, under git's own locks.

Each part is written only if it still is as the plan found it, and is passed over if it already is
as planned. So an update that was interrupted is finished by applying it again.
"""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple, replace

from backtrail import os_path
from backtrail.errors import RefusedError
from backtrail.git.copies import GitCopies, write_below
from backtrail.git.describe import short
from backtrail.git.index import INTENDED, Staged, Stages, read_entries
from backtrail.git.program import Git, as_input
from backtrail.git.questions import GitQuestions
from backtrail.git.repository import Repository
from backtrail.git.state import OPERATION_REFS, STASH, GitState, changed_keys, object_ids
from backtrail.platform.files import remove_tree
from backtrail.store.nodes import Kind
from backtrail.text.causes.git import GitCause

LOCK_SECONDS = 2.0
_MOST_NAMED = 100
"""Beyond this many paths, looking at all files is quicker than matching their names."""
_REASON = "backtrail: rewind"


class Update(Struct, frozen=True, kw_only=True):
    """What a rewind does to one repository, in this order."""

    top: bytes
    remove: GitState | None = None
    """Delete the repository, if it is in this state."""
    rebuild: int = 0
    """Write its files as they were at this moment."""
    parked: bytes = b""
    """Where a moved `.git` waits, between its removal from one place and its return to another."""
    old: GitState
    new: GitState
    index: Staged = {}
    blobs: list[bytes] = []
    unreferenced: list[bytes] = []
    borrow_since: int = 0
    """The moment from which on copies have the objects that git has pruned."""

    def is_left_undone(self, present: GitState) -> bool:
        """Whether some part that was to change still has its old value."""
        parts = zip(*map(_sure_parts, (present, self.old, self.new)), strict=True)
        return not self.remove and any(now == old != new for now, old, new in parts)


def _sure_parts(state: GitState) -> tuple[object, ...]:
    """Without entries from `git add -N`, which only come back for a file that is there."""
    staged = {
        path: both
        for path, both in state.staged.items()
        if all(stage != INTENDED for _, _, stage in both[1])
    }
    return astuple(replace(state.local(), staged=staged))


def wait_for_locks(repository: Repository, update: Update) -> None:
    """Raises RefusedError if one stays held. It is never removed: its git may only be slow."""
    names = [b"index", b"HEAD", b"packed-refs", b"config", b"reftable/tables.list", STASH]
    names += changed_keys(update.old.refs, update.new.refs)
    folders = {repository.folder, repository.common}
    locks = sorted(b"%s/%s.lock" % (folder, name) for folder in folders for name in names)
    deadline = time.monotonic() + LOCK_SECONDS
    while held := next(filter(os_path.lexists, locks), None):
        if time.monotonic() > deadline:
            raise RefusedError(GitCause.LOCKED(path=os.fsdecode(held)))
        time.sleep(0.02)


def writing_git(repository: Repository) -> Git:
    """Writing an index would otherwise run filters, on files that changed a moment ago."""
    variables = {}
    start = int(repository.git.environment.get("GIT_CONFIG_COUNT") or 0)
    overrides = repository.config.overrides
    for number, (key, value) in enumerate(overrides, start):
        variables[f"GIT_CONFIG_KEY_{number}"] = os.fsdecode(key)
        variables[f"GIT_CONFIG_VALUE_{number}"] = os.fsdecode(value)
    return repository.git.changed(GIT_CONFIG_COUNT=str(start + len(overrides)), **variables)


class UpdateWriter:
    def __init__(self, repository: Repository, update: Update, present: GitState) -> None:
        self._repository = repository
        self._git = writing_git(repository)
        self._update = update
        self._old, self._new, self._present = update.old, update.new, present
        self._problems: list[str] = []

    def run(self, copies: GitCopies) -> list[str]:
        """What was left because someone else changed it. Raises GitError."""
        self._bring_objects(copies)
        if self._move_refs():
            self._write_index()
            self._write_operation()
        self._write_stash()
        self._write_settings()
        return self._problems

    def _due(self, name: str, present: object, old: object, new: object) -> bool:
        if present not in (old, new):
            self._problems.append(GitCause.INTERFERED(name=name))
        return present == old != new

    def _bring_objects(self, copies: GitCopies) -> None:
        update, present = self._update, self._present
        for blob in update.blobs:
            self._git.write("hash-object", "-w", "--no-filters", "--stdin", input=blob)
        if not update.borrow_since:
            return
        wanted = {*object_ids(self._new), *self._new.refs.values(), *update.unreferenced}
        questions = GitQuestions(self._repository, present, copies, present, update.borrow_since)
        with closing(questions):
            wanted -= questions.missing(wanted)
            if questions.has_borrowed:
                names = as_input(wanted) + as_input([*present.refs.values(), present.commit], b"^")
                pack = self._repository.common + b"/objects/pack/pack"
                questions.git.write("pack-objects", "-q", "--revs", pack, input=names)

    def _move_refs(self) -> bool:
        """Whether HEAD is where it was planned to be."""
        old, new, present = self._old, self._new, self._present
        names = [
            name
            for name in changed_keys(old.refs, new.refs)
            if self._due(short(name), *(state.refs.get(name) for state in (present, old, new)))
        ]
        is_ours = present.head in (old.head, new.head)
        if not is_ours or present.commit not in (old.commit, new.commit, b""):
            self._problems.append(GitCause.INTERFERED(name="HEAD"))
            self._update_refs([name for name in names if name != present.head])
            return False
        # HEAD's branch is deleted once HEAD has left it, unless it is in another's way.
        last = [name for name in names if name == present.head and name not in new.refs]
        if any(
            n.startswith(present.head + b"/") or present.head.startswith(n + b"/") for n in names
        ):
            last = []
        self._update_refs([name for name in names if name not in last])
        if present.head != new.head:
            if new.head.startswith(b"refs/"):
                self._git.write("symbolic-ref", "-m", _REASON, "HEAD", new.head)
            else:
                self._git.write("update-ref", "-m", _REASON, "--no-deref", "HEAD", new.head)
        self._update_refs(last)
        return True

    def _update_refs(self, names: list[bytes]) -> None:
        old, new = self._old.refs, self._new.refs
        self._transact([b"delete %s %s" % (n, old[n]) for n in names if n not in new])
        self._transact(
            [
                b"update %s %s %s" % (n, new[n], old.get(n, b"0" * len(new[n])))
                for n in names
                if n in new
            ]
        )

    def _transact(self, commands: list[bytes]) -> None:
        if commands:
            options = ("-m", _REASON, "--no-deref", "--stdin")
            self._git.write("update-ref", *options, input=as_input(commands))

    def _write_index(self) -> None:
        planned, git = self._update.index, self._git
        if not planned:
            return
        found, letters = read_entries(git, planned)
        due = {}
        for path, (old, new) in planned.items():
            entries = found.get(path, ())
            if entries in (_as_listed(old), _as_listed(new)):
                due[path] = new
            else:
                self._problems.append(GitCause.INTERFERED(name=os.fsdecode(b":" + path)))
        git.write("update-index", "-z", "--index-info", input=b"".join(_index_lines(due, planned)))
        exists = {path: os_path.lexists(os_path.join(self._repository.top, path)) for path in due}
        intended = [p for p, new in due.items() if new and new[0][2] == INTENDED and exists[p]]
        self._for_paths(intended, "add", "-Nf", "--pathspec-from-file=-", "--pathspec-file-nul")
        merged = [path for path, new in due.items() if new and new[0][2] == b"0"]
        is_sparse = self._repository.config.is_sparse
        skipped = {
            path
            for path in merged
            if letters.get(path, b"").upper() == b"S"
            or (is_sparse and path not in letters and not exists[path])
        }
        self._for_paths(sorted(skipped), "update-index", "--skip-worktree", "-z", "--stdin")
        assumed = [path for path in merged if letters.get(path, b"").islower()]
        self._for_paths(assumed, "update-index", "--assume-unchanged", "-z", "--stdin")
        # Without file times in the new entries, `git merge --abort` and others see changes.
        if is_sparse or len(merged) > _MOST_NAMED:
            git.write(
                "update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh", absent=1
            )
        elif stale := [p for p in merged if exists[p] and p not in skipped]:
            git.write("add", "--refresh", "--", *stale, absent=1)

    def _for_paths(self, paths: list[bytes], *arguments: str) -> None:
        if paths:
            self._git.write(*arguments, input=b"".join(path + b"\0" for path in paths))

    def _write_operation(self) -> None:
        old, new, folder = self._old.operation, self._new.operation, self._repository.folder
        if old == new:
            return
        if any(
            value not in (old.get(n), new.get(n)) for n, value in self._present.operation.items()
        ):
            self._problems.append(GitCause.INTERFERED(name=self._present.operation_name))
            return
        names = changed_keys(old, new)
        refs = [name for name in names if name.startswith(OPERATION_REFS)]
        self._transact(
            [b"update %s %s" % (n, new[n]) if n in new else b"delete " + n for n in refs]
        )
        for name in sorted(set(names) - set(refs)):
            if name in new:
                write_below(folder, name, Kind.FILE, 0o644, [new[name]])
            else:
                Path(os.fsdecode(os_path.join(folder, name))).unlink(missing_ok=True)
        for name in _top_folders(old) - _top_folders(new) - {b"refs"}:
            remove_tree(Path(os.fsdecode(os_path.join(folder, name))))

    def _write_stash(self) -> None:
        old, new, git = self._old.stash, self._new.stash, self._git
        if old == new:
            return
        stash = list(self._present.stash)
        # Whatever is unknown has been stashed meanwhile, and stays on top.
        wanted = [*(entry for entry in stash if entry not in old and entry not in new), *new]
        for at in reversed(range(len(stash))):
            if stash[at] not in wanted:
                git.write("stash", "drop", "-q", f"stash@{{{at}}}")
                del stash[at]
        # Git adds only at the top, so what belongs above a returning entry comes off first.
        while stash and stash != wanted[-len(stash) :]:
            git.write("stash", "drop", "-q")
            del stash[0]
        if wanted and not stash:
            # An expired reflog leaves the ref behind, and git logs no update to the same commit.
            git.write("update-ref", "-d", STASH, wanted[-1][0], absent=1)
        for id, message in reversed(wanted[: len(wanted) - len(stash)]):
            git.write("update-ref", "--create-reflog", "-m", message or b"stash", STASH, id)

    def _write_settings(self) -> None:
        old, new, present = self._old, self._new, self._present
        for key in changed_keys(old.config, new.config):
            values, wanted = present.config.get(key, ()), new.config.get(key, ())
            is_half_written = values == wanted[: len(values)] != wanted
            if is_half_written or self._due("config", values, old.config.get(key, ()), wanted):
                self._git.write("config", "--local", "--unset-all", "--", key, absent=5)
                for value in wanted:
                    self._git.write("config", "--local", "--add", "--", key, value)
        common = self._repository.common
        for name in changed_keys(old.scripts, new.scripts):
            if not self._due(
                os.fsdecode(name), *(s.scripts.get(name) for s in (present, old, new))
            ):
                continue
            if script := new.scripts.get(name):
                write_below(common, name, Kind.FILE, script[0], [script[1]])
            else:
                with suppress(FileNotFoundError):
                    Path(os.fsdecode(os_path.join(common, name))).unlink()


def _top_folders(operation: Mapping[bytes, bytes]) -> set[bytes]:
    return {name.partition(b"/")[0] for name in operation if b"/" in name}


def _as_listed(entries: Stages) -> Stages:
    """`ls-files` shows an intended entry as an ordinary one."""
    return tuple((mode, id, stage.replace(INTENDED, b"0")) for mode, id, stage in entries)


def _index_lines(due: Mapping[bytes, Stages], planned: Staged) -> Iterator[bytes]:
    """All removals come first, as a file may take the place of a folder."""
    for path in due:
        old, new = planned[path]
        yield b"0 %s\t%s\0" % (b"0" * len((old or new)[0][1]), path)
    for path, entries in due.items():
        for mode, id, stage in entries:
            if stage != INTENDED:
                yield b"%s %s %s\t%s\0" % (mode, id, stage, path)
