"""A scratch copy of the workspace, which can be set to any recorded state."""

import os
import stat
import time
from collections.abc import Iterator

from backtrail import paths
from backtrail.history.bisect.dependencies import Loan, Relocation
from backtrail.history.reader import Reader
from backtrail.store.nodes import Kind, Node, bare, is_folder

_FOLDER = Node(Kind.FOLDER, 0o700)
_SCRIPTS = (b".sh", b".bash", b".mk", b"Makefile", b"justfile", b"package.json")
_BORROWED = Node(Kind.IGNORED)


class Stage:
    def __init__(self, reader: Reader, relocation: Relocation, present: bytes, home: bytes) -> None:
        """What the snapshot `present` does not cover is borrowed from the workspace."""
        self._reader = reader
        self._relocation = relocation
        self._trees = reader.trees()
        uncovered = (path for path, node in self._trees.walk(present) if not node.captured)
        self.loan = Loan(relocation, uncovered, home)
        self._placed: dict[bytes, tuple[Node, tuple[int, ...]]] = {}

    def set(self, root: bytes) -> None:
        """Nothing that the last command wrote is left, so that one run cannot sway the next."""
        wanted = self._wanted(root)
        os.makedirs(self._relocation.scratch, exist_ok=True)
        kept = set(self._sweep(b"", wanted))
        absent = [(path, node) for path, node in wanted.items() if path not in kept]
        streams = self._reader.streams(node for _, node in absent if node.has_content)
        for path, node in absent:
            full = os.path.join(self._relocation.scratch, path)
            if node.kind is Kind.FOLDER:
                os.mkdir(full)
                os.chmod(full, node.mode | 0o700)
            elif node.kind is Kind.LINK:
                os.symlink(self._relocation.link(path, b"".join(next(streams))), full)
            elif node.kind is Kind.FILE:
                with open(full, "xb") as file:
                    file.writelines(next(streams))
                os.chmod(full, node.mode)
                is_script = node.mode & 0o100 or path.endswith(_SCRIPTS)
                if is_script and not self._relocation.mounted:
                    self._relocation.file(path)
                # Finer than the kernel's clock, so that even an instant rewrite shows.
                os.utime(full, ns=(now := time.time_ns(), now))
            elif not self.loan.lend(path):
                continue
            self._placed[path] = node, _signature(os.lstat(full))

    def _wanted(self, root: bytes) -> dict[bytes, Node]:
        """Parents first."""
        wanted = {p: bare(node) or node for p, node in self._trees.walk(root) if node.captured}
        for path, info in self.loan.items.items():
            folder = paths.split(path)[0]
            if not folder or is_folder(wanted.get(folder)):
                wanted.setdefault(path, _FOLDER if stat.S_ISDIR(info.st_mode) else _BORROWED)
        return wanted

    def _sweep(self, folder: bytes, wanted: dict[bytes, Node]) -> Iterator[bytes]:
        """Yields what is already right, and removes the rest."""
        for entry in list(os.scandir(os.path.join(self._relocation.scratch, folder))):
            path, info = paths.join(folder, entry.name), entry.stat(follow_symlinks=False)
            if self._placed.get(path) != (wanted.get(path), _signature(info)):
                remove(entry.path)
                continue
            yield path
            if stat.S_ISDIR(info.st_mode):
                yield from self._sweep(path, wanted)


def _signature(info: os.stat_result) -> tuple[int, ...]:
    if stat.S_ISDIR(info.st_mode):
        return (info.st_mode,)
    return info.st_mode, info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


def remove(path: bytes) -> None:
    """Also folders that a command has made read-only. Links are never followed."""
    if not stat.S_ISDIR(os.lstat(path).st_mode):
        os.unlink(path)
        return
    os.chmod(path, 0o700)
    for name in os.listdir(path):
        remove(os.path.join(path, name))
    os.rmdir(path)
