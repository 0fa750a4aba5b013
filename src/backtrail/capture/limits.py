"""Counts files by listing alone, which is many times quicker than the scan that it may spare."""

import os
from contextlib import suppress

from backtrail import paths
from backtrail.capture import rebuildable
from backtrail.capture.coverage import Coverage, Verdict
from backtrail.errors import RefusedError
from backtrail.platform.folders import FolderCursor
from backtrail.text.causes.capture import CaptureCause

MAX_FILES = 1_000_000
"""Of source in a workspace, and of names in one ignored folder."""


class TooManyFilesError(RefusedError):
    """The workspace is past the limit on files."""


def count_names(cursor: FolderCursor, top: bytes, most: int) -> int:
    """Stops just past `most`, however large a folder is."""
    count, pending = 0, [top]
    while pending and count <= most:
        with suppress(OSError):
            is_folder = cursor.at(path := pending.pop()).names_by_type(most + 1 - count)
            count += len(is_folder)
            pending += [
                paths.join(path, name)
                for name, folder in is_folder.items()
                if folder and not rebuildable.has_rebuildable_name(name)
            ]
    return count


def refuse_too_much_source(root: bytes, cursor: FolderCursor, coverage: Coverage) -> None:
    files = 0
    pending = [(b"", coverage.outermost, Verdict.COVERED)]
    while pending:
        path, outer, verdict = pending.pop()
        try:
            is_folder = cursor.at(path).names_by_type()
        except OSError:
            continue
        scope = coverage.enter(outer, path, verdict, is_folder)
        folders = [name for name, folder in is_folder.items() if folder]
        files += len(is_folder) - len(folders)
        if files > MAX_FILES:
            raise TooManyFilesError(
                CaptureCause.TOO_MANY_FILES(root=os.fsdecode(root), limit=MAX_FILES)
            )
        for name in folders:
            inner = paths.join(path, name)
            if (verdict := coverage.judge(scope, inner, name, True)) < Verdict.DATA:
                pending.append((inner, scope, verdict))
