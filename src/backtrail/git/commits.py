"""Looks into a git repository's commits."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pygit2

UNREADABLE = (pygit2.GitError, KeyError, ValueError, OSError)
"""What is raised for a missing object, or a format that libgit2 does not know."""


class Blobs(NamedTuple):
    """A path's content in two commits. None is "absent"."""

    old: bytes | None
    new: bytes | None


class Commits:
    """Opens the objects alone, as libgit2 refuses a repository with extensions that it lacks."""

    def __init__(self, objects: bytes) -> None:
        self._repository = pygit2.Repository()
        self._repository.set_odb(pygit2.Odb(os.fsdecode(objects)))

    def differing(
        self, old: str, new: str, paths: Iterable[bytes]
    ) -> Iterator[tuple[bytes, Blobs]]:
        """Those of `paths` that differ between two commits. A folder's content counts as empty."""
        trees = [self._repository[id].peel(pygit2.Tree) if id else None for id in (old, new)]
        for path in paths:
            was, now = (_lookup(tree, path) for tree in trees)
            if _identify(was) != _identify(now):
                yield path, Blobs(_content(was), _content(now))

    def were_made_since(self, old: str, new: str, moment: float) -> bool:
        """Whether only plain commits, made since `moment`, lead from `old` to `new`."""
        while new and new != old:
            commit = self._repository[new].peel(pygit2.Commit)
            if commit.commit_time < int(moment) or len(commit.parent_ids) > 1:
                return False
            new = str(commit.parent_ids[0]) if commit.parent_ids else ""
        return new == old


def _lookup(tree: pygit2.Tree | None, path: bytes) -> pygit2.Object | None:
    name = os.fsdecode(path)
    return tree[name] if tree is not None and name in tree else None


def _identify(entry: pygit2.Object | None) -> object:
    return None if entry is None else (entry.id, entry.filemode)


def _content(entry: pygit2.Object | None) -> bytes | None:
    if entry is None:
        return None
    return entry.read_raw() if entry.type_str == "blob" else b""
