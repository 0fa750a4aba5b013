"""Lends a scratch copy what snapshots lack: dependencies, build output and git's own folder."""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from backtrail import paths

COPIED_BYTES = 2 << 30
_SMALL_BYTES = 1 << 20
_CACHES = frozenset(
    {b".mypy_cache", b".pytest_cache", b".ruff_cache", b".cache", b".turbo", b".parcel-cache"}
)
# Files that say where the project is: editable installs, scripts' first lines, build set-ups.
_POINTERS = re.compile(
    rb"""(.*/)?( [^/]*\.(pth|egg-link) | __editable__[^/]*\.py | \.?bin/[^/]* | \.git/config
    | CMakeCache\.txt | [^/]*\.(cmake|make|ninja) | CMakeFiles/.* | Makefile )""",
    re.VERBOSE | re.DOTALL,
)


class Relocation:
    """Turns references to the workspace into references to its scratch copy."""

    def __init__(self, workspace: bytes, scratch: bytes, mounted: bool) -> None:
        """`mounted` says that commands will also find the copy at the workspace's path."""
        self.mounted = mounted
        self.workspace = workspace
        self.scratch = scratch
        self._mention = re.compile(rb"(?<![\w.-])%s(?![\w.-])" % re.escape(workspace))

    def text(self, text: bytes) -> bytes:
        return self._mention.sub(lambda _: self.scratch, text)

    def file(self, path: bytes) -> None:
        """Rewrite a small text file in the scratch copy."""
        file = Path(os.fsdecode(os.path.join(self.scratch, path)))
        info = file.stat()
        text = file.read_bytes() if info.st_size <= _SMALL_BYTES else b""
        if b"\0" not in text and (moved := self.text(text)) != text:
            file.chmod(0o600)
            file.write_bytes(moved)
            file.chmod(info.st_mode)

    def link(self, path: bytes, target: bytes) -> bytes:
        """A link must lead neither back into the workspace, nor away from what it meant."""
        reached = os.path.normpath(os.path.join(paths.split(path)[0], target))
        if not reached.startswith((b"/", b"../")) and reached != b"..":
            return target
        full = os.path.normpath(os.path.join(self.workspace, reached))
        inside = paths.relative(self.workspace, full)
        if inside is None:
            inside = paths.relative(self.workspace, os.path.realpath(full))
        return full if inside is None else os.path.join(self.scratch, inside)


class Loan:
    def __init__(self, relocation: Relocation, tops: Iterable[bytes], home: bytes) -> None:
        """`tops` are the uncovered paths. Backtrail's `home` is never lent."""
        self._relocation = relocation
        self._root = relocation.workspace
        self._home = home
        self.items = {path: info for top in tops for path, info in self._walk(top, is_top=True)}
        """Parents first."""
        self.shared: set[bytes] = set()
        """Large files that are hard links, because copying has to stop somewhere."""
        self.missing: set[bytes] = set()
        total = 0
        for path, info in sorted(self.items.items(), key=lambda item: item[1].st_size):
            total += info.st_size
            if total > COPIED_BYTES and info.st_size > _SMALL_BYTES and stat.S_ISREG(info.st_mode):
                self.shared.add(path)

    def _walk(self, path: bytes, is_top: bool = False) -> Iterator[tuple[bytes, os.stat_result]]:
        full = os.path.join(self._root, path)
        try:
            info = os.lstat(full)
            names = os.listdir(full) if stat.S_ISDIR(info.st_mode) else []
        except OSError:
            return
        if is_top and _is_tagged_cache(os.path.dirname(full)):
            return
        if full == self._home or _is_unfit(path, info) or (names and _is_tagged_cache(full)):
            return
        yield path, info
        for name in names:
            yield from self._walk(paths.join(path, name))

    def lend(self, path: bytes) -> bool:
        """Put a file or link in the scratch copy. False if it cannot be had."""
        source = os.path.join(self._root, path)
        target, info = os.path.join(self._relocation.scratch, path), self.items[path]
        try:
            if stat.S_ISLNK(info.st_mode):
                os.symlink(self._relocation.link(path, os.readlink(source)), target)
            elif path in self.shared:
                os.link(source, target)
            else:
                shutil.copy2(source, target)
                if _POINTERS.fullmatch(path):
                    self._relocation.file(path)
        except OSError:
            if os.path.lexists(target):
                raise
            self.missing.add(path)
            return False
        return True


def _is_tagged_cache(folder: bytes) -> bool:
    tagged = os.path.exists(folder + b"/CACHEDIR.TAG")
    return tagged and not os.path.exists(folder + b"/pyvenv.cfg")


def _is_unfit(path: bytes, info: os.stat_result) -> bool:
    """Caches could answer for the present code, and a worktree's `.git` leads to the real one."""
    name = paths.split(path)[1]
    if name == b"__pycache__":
        return b"/site-packages/" not in path
    if name == b".git":
        return not stat.S_ISDIR(info.st_mode)
    is_copyable = stat.S_IFMT(info.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
    return not is_copyable or name in _CACHES or (b"/" + path).endswith(b"/.git/worktrees")
