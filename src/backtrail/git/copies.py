"""Copies the files of `.git` folders into the store, and writes them out again."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

from backtrail import paths
from backtrail.platform import failures
from backtrail.platform.folders import FileHandle, FolderCursor, split_keeping_root
from backtrail.platform.holding import Holder
from backtrail.platform.stamps import FileType, read_stamp
from backtrail.store import contents
from backtrail.store.git_files import GitFile, GitFiles
from backtrail.store.nodes import Kind, Node
from backtrail.store.objects import Objects
from backtrail.store.writer import Writer

_OBJECT = re.compile(rb"/objects/([0-9a-f]{2}/[0-9a-f]{38,}|pack/[a-z]+-[0-9a-f]{40,}\.[a-z]+)$")
_PASSING = re.compile(rb".*\.lock|tmp_.*|\.tmp-.*|\.backtrail-tmp-.*|gc\.pid", re.DOTALL)
UNPUSHED = b"unpushed:"
"""Starts the stamp of a file that is in the copy only."""
_BYTES_PER_FILE = 8192
"""What opening a file costs, in bytes that could be read meanwhile."""
_BATCH_BYTES = 32 << 20


def is_object(path: bytes) -> bool:
    """Such a file is named after its content, so it never changes."""
    return _OBJECT.search(path) is not None


def key_of(file: GitFile) -> bytes:
    return file.path + b"\0" + file.stamp


class GitCopies:
    def __init__(self, root: bytes, workspace: int, objects: Objects) -> None:
        self.files = GitFiles(objects.database, workspace)
        self._root = root
        self._objects = objects

    def note(self, folder: bytes, moment: int) -> None:
        """Bring the list of a folder's files up to date. It reads none of them."""
        known = self.files.stamps(folder)
        with FolderCursor(self._root) as cursor:
            found = dict(_walk(cursor, folder, known))
        if found:
            found = {path: old for path, old in known.items() if old.startswith(UNPUSHED)} | found
        self.files.end((path for path, _ in known.items() - found.items()), moment)
        self.files.add((_as_file(*item) for item in sorted(found.items() - known.items())), moment)

    def catch_up(self, budget: int, effort: float = float("inf")) -> bool:
        """Copy what fits into `budget` bytes in all, and into about `effort` bytes now.

        Loose objects and small packs come first: that is where work is that no remote has.
        Returns whether there was any.
        """
        waiting = self.files.uncopied()
        room = budget - self.files.copied_bytes() if waiting else 0
        chosen = []
        for file in sorted(waiting, key=_urgency):
            if file.size <= room and file.size + _BYTES_PER_FILE <= effort:
                chosen.append(file)
                room -= file.size
                effort -= file.size + _BYTES_PER_FILE
        self.copy(chosen)
        return bool(chosen)

    def copy(self, files: Iterable[GitFile], holder: Holder | None = None) -> None:
        """From the disk, or else from `holder`. One that has changed since is left uncopied."""
        nodes, size = [], 0
        with closing(Writer(self._objects)) as writer, FolderCursor(self._root) as cursor:
            for file in files:
                if node := _read(file, cursor, holder, writer.put):
                    nodes.append((file.id, node))
                    size += file.size
                if size > _BATCH_BYTES:
                    writer.flush()
                    self.files.set_copies(nodes)
                    nodes, size = [], 0
            if nodes:
                writer.flush()
                self.files.set_copies(nodes)

    def write_out(self, files: Iterable[tuple[bytes, Node]], root: bytes) -> None:
        """Each appears whole or not at all, over whatever file has its path."""
        for path, node in ((path, node) for path, node in files if node.captured):
            pieces = contents.pieces(self._objects, node) if node.has_content else ()
            write_below(root, path, node.kind, node.mode, pieces)


def write_below(root: bytes, path: bytes, kind: Kind, mode: int, pieces: Iterable[bytes]) -> None:
    parent, name = split_keeping_root(path)
    with FolderCursor(root) as cursor:
        for folder in [*reversed(list(paths.ancestors(path))), path]:
            if folder and (folder != path or kind is Kind.FOLDER) and not cursor.stamp(folder):
                above, inner = split_keeping_root(folder)
                cursor.at(above).create_folder(inner)
                cursor.at(folder).set_mode(mode if folder == path else 0o755)
        if kind is Kind.FOLDER:
            return
        handle, temporary = cursor.at(parent), b".backtrail-tmp-git"
        with suppress(FileNotFoundError):
            handle.remove(temporary)
        if kind is Kind.LINK:
            handle.create_link(temporary, b"".join(pieces))
        else:
            handle.create_file(temporary, pieces, mode).close()
        handle.replace(temporary, handle, name)


def _urgency(file: GitFile) -> tuple[bool, bool, int]:
    """Holding a file open does not save it from being written in place, as logs are."""
    return file.size > contents.WHOLE_BYTES, is_object(file.path), file.size


def _walk(
    cursor: FolderCursor, top: bytes, known: dict[bytes, bytes]
) -> Iterator[tuple[bytes, bytes]]:
    pending = [(top, cursor.stamp(top))]
    while pending:
        path, stamp = pending.pop()
        kind = read_stamp(stamp).type
        if kind is not FileType.SPECIAL:
            yield path, stamp
        if kind is not FileType.FOLDER:
            continue
        try:
            folder = cursor.at(path)
            for name in folder.names():
                inner = path + b"/" + name
                if inner in known and is_object(inner):
                    yield inner, known[inner]
                elif not _PASSING.fullmatch(name):
                    pending.append((inner, folder.stamp(name)))
        except OSError as error:
            if not failures.is_out_of_reach(error):
                raise


def _as_file(path: bytes, stamp: bytes) -> GitFile:
    status = read_stamp(stamp)
    node = Node(Kind.FOLDER, status.mode) if status.is_folder else None
    return GitFile(0, path, stamp, status.size, node)


def _read(
    file: GitFile, cursor: FolderCursor, holder: Holder | None, put: contents.Put
) -> Node | None:
    status = read_stamp(file.stamp)
    parent, name = split_keeping_root(file.path)
    try:
        if holder:
            handle, is_clone = holder.open(key_of(file)) or (None, False)
        elif status.type is FileType.LINK:
            target = cursor.at(parent).read_link(name)
            return Node(Kind.LINK, 0, len(target), put(target))
        else:
            handle, is_clone = cursor.at(parent).open_file(name), False
    except OSError as error:
        if failures.is_out_of_reach(error) or failures.is_other_type(error):
            return None
        raise
    if handle is None:
        return None
    with handle:
        is_fixed = is_clone or is_object(file.path)
        if not (is_fixed or _is_unchanged(handle, file)):
            return None
        if file.size > contents.WHOLE_BYTES:
            digest, size = contents.put_chunks(handle.stream(), put)
        else:
            data = handle.read(file.size + 1)
            digest, size = put(data), len(data)
        if size == file.size and (is_fixed or _is_unchanged(handle, file)):
            return Node(Kind.FILE, status.mode, size, digest)
    return None


def _is_unchanged(handle: FileHandle, file: GitFile) -> bool:
    """Deleting a file changes its change time, so that is left aside."""
    then, now = read_stamp(file.stamp), read_stamp(handle.own_stamp())
    return (then.inode, then.size, then.modified) == (now.inode, now.size, now.modified)
