"""A repository's state at one moment, and how it is read from git."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from backtrail import os_path, paths
from backtrail.git.answers import Watch
from backtrail.git.index import INTENDED, Staged, read_staged
from backtrail.git.program import GitError
from backtrail.git.repository import Repository, read_or_empty
from backtrail.platform.stamps import read_stamp, stamp_at
from backtrail.store.blobs import BlobFormat
from backtrail.text.causes.git import GitCause

BRANCHES, TAGS, REMOTES, STASH = b"refs/heads/", b"refs/tags/", b"refs/remotes/", b"refs/stash"
_OWN_REFS = (BRANCHES, TAGS, b"refs/notes/")
_OPERATION_FOLDERS = (b"refs/bisect/", b"refs/rewritten/")
_OPERATION_HEADS = (b"CHERRY_PICK_HEAD", b"REVERT_HEAD", b"REBASE_HEAD", b"MERGE_AUTOSTASH")
OPERATION_REFS = (*_OPERATION_FOLDERS, *_OPERATION_HEADS)
_OPERATION_FILES = (
    *(b"MERGE_HEAD", b"MERGE_MODE", b"MERGE_MSG", b"SQUASH_MSG"),
    *(b"BISECT_START", b"BISECT_LOG", b"BISECT_NAMES", b"BISECT_TERMS"),
    *(b"rebase-merge", b"rebase-apply", b"sequencer"),
)
_OPERATIONS = {
    b"rebase-": "rebase",
    b"MERGE_HEAD": "merge",
    b"SQUASH_MSG": "merge",
    b"REVERT_HEAD": "revert",
    b"CHERRY_PICK_HEAD": "cherry-pick",
    b"sequencer/": "cherry-pick",
    b"BISECT_START": "bisect",
}
# These describe how the files in `.git` are laid out, so they cannot go back by themselves.
_LAYOUT_KEY = re.compile(
    rb"core\.(repositoryformatversion|bare|worktree|sparse.*)|extensions\..*|index\.sparse"
)
_NAMING_COMMITS = (b"MERGE_HEAD", b"orig-head", b"onto", b"autostash")
_LARGEST_HOOK = 1 << 20

Stash = tuple[bytes, bytes]
"""Its commit and its message."""
Script = tuple[int, bytes]
"""A file's mode and content."""


class GitState(Struct, frozen=True, kw_only=True):
    """Ids are in hexadecimal. The default stands for no repository, or one that git cannot read."""

    folders: tuple[bytes, ...] = ()
    """Its `.git`, the folder with its index, and the one with its objects."""
    head: bytes = b""
    """A branch's full name, or a commit."""
    commit: bytes = b""
    refs: dict[bytes, bytes] = {}
    """Branches, tags, notes and remote-tracking branches."""
    stash: tuple[Stash, ...] = ()
    """The newest first."""
    staged: Staged = {}
    operation: dict[bytes, bytes] = {}
    """The files and refs of an unfinished merge, rebase, cherry-pick, revert or bisect."""
    config: dict[bytes, tuple[bytes, ...]] = {}
    scripts: dict[bytes, Script] = {}
    """Hooks, and the rules in `info/`."""
    worktrees: tuple[bytes, ...] = ()
    """Git's names for the linked ones."""

    @property
    def exists(self) -> bool:
        return bool(self.head)

    @property
    def operation_name(self) -> str:
        return _name_of(self.operation)

    def own_refs(self) -> dict[bytes, bytes]:
        return {name: id for name, id in self.refs.items() if not name.startswith(REMOTES)}

    def remote_refs(self) -> dict[bytes, bytes]:
        return {name: id for name, id in self.refs.items() if name.startswith(REMOTES)}

    def local(self) -> "GitState":
        """Without what a fetch or a push changes, and the worktrees, which git's plan leaves."""
        return msgspec.structs.replace(self, refs=self.own_refs(), folders=(), worktrees=())


def _name_of(operation: Mapping[bytes, bytes]) -> str:
    names = (v for start, v in _OPERATIONS.items() if any(n.startswith(start) for n in operation))
    return next(names, "")


def changed_keys(one: Mapping[bytes, Any], other: Mapping[bytes, Any]) -> list[bytes]:
    return sorted(key for key in one.keys() | other.keys() if one.get(key) != other.get(key))


_PART: BlobFormat[Any] = BlobFormat(Any, version=1)


def as_values(state: GitState) -> dict[bytes, bytes]:
    """In parts, so that the store keeps only those that changed."""
    parts = msgspec.structs.asdict(state)
    refs: dict[bytes, bytes] = parts.pop("refs")
    return refs | {name.encode(): _PART.pack(part) for name, part in parts.items() if part}


def from_values(values: Mapping[bytes, bytes]) -> GitState:
    refs = {name: id for name, id in values.items() if b"/" in name}
    parts = {name.decode(): _PART.unpack(part) for name, part in values.items() if name not in refs}
    return msgspec.convert(parts | {"refs": refs}, GitState)


