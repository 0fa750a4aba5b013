"""Makes a deleted or wrecked `.git` again from the store's copies, and removes one."""

import os
from collections.abc import Iterable
from pathlib import Path

from backtrail import os_path, paths
from backtrail.git.copies import GitCopies, is_object
from backtrail.git.state import GitState, from_values
from backtrail.platform.files import remove_tree
from backtrail.platform.folders import FolderCursor, open_folder
from backtrail.store.database import Database
from backtrail.store.git import NOW, GitHistory
from backtrail.store.git_files import GitFile, GitFiles
from backtrail.text.causes.git import GitCause

_ASIDE = b".backtrail-tmp-git"
_MADE_AGAIN = (b"index", b"FETCH_HEAD", b"ORIG_HEAD", b"COMMIT_EDITMSG")
"""Names that are no loss: the index is made from the state, and git needs none of the others."""


def files_to_rebuild(files: GitFiles, root: bytes, state: GitState, moment: int) -> list[GitFile]:
    """A folder that `.git` only points to is left alone if it is still there."""
    pointer, *others = state.folders
    gone = [name for name in others if not os_path.exists(os_path.join(root, name, b"HEAD"))]
    return list({f.path: f for top in (pointer, *gone) for f in files.at(top, moment)}.values())


def losses_among(files: Iterable[GitFile], root: bytes) -> list[str]:
    absent = [
        file
        for file in files
        if not file.node and paths.split(file.path)[1] not in _MADE_AGAIN
        if not os_path.lexists(os_path.join(root, file.path))
    ]
    if not absent:
        return []
    largest = max(absent, key=lambda file: file.size)
    return [GitCause.NOT_COPIED(count=len(absent), name=os.fsdecode(largest.path))]


def rebuild(copies: GitCopies, root: bytes, state: GitState, moment: int) -> None:
    """HEAD comes last, so that git sees no repository until it is whole."""
    files = files_to_rebuild(copies.files, root, state, moment)
    heads = {folder + b"/HEAD": rank for rank, folder in enumerate(state.folders, 1)}
    files.sort(key=lambda file: (heads.get(file.path, 0), not is_object(file.path), file.path))
    with FolderCursor(root) as cursor:
        due = [(f.path, f.node) for f in files if f.node and cursor.stamp(f.path) != f.stamp]
    copies.write_out(due, root)


def drop_copies(database: Database, workspace: int) -> None:
    """For a purge, as any object may hold the content. A deleted repository keeps its only copy."""
    history = GitHistory(database, workspace)
    for top in history.tops():
        state = from_values(history.values(top, NOW - 1))
        if state.exists:
            GitFiles(database, workspace).drop_copies(state.folders[-1] + b"/objects")


def remove_repository(top: bytes) -> None:
    """It is moved aside first, so that it is either whole or gone."""
    finish_removal(top)
    move_below(top, b".git", _ASIDE)
    finish_removal(top)


def move_below(root: bytes, source: bytes, destination: bytes) -> None:
    (here, name), (there, new_name) = paths.split(source), paths.split(destination)
    with open_folder(root, here) as old, open_folder(root, there) as new:
        old.replace(name, new, new_name)


def finish_removal(top: bytes) -> None:
    if os_path.isdir(top):
        remove_tree(Path(os.fsdecode(os_path.join(top, _ASIDE))))
