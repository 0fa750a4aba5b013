"""Captures paths because a tool call names them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from backtrail import paths
from backtrail.capture.coverage import Verdict, is_pinnable
from backtrail.capture.reader import read_path
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.folders import FolderCursor
from backtrail.platform.stamps import read_stamp
from backtrail.privacy.private_paths import CapturedFile
from backtrail.store.nodes import Kind, Node, is_folder
from backtrail.store.trees import EMPTY
from backtrail.store.writer import Writer

_MAX_NAMES = 10_000


class Budget:
    """What one tool call may have captured: as many bytes as the largest covered file."""

    def __init__(self, workspace: OpenWorkspace) -> None:
        self._root = workspace.root
        self._bytes = workspace.snapshotter.coverage.max_file_bytes
        self._names = _MAX_NAMES

    def spend(self, top: bytes) -> list[bytes] | None:
        """`top` and all that is below it, or None if that is too much."""
        found, size = [], 0
        for path, length in self._walk(top):
            found.append(path)
            size += length
            if size > self._bytes or len(found) > self._names:
                return None
        self._bytes -= size
        self._names -= len(found)
        return found

    def _walk(self, top: bytes) -> Iterator[tuple[bytes, int]]:
        pending = [top]
        with FolderCursor(self._root) as cursor:
            while pending:
                path = pending.pop()
                if stamp := cursor.stamp(path):
                    status = read_stamp(stamp)
                    yield path, status.size
                    if status.is_folder:
                        with suppress(OSError):
                            pending += [paths.join(path, name) for name in cursor.at(path).names()]


def affordable(workspace: OpenWorkspace, wanted: Iterable[bytes]) -> list[bytes]:
    budget = Budget(workspace)
    return [path for path in wanted if budget.spend(path) is not None]


def pins_holding(workspace: OpenWorkspace, top: bytes, node: Node) -> Iterator[bytes]:
    """The pins that capture what `node` has at `top`, and nothing that has joined it since."""
    inside = workspace.trees.walk(node.digest, top) if is_folder(node) else ()
    for path, held in ((top, node), *inside):
        if held.captured:
            yield path + b"/" if is_folder(held) else path


def capture_only(workspace: OpenWorkspace, named: Iterable[bytes]) -> bytes:
    """A tree of just the named paths, for a step that cannot wait for a first snapshot."""
    snapshotter, budget, writer = (
        workspace.snapshotter,
        Budget(workspace),
        Writer(workspace.objects),
    )
    edits: dict[bytes, dict[bytes, Node | None]] = defaultdict(dict)
    limit, captured = snapshotter.coverage.max_file_bytes, []
    with FolderCursor(workspace.root) as cursor:
        for name in filter(None, named):
            found = budget.spend(name)
            for path in (*paths.ancestors(name), *(found or [name])):
                if not cursor.stamp(path):
                    continue
                verdict = snapshotter.verdict_on(path)
                node: Node | None
                if verdict >= Verdict.REGENERATED or (found is None and path == name):
                    node = Node(Kind.IGNORED)
                else:
                    node = read_path(cursor, path, writer.put, limit, ignored=is_pinnable(verdict))
                folder, leaf = paths.split(path)
                edits[folder][leaf] = node
                if node and node.has_content:
                    ignored = verdict > Verdict.TRACKED
                    inherited = (
                        ignored and bool(folder) and is_pinnable(snapshotter.verdict_on(folder))
                    )
                    captured.append(CapturedFile(path, node, ignored, inherited))
    root = workspace.trees.edit(EMPTY, edits, writer.put)
    writer.flush()
    workspace.privacy.note_captured(captured, snapshotter.is_tracked)
    return root
