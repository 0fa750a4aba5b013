"""Lets an edit of `.gitignore` hide a file at once, and not only from the next snapshot on."""

from backtrail.capture.reader import read_path
from backtrail.git.patches import TEXT_LIMIT
from backtrail.platform.folders import FolderCursor
from backtrail.record.observer import Observer
from backtrail.store.nodes import is_uncovered, same
from backtrail.store.objects import digest_of


def notice_new_rules(observer: Observer) -> None:
    """A snapshot may mean a whole scan, so one is taken only if the top file has changed."""
    workspace = observer.workspace
    if observer.head is None or observer.first.running or not workspace.is_recording():
        return
    known = workspace.trees.find(observer.head.root, b".gitignore")
    if not is_uncovered(known):
        with FolderCursor(workspace.root) as cursor:
            present = read_path(cursor, b".gitignore", digest_of, TEXT_LIMIT)
        if not same(known, present):
            observer.observe()
