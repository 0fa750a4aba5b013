"""What a repository's own git says of it. Git is asked again only after a change in `.git`."""

import codecs
import os
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from backtrail import os_path
from backtrail.git import reflog
from backtrail.git.answers import CachedAnswer, Watch
from backtrail.git.config import Config, ask_config, user_files
from backtrail.git.program import WITHOUT_USER_CONFIG, Git, GitError
from backtrail.git.tracked import Tracked
from backtrail.platform.files import read_file
from backtrail.platform.stamps import stamp_at
from backtrail.settings import Places
from backtrail.store.steps import Head
from backtrail.text.causes.git import GitCause

T = TypeVar("T")

UNFINISHED = {
    b"MERGE_HEAD": "merge",
    b"rebase-merge": "rebase",
    b"rebase-apply": "rebase",
    b"CHERRY_PICK_HEAD": "cherry-pick",
    b"REVERT_HEAD": "revert",
}


class IgnoreConfig(NamedTuple):
    text: bytes
    """The global excludes, then the repository's own."""
    ignore_case: bool
    sources: dict[bytes, bytes]
    """The stamp of each file that this came from."""


def is_pointer(dot_git: bytes) -> bool:
    """Whether an absolute `.git` is a file or a link, which leads to a repository elsewhere."""
    return os_path.islink(dot_git) or os_path.isfile(dot_git)


def _read_pointer(path: bytes) -> bytes:
    """A file that names a folder. A crash can leave it full of null bytes."""
    return read_or_empty(path).partition(b"\0")[0].strip()


def read_or_empty(path: bytes) -> bytes:
    """Empty too for a pipe or a device, which could keep the reader waiting."""
    try:
        if os_path.isfile(path):
            return read_file(path)
    except OSError:
        pass
    return b""


