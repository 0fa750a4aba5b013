"""Lets an edit of `.gitignore` hide a file at once, and not only from the next snapshot on."""

from backtrail import os_path
from backtrail.capture.reader import read_path
from backtrail.capture.workspace import OpenWorkspace
from backtrail.git.patches import TEXT_LIMIT
from backtrail.platform.folders import FolderCursor
from backtrail.record.observer import Observer
from backtrail.store import workspaces
from backtrail.store.nodes import is_uncovered, same
from backtrail.store.objects import digest_of


def notice_new_rules(observer: Observer) -> None:
    """A snapshot may mean a whole scan, so one is taken only if the top file has changed."""
    workspace = observer.workspace
    if observer.head is None or observer.first.running or not workspace.is_recording():
        return
    if _differ(workspace, observer.head.root):
        observer.observe()


def has_unseen_rules(other: OpenWorkspace) -> bool:
    """Of another workspace, which only its own engine can bring up to date."""
    head = workspaces.head_of(other.database, other.id)
    if not (head and os_path.isdir(other.root)):
        return False
    return _differ(other, other.snapshots.root_of(head))


def _differ(workspace: OpenWorkspace, root: bytes) -> bool:
    known = workspace.trees.find(root, b".gitignore")
    if is_uncovered(known):
        return False
    with FolderCursor(workspace.root) as cursor:
        return not same(known, read_path(cursor, b".gitignore", digest_of, TEXT_LIMIT))
