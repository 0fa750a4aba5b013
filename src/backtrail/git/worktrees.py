"""Recognises a linked worktree by its `.git` file, without starting git."""

from backtrail import os_path
from backtrail.git.repository import read_or_empty


def worktree_named(common: bytes, name: bytes) -> bytes | None:
    """Its folder, if that is still there."""
    admin = b"%s/worktrees/%s" % (common, name)
    pointer = os_path.join(admin, read_or_empty(admin + b"/gitdir").strip())
    top = os_path.dirname(os_path.normpath(pointer))
    return top if admin_folder(top) else None


def admin_folder(top: bytes) -> bytes | None:
    """Where the repository keeps the worktree at `top`. None if `top` is no linked worktree."""
    pointer = read_or_empty(top + b"/.git").partition(b"\0")[0]
    if not pointer.startswith(b"gitdir:"):
        return None
    folder = os_path.realpath(os_path.join(top, pointer.removeprefix(b"gitdir:").strip()))
    # A submodule whose path starts with "worktrees" has a repository of its own there.
    is_listed = os_path.basename(os_path.dirname(folder)) == b"worktrees"
    return folder if is_listed and not os_path.exists(folder + b"/config") else None