class Repository:
    """The repository whose work tree starts at `top`. With none there, every answer is empty."""

    def __init__(self, top: bytes, places: Places, folder: bytes = b"") -> None:
        self.top = top = top.rstrip(b"/") or top
        self.folder = folder or os_path.join(top, b".git")
        """Where HEAD and the index are."""
        if os_path.isfile(self.folder):
            pointer = _read_pointer(self.folder).removeprefix(b"gitdir:").strip()
            self.folder = os_path.realpath(os_path.join(top, pointer or b".git"))
        elif os_path.islink(self.folder):
            self.folder = os_path.realpath(self.folder)
        common = _read_pointer(self.folder + b"/commondir")
        self.common = os_path.normpath(os_path.join(self.folder, common))
        """Where the refs and objects are, which worktrees share."""
        self.places = places
        self._git = Git(top, self.folder, places)
        self._plain_git = self._git.changed(**WITHOUT_USER_CONFIG)
        self._config = self.answer("config", Config, Config(), self._ask_config)
        self._index = self.answer("tracked", Tracked, Tracked(), self._ask_index)
        self._head = self.answer("head", list[Head], [], self._ask_head)
        self._tracked = (b"", Tracked())

    def answer(
        self, name: str, kind: type[T], default: T, ask: Callable[[Watch], T]
    ) -> CachedAnswer[T]:
        """An answer that is asked for again also when the configuration changes."""

        def ask_watching(watch: Watch) -> T:
            watch(*self._config_files())
            return ask(watch)

        key = (name, sorted(self._git.environment.items()))
        return CachedAnswer(self.places.scratch, key, kind, default, ask_watching)

    def exists(self) -> bool:
        return os_path.lexists(self.folder + b"/HEAD")

    @property
    def git(self) -> Git:
        """A broken global configuration stops every git command, so this then does without."""
        if not self._config.failure:
            self._config.get()
        return self._plain_git if self._config.failure else self._git

    @property
    def config(self) -> Config:
        return self._config.get()

    def trouble(self) -> str:
        """Why the last answers may be out of date or empty, or ""."""
        if self.exists() and (reason := self._head.failure or self._index.failure):
            return GitCause.NO_ANSWER(folder=os.fsdecode(self.top), reason=reason)
        reason = self._config.failure
        is_plain = reason == GitCause.MISSING() or not os_path.isdir(self.top)
        return GitCause.BROKEN_CONFIG(reason=reason) if reason and not is_plain else ""

    def _config_files(self) -> list[bytes]:
        return [self.common + b"/config", self.folder + b"/config.worktree", *user_files(self._git)]

    def head_files(self) -> list[bytes]:
        tables = {folder + b"/reftable/tables.list" for folder in (self.folder, self.common)}
        return [self.folder + b"/HEAD", *tables]

    def _ask_config(self, watch: Watch) -> Config:
        # On a Mac without developer tools, starting git opens a dialog.
        if not any(map(os_path.exists, self._config_files())):
            return Config()
        return ask_config(self._git, watch, self.head_files())

    def ignore_config(self) -> IgnoreConfig:
        config = self.config
        excludes = config.excludes_file
        if excludes is None:
            excludes = os.fsencode(self._git.environment["XDG_CONFIG_HOME"]) + b"/git/ignore"
        lists = [os_path.join(self.top, excludes), self.common + b"/info/exclude"]
        sources = {file: stamp_at(file) for file in (*self._config.sources, *lists)}
        text = b"\n".join(read_or_empty(file).removeprefix(codecs.BOM_UTF8) for file in lists)
        return IgnoreConfig(text, config.ignore_case, sources)

    def index_stamp(self) -> bytes:
        return stamp_at(self.folder + b"/index")

    def tracks(self, path: bytes) -> bool:
        """Whether the index has `path`, or something below it."""
        return self._tracked_now().has(path)

    def tracking_changed_since(self, stamp: bytes) -> tuple[bytes, ...] | None:
        """The paths that have entered or left the index since it had `stamp`; None if unknown."""
        tracked = self._tracked_now()
        return tracked.changed if stamp and tracked.earlier == stamp else None

    def _tracked_now(self) -> Tracked:
        stamp = self.index_stamp()
        if stamp != self._tracked[0]:
            self._tracked = (stamp, self._index.get() if stamp else Tracked())
        return self._tracked[1]

    def _ask_index(self, watch: Watch) -> Tracked:
        watch(self.folder + b"/index")
        return self._index.last.followed_by(self.index_stamp(), self.git.run("ls-files", "-z"))

    def head(self) -> Head | None:
        found = self._head.get() if self.exists() else []
        return found[0] if found and not self._head.failure else None

    def _ask_head(self, watch: Watch) -> list[Head]:
        watch(*self.head_files(), self.folder + b"/logs/HEAD", self.common + b"/packed-refs")
        git = self.git
        reference = git.run("symbolic-ref", "-q", "HEAD", absent=1).rstrip(b"\n")
        if reference:
            watch(os_path.join(self.common, reference))
        commit = git.text("rev-parse", "-q", "--verify", "HEAD", absent=1)
        branch = reference.removeprefix(b"refs/heads/") or None
        return [Head(branch, commit, reflog.current_mark(git) if commit else 0)]

    def require_head(self) -> Head:
        """Raises GitError."""
        if head := self.head():
            return head
        raise GitError(self._head.failure or GitCause.FAILED(said="no HEAD"))

    def check_trusted(self) -> None:
        """Raises GitError where git would refuse the user, as `safe.directory` has it."""
        self.git.changed(GIT_DIR=None).run("rev-parse", "--git-dir")

    def unfinished(self) -> str | None:
        """The operation that git is in the middle of, if any."""
        present = (v for k, v in UNFINISHED.items() if os_path.exists(self.folder + b"/" + k))
        found = next(present, None)
        if found or not os_path.isdir(self.folder + b"/reftable"):
            return found
        # A reftable holds these two, in place of files.
        with suppress(GitError):
            for name in (b"CHERRY_PICK_HEAD", b"REVERT_HEAD"):
                if self.git.run("rev-parse", "-q", "--verify", name, absent=1):
                    return UNFINISHED[name]
        return None

    def merging(self) -> list[str]:
        """The commits that an unfinished merge is bringing in."""
        return read_or_empty(self.folder + b"/MERGE_HEAD").decode(errors="replace").split()

    def moves_between(self, earlier: Head, later: Head) -> list[tuple[str, str]] | None:
        """The commits that checkouts, pulls, merges and rebases have moved HEAD between.

        None if the reflog does not tell: it is turned off, or has been pruned meanwhile.
        """
        if earlier == later:
            return []
        return reflog.moves_since(self.git, earlier.reflog_position, earlier.commit, later.commit)
