"""Gives a scratch copy what snapshots lack: dependencies, build output and git's own folder."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from backtrail import os_path, paths
from backtrail.platform.files import read_file, rewrite
from backtrail.platform.folders import FolderCursor, open_folder
from backtrail.platform.isolation import Isolation
from backtrail.platform.stamps import FileStatus, FileType, read_stamp, stamp_at
from backtrail.store.nodes import Node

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

    def __init__(self, isolation: Isolation, scratch: bytes) -> None:
        self.mounted = isolation.shows_copy
        self.originals = isolation.read_only_view
        self.workspace = workspace = isolation.folder
        self.scratch = scratch
        spelling = re.escape(workspace)
        if sys.platform == "win32":
            # In any case, and with backslashes, which source code doubles.
            spelling = rb"(?i:%s)" % spelling.replace(b"/", rb"(/|\\\\?)")
        self._mention = re.compile(rb"(?<![\w.-])%s(?![\w.-])" % spelling)

    def text(self, text: bytes) -> bytes:
        if sys.platform == "win32":
            return self._mention.sub(lambda found: self.scratch.replace(b"/", found[1]), text)
        if self.workspace not in text:
            return text
        return self._mention.sub(lambda _: self.scratch, text)

    def content(self, node: Node, pieces: Iterable[bytes]) -> Iterable[bytes]:
        """A recorded file. With the copy mounted, the workspace's path already leads to it."""
        if self.mounted or node.size > _SMALL_BYTES:
            return pieces
        whole = b"".join(pieces)
        return [whole if b"\0" in whole else self.text(whole)]

    def file(self, path: bytes) -> None:
        """Rewrite a small text file in the scratch copy."""
        file = Path(os.fsdecode(os_path.join(self.scratch, path)))
        status = read_stamp(stamp_at(os_path.to_bytes(file)))
        text = file.read_bytes() if status.size <= _SMALL_BYTES else b""
        if b"\0" not in text and (moved := self.text(text)) != text:
            rewrite(file, moved)

    def link(self, path: bytes, content: bytes) -> bytes:
        if sys.platform == "win32":
            from backtrail.platform.windows.links import retargeted

            return retargeted(content, lambda target: self._target(path, target))
        return self._target(path, content)

    def _target(self, path: bytes, target: bytes) -> bytes:
        """A link must lead neither back into the workspace, nor away from what it meant."""
        reached = os_path.normpath(os_path.join(paths.split(path)[0], target))
        if not (os_path.anchor(reached) or (reached + b"/").startswith(b"../")):
            return target
        full = os_path.normpath(os_path.join(self.workspace, reached))
        inside = paths.relative(self.workspace, full)
        if inside is None:
            inside = paths.relative(self.workspace, os_path.realpath(full))
        return full if inside is None else os_path.join(self.scratch, inside)


class Dependencies:
    def __init__(self, relocation: Relocation, tops: Iterable[bytes], home: bytes) -> None:
        """`tops` are the uncovered paths. Backtrail's `home` is never among the items."""
        self._relocation = relocation
        self._root = relocation.workspace
        self._home = home
        with FolderCursor(self._root) as cursor:
            self.items = dict(self._walk(cursor, tops))
        """Parents first."""
        self.shared: set[bytes] = set()
        """Large files past the budget. They are links to a read-only view of the originals."""
        self.missing: set[bytes] = set()
        total, budget = 0, min(COPIED_BYTES, shutil.disk_usage(relocation.scratch).free // 2)
        for path, status in sorted(self.items.items(), key=lambda item: item[1].size):
            total += status.size
            if total > budget and status.size > _SMALL_BYTES and status.is_file:
                self.shared.add(path)

    def _walk(
        self, cursor: FolderCursor, tops: Iterable[bytes]
    ) -> Iterator[tuple[bytes, FileStatus]]:
        is_cache = cache(lambda path: _is_tagged_cache(os_path.join(self._root, path)))
        pending = [top for top in tops if not is_cache(paths.split(top)[0])]
        while pending:
            status = read_stamp(cursor.stamp(path := pending.pop()))
            if os_path.join(self._root, path) == self._home or _is_unfit(path, status):
                continue
            with suppress(OSError):
                names = cursor.at(path).names() if status.is_folder else []
                if not (names and is_cache(path)):
                    yield path, status
                    pending += [paths.join(path, name) for name in names]

    def place(self, path: bytes) -> bool:
        """Put a file or link in the scratch copy. False if it cannot be had."""
        source = os_path.join(self._root, path)
        target = Path(os.fsdecode(os_path.join(self._relocation.scratch, path)))
        try:
            if self.items[path].type is FileType.LINK:
                parent, name = paths.split(path)
                with open_folder(self._root, parent) as folder:
                    content = self._relocation.link(path, folder.read_link(name))
                with open_folder(self._relocation.scratch, parent) as folder:
                    folder.create_link(name, content)
            elif path in self.shared:
                if (originals := self._relocation.originals) is None:
                    self.missing.add(path)
                    return False
                target.symlink_to(os_path.join(originals, path))
            else:
                # This refuses a cloud placeholder, which copying would download.
                read_file(source, most=0)
                shutil.copy2(os.fsdecode(source), target)
                if _POINTERS.fullmatch(path):
                    self._relocation.file(path)
        except OSError:
            if os_path.lexists(target):
                raise
            self.missing.add(path)
            return False
        return True


def _is_tagged_cache(folder: bytes) -> bool:
    tagged = os_path.exists(folder + b"/CACHEDIR.TAG")
    return tagged and not os_path.exists(folder + b"/pyvenv.cfg")


def _is_unfit(path: bytes, status: FileStatus) -> bool:
    """Caches could answer for the present code, and a worktree's `.git` leads to the real one."""
    name = paths.split(path)[1]
    if name == b"__pycache__":
        return b"/site-packages/" not in path
    if name == b".git":
        return not status.is_folder
    is_special = status.type is FileType.SPECIAL
    return is_special or name in _CACHES or b"/.git/worktrees/" in b"/%s/" % path
