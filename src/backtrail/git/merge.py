"""Three-way merges of text, by libgit2. They conflict where git's do, and where git would guess."""

import tempfile
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from backtrail.git.sliding import without_ambiguous_edits

if TYPE_CHECKING:
    import pygit2


class Merger:
    """libgit2 merges only what is in a repository, so this keeps a scratch one until `close`."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    @cached_property
    def _repository(self) -> "pygit2.Repository":
        import pygit2

        self._folder = tempfile.TemporaryDirectory(dir=self._scratch)
        repository = pygit2.init_repository(self._folder.name, bare=True)
        # This outranks a merge driver that the user's global attributes may set.
        Path(self._folder.name, "info", "attributes").write_bytes(b"* merge\n")
        return repository

    def merge(self, base: bytes, current: bytes, wanted: bytes, force: bool) -> bytes | None:
        """`current` with the change from `base` to `wanted`. Forced, `wanted` wins overlaps."""
        from pygit2.enums import FileMode, MergeFavor, MergeFlag

        certain = without_ambiguous_edits(base, current, wanted)
        if certain != current and not force:
            return None
        repository, trees = self._repository, []
        for content in (base, certain, wanted):
            builder = repository.TreeBuilder()
            builder.insert("file", repository.create_blob(content), FileMode.BLOB)
            trees.append(builder.write())
        favor = MergeFavor.THEIRS if force else MergeFavor.NORMAL
        index = repository.merge_trees(trees[0], trees[1], trees[2], favor, MergeFlag(0))
        return None if index.conflicts else repository[index["file"].id].read_raw()

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()
