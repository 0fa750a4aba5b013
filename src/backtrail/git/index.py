"""The index, as its difference from HEAD's commit: small, and the same in every format."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from backtrail.git.commits import object_id
from backtrail.git.program import Git

Stages = tuple[tuple[bytes, bytes, bytes], ...]
"""A path's mode, id and stage: none if it is absent, several if it is unmerged."""
Staged = dict[bytes, tuple[Stages, Stages]]
"""For each path that differs, its entries on one side and on the other."""

INTENDED = b"N"
"""In place of a stage, for what `git add -N` makes."""
_RAW = ("-z", "--raw", "--no-renames", "--no-abbrev", "--ignore-submodules=none")
_MOST_PATHSPECS = 100


def read_staged(git: Git, commit: bytes) -> Staged:
    base = commit or git.run("hash-object", "-t", "tree", "--stdin").strip()
    arguments = ("diff-index", "--cached", *_RAW, base)
    lines = list(_raw_lines(git.run(*arguments, "--")))
    staged = {path: (old, new) for path, _, old, new in lines}
    empty = object_id(b"blob", b"", base.decode()).encode()
    if blank := [path for path, (_, new) in staged.items() if new and new[0][1] == empty]:
        visible = git.run(*arguments, "--ita-invisible-in-index", "--")
        real = {path for path, _, _, new in _raw_lines(visible) if new}
        for path in set(blank) - real:
            old, new = staged[path]
            staged[path] = (old, ((new[0][0], empty, INTENDED),))
    if unmerged := [path for path, status, _, _ in lines if status == b"U"]:
        found, _ = read_entries(git, unmerged)
        staged |= {path: (staged[path][0], found.get(path, ())) for path in unmerged}
    return staged


def tree_difference(git: Git, old: bytes, new: bytes) -> Staged:
    """Between two commits, of which either may be b"", for none."""
    if old == new:
        return {}
    empty = object_id(b"tree", b"", (old or new).decode()).encode()
    lines = _raw_lines(git.run("diff-tree", "-r", *_RAW, old or empty, new or empty, "--"))
    return {path: (was, now) for path, _, was, now in lines}


def read_entries(
    git: Git, paths: Collection[bytes]
) -> tuple[dict[bytes, Stages], dict[bytes, bytes]]:
    """The entries that the index has for `paths`, and the letter that `ls-files -v` gives each."""
    wanted = set(paths)
    limits = paths if len(paths) <= _MOST_PATHSPECS else ()
    entries: dict[bytes, Stages] = defaultdict(tuple)
    letters = {}
    for line in git.run("ls-files", "-z", "-v", "--stage", "--", *limits).split(b"\0")[:-1]:
        fields, _, path = line.partition(b"\t")
        if path in wanted:
            letters[path], mode, id, stage = fields.split()
            entries[path] += ((mode, id, stage),)
    return dict(entries), letters


def is_unmerged(entries: Stages) -> bool:
    return any(stage in (b"1", b"2", b"3") for _, _, stage in entries)


def _raw_lines(output: bytes) -> Iterator[tuple[bytes, bytes, Stages, Stages]]:
    fields = output.split(b"\0")
    for line, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, new_mode, old_id, new_id, status = line[1:].split()
        yield path, status, _entries(old_mode, old_id), _entries(new_mode, new_id)


def _entries(mode: bytes, id: bytes) -> Stages:
    return ((mode, id, b"0"),) if int(mode) else ()
