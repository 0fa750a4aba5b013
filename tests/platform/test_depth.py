"""Folders nested past PATH_MAX and past Python's recursion limit."""

from backtrail.platform.files import remove_tree
from backtrail.platform.folders import FolderCursor, stamp_below

DEEP = b"/".join([b"level"] * 1100)


def test_a_deep_folder_is_watched_and_comes_back(project):
    root = bytes(project.root)
    with FolderCursor(root) as cursor:
        for depth in range(1100):
            cursor.at(DEEP[: max(depth * 6 - 1, 0)]).create_folder(b"level")
        cursor.at(DEEP).create_file(b"a", [b"old"], 0o644).close()
    try:
        with project.ws.turn("work"):
            remove_tree(project / "level")
        assert not stamp_below(root, b"level")
        assert project.ws.rollback().exit_code == 0
        with FolderCursor(root) as cursor, cursor.at(DEEP).open_file(b"a") as file:
            assert file.read(9) == b"old"
    finally:
        remove_tree(project / "level")
