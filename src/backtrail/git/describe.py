"""Says in git's words how one state of a repository differs from another."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress

from backtrail.git.program import Git, GitError, as_input
from backtrail.git.state import BRANCHES, REMOTES, TAGS, GitState, changed_keys
from backtrail.text.causes.git import GitCause

_MOST_COUNTED = 20
"""Counting a branch's commits takes a process, so further branches only say where they went."""


def short(name: bytes) -> str:
    """A ref's name or a commit's id, as git shows it."""
    depth = 2 if name.startswith((BRANCHES, TAGS, REMOTES)) else 1
    return os.fsdecode(name.split(b"/", depth)[-1] if name.startswith(b"refs/") else name[:8])


def in_folder(top: bytes, text: str) -> str:
    return GitCause.IN_FOLDER(folder=os.fsdecode(top), change=text) if top else text


def describe(git: Git | None, old: GitState, new: GitState, rewinding: bool) -> Iterator[str]:
    if old.exists != new.exists:
        made = GitCause.REPOSITORY_RESTORED if rewinding else GitCause.REPOSITORY_CREATED
        yield made() if new.exists else GitCause.REPOSITORY_DELETED()
        return
    if old.head != new.head:
        if new.head.startswith(b"refs/"):
            yield GitCause.SWITCHED(branch=short(new.head))
        else:
            yield GitCause.DETACHED(commit=short(new.head))
    for number, name in enumerate(changed_keys(old.own_refs(), new.own_refs())):
        was, now = old.refs.get(name), new.refs.get(name)
        if was and now:
            yield _moved(git if number < _MOST_COUNTED else None, name, was, now, rewinding)
        else:
            yield _made_or_deleted(name, bool(now), rewinding)
    for name in () if rewinding else sorted({*new.worktrees} - {*old.worktrees}):
        yield GitCause.WORKTREE_ADDED(name=os.fsdecode(name))
    if added := len(set(new.stash) - set(old.stash)):
        yield (GitCause.STASH_RESTORED if rewinding else GitCause.STASH_ADDED)(count=added)
    if dropped := len(set(old.stash) - set(new.stash)):
        yield GitCause.STASH_DROPPED(count=dropped)
    restaged = changed_keys(old.staged, new.staged)
    if staged := sum(path in new.staged for path in restaged):
        yield (GitCause.STAGING_RESTORED if rewinding else GitCause.STAGED)(count=staged)
    if len(restaged) > staged and (rewinding or old.commit == new.commit):
        yield GitCause.UNSTAGED(count=len(restaged) - staged)
    if old.operation != new.operation:
        if new.operation:
            yield GitCause.IN_PROGRESS(operation=new.operation_name)
        else:
            yield GitCause.NOT_IN_PROGRESS(operation=old.operation_name)
    # A key can hold a password, so none is shown.
    if count := len(changed_keys(old.config, new.config)):
        yield (GitCause.CONFIG_RESTORED if rewinding else GitCause.CONFIG_CHANGED)(count=count)
    for name in changed_keys(old.scripts, new.scripts):
        changed = GitCause.FILE_RESTORED if rewinding else GitCause.FILE_CHANGED
        yield (changed if name in new.scripts else GitCause.FILE_DELETED)(name=os.fsdecode(name))


def _made_or_deleted(name: bytes, exists: bool, rewinding: bool) -> str:
    causes = (GitCause.REF_DELETED, GitCause.REF_CREATED, GitCause.REF_RESTORED)
    if name.startswith(BRANCHES):
        causes = (GitCause.BRANCH_DELETED, GitCause.BRANCH_CREATED, GitCause.BRANCH_RESTORED)
    elif name.startswith(TAGS):
        causes = (GitCause.TAG_DELETED, GitCause.TAG_CREATED, GitCause.TAG_RESTORED)
    deleted, created, restored = causes
    return (deleted if not exists else restored if rewinding else created)(name=short(name))


def _moved(git: Git | None, ref: bytes, old: bytes, new: bytes, rewinding: bool) -> str:
    name = short(ref)
    removed, added = _count(git, old, new) if git and ref.startswith(BRANCHES) else (0, 0)
    if added and not removed:
        cause = GitCause.COMMITS_RESTORED if rewinding else GitCause.COMMITS_ADDED
        return cause(name=name, count=added)
    if removed and not added:
        return GitCause.COMMITS_TAKEN_BACK(name=name, count=removed)
    if removed:
        return GitCause.COMMITS_REPLACED(name=name, count=removed, added=added)
    return GitCause.MOVED(name=name, old=short(old), new=short(new))


def _count(git: Git, old: bytes, new: bytes) -> tuple[int, int]:
    """The commits that only each of them has. Zeros if git cannot tell."""
    with suppress(GitError):
        counts = git.run("rev-list", "--left-right", "--count", old + b"..." + new, "--").split()
        return int(counts[0]), int(counts[1])
    return 0, 0


def pushed_refs(git: Git, old: GitState, new: GitState, command: str, since: float) -> list[bytes]:
    """The remote-tracking refs that moved by a push. Where no reflog tells, the command does."""
    moved = changed_keys(old.remote_refs(), new.remote_refs())
    lines = []
    if present := as_input(name for name in moved if name in new.refs):
        with suppress(GitError):
            options = ("-g", f"--since=@{int(since) - 1}", "--format=%H %gD %gs", "--stdin")
            lines = git.run("log", *options, input=present).splitlines()
    pushed, logged, done = set(), set(), set()
    for commit, selector, action in (line.split(b" ", 2) for line in lines):
        name = selector.partition(b"@{")[0]
        logged.add(name)
        done |= {name} if commit == old.refs.get(name) else set()
        if action == b"update by push" and name not in done:
            pushed.add(name)
    if re.search(r"(?<!stash )\bpush\b", command):
        pushed.update(set(moved) - logged)
    return sorted(pushed)


def overwritten(git: Git, old: GitState, new: GitState, pushed: Iterable[bytes]) -> Iterator[str]:
    """For each push that took commits from a remote, the command that puts them back."""
    for name in pushed:
        was, now = old.refs.get(name, b""), new.refs.get(name, b"")
        removed, added = _count(git, was, now) if was and now else (0, 0)
        if was and (removed or not added):
            remote, _, branch = os.fsdecode(name.removeprefix(REMOTES)).partition("/")
            lease = f"--force-with-lease={branch}:{now.decode()}"
            target = f"{was.decode()}:refs/heads/{branch}"
            command = shlex.join(["git", "push", lease, remote, target])
            yield GitCause.FORCE_PUSHED(name=short(name), command=command)