def read_state(repository: Repository, root: bytes, watch: Watch) -> GitState:
    """Raises GitError. Folders inside `root` are named from there, so that it may move."""
    folder, common = repository.folder, repository.common
    pointer = os_path.join(repository.top, b".git")
    watch(pointer, folder, common, *repository.head_files(), folder + b"/index")
    if not repository.exists():
        return GitState()
    names = (b"packed-refs", b"config", b"logs/refs/stash", b"objects", b"objects/pack")
    linked = common + b"/worktrees"
    watch(linked, *(os_path.join(common, name) for name in names))
    for refs_folder in {folder + b"/refs", common + b"/refs"}:
        for _ in _files_below(refs_folder, watch):
            pass
    git = repository.git
    head = repository.require_head()
    branch, commit = head.branch or b"", head.commit.encode()
    lines = git.run("for-each-ref", "--format=%(objectname) %(refname) %(symref)").splitlines()
    refs = {fields[1]: fields[0] for line in lines if len(fields := line.split()) == 2}
    stash = git.run("log", "-g", "--format=%H %gs", STASH, "--") if STASH in refs else b""
    return GitState(
        folders=tuple(_from(root, path) for path in (pointer, folder, common)),
        head=branch if branch.startswith(b"refs/") else BRANCHES + branch if branch else commit,
        commit=commit,
        refs={name: id for name, id in refs.items() if name.startswith((*_OWN_REFS, REMOTES))},
        stash=tuple(line.partition(b" ")[::2] for line in stash.split(b"\n") if line),
        staged=read_staged(git, commit),
        operation=_read_operation(repository, refs, watch),
        config=_read_config(repository),
        scripts=_read_scripts(common, watch),
        worktrees=tuple(sorted(os.listdir(linked))) if os_path.isdir(linked) else (),
    )


def _from(root: bytes, path: bytes) -> bytes:
    return path[len(root) + 1 :] if path.startswith(root + b"/") else path


def _files_below(folder: bytes, watch: Watch) -> Iterator[bytes]:
    watch(folder)
    for inner, folders, files in os.walk(folder):
        watch(*(os_path.join(inner, name) for name in folders))
        yield from (os_path.join(inner, name) for name in files)


def _read_operation(
    repository: Repository, refs: Mapping[bytes, bytes], watch: Watch
) -> dict[bytes, bytes]:
    folder = repository.folder
    found = {name: id for name, id in refs.items() if name.startswith(_OPERATION_FOLDERS)}
    present = set(os.listdir(folder))
    for name in present.intersection(_OPERATION_FILES):
        top = os_path.join(folder, name)
        for path in _files_below(top, watch) if os_path.isdir(top) else [top]:
            watch(path)
            found[path[len(folder) + 1 :]] = read_or_empty(path)
    if not present.isdisjoint((b"reftable", *_OPERATION_HEADS)):
        names = b"\n".join(_OPERATION_HEADS) + b"\n"
        ids = repository.git.run("cat-file", "--batch-check=%(objectname)", input=names)
        pairs = zip(_OPERATION_HEADS, ids.splitlines(), strict=True)
        found |= {name: id for name, id in pairs if b" " not in id}
    # Git leaves some of these behind when it is done.
    return found if _name_of(found) else {}


def _read_config(repository: Repository) -> dict[bytes, tuple[bytes, ...]]:
    config: dict[bytes, tuple[bytes, ...]] = {}
    if os_path.exists(repository.common + b"/config"):
        for entry in repository.git.run("config", "--local", "--list", "-z").split(b"\0")[:-1]:
            key, has_value, value = entry.partition(b"\n")
            if b"." not in key:
                # Git lists such a line, but cannot remove it: the file has to go back whole.
                raise GitError(GitCause.FAILED(said="a setting has no section"))
            if not _LAYOUT_KEY.fullmatch(key):
                config[key] = (*config.get(key, ()), value if has_value else b"true")
    return config


def _read_scripts(common: bytes, watch: Watch) -> dict[bytes, Script]:
    hooks = [] if os_path.islink(common + b"/hooks") else _files_below(common + b"/hooks", watch)
    scripts = {}
    for path in sorted([*hooks, common + b"/info/exclude", common + b"/info/attributes"]):
        if not path.endswith(b".sample"):
            watch(path)
            status = read_stamp(stamp_at(path))
            if status.is_file and status.size <= _LARGEST_HOOK and not os_path.islink(path):
                scripts[path[len(common) + 1 :]] = (status.mode, read_or_empty(path))
    return scripts


def object_ids(state: GitState) -> set[bytes]:
    """The objects that a state leads to directly."""
    ids = {state.commit, *state.own_refs().values(), *(id for id, _ in state.stash)}
    for _, entries in state.staged.values():
        ids.update(id for mode, id, stage in entries if mode != b"160000" and stage != INTENDED)
    for name, content in state.operation.items():
        last = paths.split(name)[1]
        if name.startswith(OPERATION_REFS) or last in _NAMING_COMMITS:
            ids.update(content.split())
    return ids - {b""}
