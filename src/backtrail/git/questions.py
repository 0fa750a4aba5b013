"""Answers a planner's questions with git, which may borrow objects from the store's copies."""

import os
import tempfile
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property

from backtrail import os_path
from backtrail.errors import DamagedObjectError
from backtrail.git.commits import object_id
from backtrail.git.copies import GitCopies, is_object
from backtrail.git.index import Staged, Stages, tree_difference
from backtrail.git.merge import merge_texts
from backtrail.git.patches import TEXT_LIMIT
from backtrail.git.program import Git, GitError, as_input
from backtrail.git.repository import Repository, read_or_empty
from backtrail.git.state import GitState
from backtrail.store.contents import is_binary


def absent_among(git: Git, ids: Collection[bytes]) -> set[bytes]:
    listed = git.run("cat-file", "--batch-check=%(objectname)", input=as_input(ids)) if ids else b""
    return {line.split()[0] for line in listed.splitlines() if line.endswith(b" missing")}


class GitQuestions:
    def __init__(
        self,
        repository: Repository,
        present: GitState,
        copies: GitCopies,
        like: GitState,
        since: int,
    ) -> None:
        """Objects are borrowed from copies of the repository `like`, from the moment `since` on."""
        self.blobs: list[bytes] = []
        """The merged contents that planned entries refer to."""
        self._repository = repository
        self._present = present
        self._copies = copies
        self._like = like
        self._since = since
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._git: Git | None = repository.git if present.exists else None
        self._merged: dict[bytes, bytes] = {}
        self._differences: dict[tuple[bytes, bytes], Staged] = {}

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()

    @property
    def git(self) -> Git:
        return self._git or self._borrow()

    @property
    def has_borrowed(self) -> bool:
        return self._folder is not None

    def _borrow(self) -> Git:
        repository = self._repository
        self._folder = tempfile.TemporaryDirectory(dir=repository.places.scratch)
        spare, common = self._folder.name, self._like.folders[-1]
        git = repository.git
        if not self._present.exists:
            git = Git(os.fsencode(spare), os.fsencode(spare), repository.places).changed(
                GIT_WORK_TREE=None, GIT_CONFIG_GLOBAL=os.devnull
            )
            hash = "sha256" if any(len(id) > 40 for id in self._like.refs.values()) else "sha1"
            git.run("init", "-q", "--bare", "--template=", f"--object-format={hash}")
        for file in self._copies.files.copied_since(common, self._since):
            name = file.path[len(common) + 1 :]
            is_wanted = name == b"shallow" or (
                name.startswith(b"objects/") and is_object(file.path)
            )
            is_there = self._present.exists and os_path.exists(repository.common + b"/" + name)
            if file.node and is_wanted and not is_there:
                with suppress(DamagedObjectError):
                    self._copies.write_out([(name, file.node)], os.fsencode(spare))
        os.makedirs(f"{spare}/objects", exist_ok=True)
        quoted = f"{spare}/objects".replace("\\", "\\\\").replace('"', '\\"')
        self._git = git.changed(GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{quoted}"')
        return self._git

    def missing(self, ids: Collection[bytes]) -> set[bytes]:
        """Those that neither git nor a copy has whole."""
        ids = set(ids) - self._merged.keys()
        if self._are_whole(ids):
            return set()
        if not self.has_borrowed:
            self._borrow()
        absent = absent_among(self.git, ids)
        if self._are_whole(ids - absent):
            return absent
        return absent | {id for id in ids - absent if not self._are_whole([id])}

    def _are_whole(self, ids: Collection[bytes]) -> bool:
        if not ids:
            return True
        present = [*self._present.refs.values(), self._present.commit]
        options = ["--objects", "--quiet", "--stdin"]
        if any(key.endswith(b".promisor") for key in self._like.config):
            options.append("--missing=allow-promisor")
        try:
            self.git.run("rev-list", *options, input=as_input(ids) + as_input(present, b"^"))
        except GitError as error:
            if error.is_verdict:
                return False
            raise
        return True

    def commits_only_in(self, tip: bytes, others: Iterable[bytes]) -> int:
        names = as_input([tip]) + as_input(others, b"^")
        return int(self.git.run("rev-list", "--count", "--ignore-missing", "--stdin", input=names))

    @cached_property
    def checked_out_elsewhere(self) -> dict[bytes, bytes]:
        repository = self._repository
        linked = repository.common + b"/worktrees"
        if not (self._present.exists and os_path.isdir(linked)):
            return {}
        found, folder = {}, b""
        own = os_path.dirname(read_or_empty(repository.folder + b"/gitdir").strip())
        for line in repository.git.run("worktree", "list", "--porcelain").splitlines():
            key, _, value = line.partition(b" ")
            if key == b"worktree":
                folder = value
            elif key == b"branch" and folder not in (repository.top, repository.folder, own):
                found[value] = folder
        # Git lists no branch for a worktree that is rebasing or bisecting one.
        folders = {repository.common, *(linked + b"/" + name for name in os.listdir(linked))}
        for folder in folders - {repository.folder}:
            for name in (b"rebase-merge/head-name", b"rebase-apply/head-name", b"BISECT_START"):
                if branch := read_or_empty(folder + b"/" + name).strip():
                    found[b"refs/heads/" + branch.removeprefix(b"refs/heads/")] = folder
        return found

    def tree_difference(self, old: bytes, new: bytes) -> Staged:
        if old != new and (old, new) not in self._differences:
            self._differences[old, new] = tree_difference(self.git, old, new)
        return self._differences.get((old, new), {})

    def merge(self, base: Stages, current: Stages, wanted: Stages) -> Stages | None:
        """The entry of `current` with the change from `base` to `wanted`, if they are all text."""
        sides = (base, current, wanted)
        if not all(len(s) == 1 and s[0][0].startswith(b"100") and s[0][2] == b"0" for s in sides):
            return None
        try:
            texts = [self._read(side[0][1]) for side in sides]
        except GitError:
            return None
        if any(len(text) > TEXT_LIMIT or is_binary(text) for text in texts):
            return None
        merged = merge_texts(texts[0], texts[1], texts[2], force=False)
        if merged is None:
            return None
        id = object_id(b"blob", merged, base[0][1].decode()).encode()
        self._merged[id] = merged
        self.blobs.append(merged)
        return ((wanted[0][0] if current[0][0] == base[0][0] else current[0][0], id, b"0"),)

    def _read(self, id: bytes) -> bytes:
        return self._merged[id] if id in self._merged else self.git.run("cat-file", "blob", id)
