"""Decides what of a repository goes back: what a change did, unless it has changed since."""

import os
import shlex
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from backtrail.git.describe import short
from backtrail.git.plan_index import IndexPlanner
from backtrail.git.questions import GitQuestions
from backtrail.git.state import BRANCHES, REMOTES, GitState, Stash, changed_keys, object_ids
from backtrail.text.causes.git import GitCause

T = TypeVar("T")


class Reversal(NamedTuple):
    """Takes a repository from `source` to `target`."""

    source: GitState
    target: GitState
    pushed: Collection[bytes] = ()
    """The remote-tracking refs that were pushed to between the two."""
    certain: bool = True


class Planner:
    """Applies reversals, newest first, to `state`. It changes nothing on disk."""

    def __init__(self, present: GitState, questions: GitQuestions) -> None:
        self.state = present
        self.stays: list[str] = []
        self.lost: list[str] = []
        self.unreferenced: set[bytes] = set()
        """Commits that the user is told about, so git must have them."""
        self._questions = questions
        self._remote_tips = set(present.remote_refs().values())

    def reverse(self, change: Reversal) -> bool:
        """Whether HEAD, and any unfinished operation, end up as in the target."""
        source, target, state = change.source, change.target, self.state
        needed = object_ids(target) - object_ids(state) | {source.commit} - {state.commit, b""}
        missing = self._questions.missing(needed)
        refs = self._refs(change, missing)
        stash = self._stash(change, missing)
        if not change.certain:
            # Bringing back what was deleted takes nothing from whoever deleted it.
            self.state = replace(state, refs=refs, stash=stash)
            return False
        head = self._head(change, refs, missing)
        commit = refs.get(head, b"") if head.startswith(b"refs/") else head
        is_back = (head, commit) == (target.head, target.commit)
        is_back &= state.operation in (source.operation, target.operation)
        if missing & object_ids(GitState(operation=target.operation)):
            self.lost.append(GitCause.OBJECTS_GONE(name=target.operation_name))
            is_back = False
        index = IndexPlanner(self._questions, missing, self.stays, self.lost)
        self.state = replace(
            state,
            head=head,
            commit=commit,
            refs=refs,
            stash=stash,
            staged=index.follow(state, source, target)
            if is_back
            else index.stay(state, source, target),
            operation=target.operation if is_back else state.operation,
            config=self._config(change, refs),
            scripts=self._by_key(state.scripts, source.scripts, target.scripts, os.fsdecode),
        )
        return is_back

    def unstage(self, change: Reversal, includes: Callable[[bytes], bool]) -> None:
        """For a rewind of some paths: only their staging goes back."""
        source, target = change.source, change.target
        if change.certain:
            missing = self._questions.missing(object_ids(GitState(staged=target.staged)))
            index = IndexPlanner(self._questions, missing, self.stays, self.lost, includes)
            self.state = replace(self.state, staged=index.stay(self.state, source, target))

    def is_unpublished(self, change: Reversal) -> bool:
        branches = change.source.own_refs()
        return not any(self._is_published(name, change) for name in branches)

    def _refs(self, change: Reversal, missing: set[bytes]) -> dict[bytes, bytes]:
        source, target, refs = change.source, change.target, dict(self.state.refs)
        names = changed_keys(source.own_refs(), target.own_refs())
        # Deletions first, which may make room for a name.
        for name in sorted(names, key=lambda name: name in target.refs):
            wanted = target.refs.get(name)
            if refs.get(name) == wanted or (name in source.refs and not change.certain):
                continue
            if wanted in missing:
                self.lost.append(GitCause.OBJECTS_GONE(name=short(name)))
            elif reason := self._obstacle(name, change, refs):
                self._keep(name, reason, wanted)
            elif wanted:
                refs[name] = wanted
            else:
                del refs[name]
        # What `git remote remove` took along.
        gone = target.remote_refs().keys() - source.refs.keys() - refs.keys() - set(change.pushed)
        if change.certain and gone and source.config != target.config:
            absent = self._questions.missing({target.refs[name] for name in gone})
            refs |= {name: target.refs[name] for name in gone if target.refs[name] not in absent}
        return refs

    def _obstacle(self, name: bytes, change: Reversal, refs: Mapping[bytes, bytes]) -> str:
        source, target, state = change.source, change.target, self.state
        if refs.get(name) != source.refs.get(name):
            return GitCause.CHANGED_SINCE(name=short(name))
        if name not in refs:
            in_the_way = (n for n in refs if n.startswith(name + b"/") or name.startswith(n + b"/"))
            return GitCause.CHANGED_SINCE(name=short(name)) if any(in_the_way) else ""
        if not name.startswith(BRANCHES):
            return ""
        if folder := self._questions.checked_out_elsewhere.get(name):
            return GitCause.CHECKED_OUT(name=short(name), folder=os.fsdecode(folder))
        if state.operation and state.operation not in (source.operation, target.operation):
            return GitCause.IN_USE(name=short(name))
        if self._is_published(name, change):
            return GitCause.PUBLISHED(name=short(name))
        return ""

    def _keep(self, name: bytes, reason: str, wanted: bytes | None) -> None:
        self.stays.append(reason)
        tips = [*self.state.refs.values(), self.state.commit]
        if wanted and name.startswith(BRANCHES) and self._questions.commits_only_in(wanted, tips):
            command = shlex.join(
                ["git", "branch", f"{short(name)}-{short(wanted)}", wanted.decode()]
            )
            self.lost.append(GitCause.OFF_BRANCH(name=short(name), command=command))
            self.unreferenced.add(wanted)

    def _is_published(self, name: bytes, change: Reversal) -> bool:
        """Whether a remote has been given what going back would take off a branch."""
        source, target = change.source, change.target
        tip, wanted = source.refs[name], target.refs.get(name)
        fetched = {n: id for n, id in source.remote_refs().items() if n not in change.pushed}
        known = {*target.remote_refs().values(), *fetched.values()}
        for remote, id in self.state.remote_refs().items():
            is_upstream = remote.removeprefix(REMOTES).partition(b"/")[2] == name[len(BRANCHES) :]
            if (
                is_upstream
                and id == tip
                and id not in (fetched.get(remote), target.refs.get(remote))
            ):
                return True
        if self._remote_tips <= known:
            return False
        older = known | ({wanted} if wanted else {*target.refs.values(), target.commit})
        count = self._questions.commits_only_in
        return count(tip, older) != count(tip, older | self._remote_tips)

    def _head(self, change: Reversal, refs: dict[bytes, bytes], missing: set[bytes]) -> bytes:
        """Where HEAD goes. If it cannot leave a branch that was to move, that stays in `refs`."""
        source, target, state = change.source, change.target, self.state
        is_untouched = (state.head, state.commit) == (source.head, source.commit)
        is_untouched &= state.operation in (source.operation, target.operation)
        is_branch = target.head.startswith(b"refs/")
        arrives = (refs.get(target.head, b"") if is_branch else target.head) == target.commit
        if is_untouched and arrives and not missing & {source.commit, target.commit}:
            is_switch = is_branch and target.head != state.head
            folder = is_switch and self._questions.checked_out_elsewhere.get(target.head)
            if not folder:
                return target.head
            self.stays.append(
                GitCause.CHECKED_OUT(name=short(target.head), folder=os.fsdecode(folder))
            )
        if target.commit in missing and not is_branch:
            self.lost.append(GitCause.OBJECTS_GONE(name="HEAD"))
        elif source.head != target.head != state.head:
            self.stays.append(GitCause.IN_USE(name="HEAD"))
        if refs.get(state.head) != state.refs.get(state.head):
            refs.pop(state.head, None)
            refs |= {state.head: state.commit} if state.commit else {}
            reason = GitCause.IN_USE(name=short(state.head))
            self._keep(state.head, reason, target.refs.get(state.head))
        return state.head

    def _stash(self, change: Reversal, missing: set[bytes]) -> tuple[Stash, ...]:
        source, target = change.source.stash, change.target.stash
        added = set(source) - set(target) if change.certain else set()
        stash = [entry for entry in self.state.stash if entry not in added]
        for at, entry in reversed(list(enumerate(target))):
            if entry in source or entry in stash:
                continue
            if entry[0] in missing:
                self.lost.append(GitCause.OBJECTS_GONE(name=f"stash@{{{at}}}"))
            else:
                below = (stash.index(older) for older in target[at + 1 :] if older in stash)
                stash.insert(next(below, len(stash)), entry)
        return tuple(stash)

    def _config(
        self, change: Reversal, refs: Mapping[bytes, bytes]
    ) -> dict[bytes, tuple[bytes, ...]]:
        source, target = change.source, dict(change.target.config)
        for key in changed_keys(source.config, target):
            section, _, rest = key.partition(b".")
            name = rest.rpartition(b".")[0]
            # A branch that stays keeps its upstream, and a remote that was pushed to stays.
            is_needed = (
                refs.get(BRANCHES + name) != change.target.refs.get(BRANCHES + name)
                or change.pushed
                if section == b"branch"
                else section == b"remote" and change.pushed
            )
            if is_needed and key in source.config:
                target[key] = source.config[key]
        return self._by_key(self.state.config, source.config, target, lambda _: "config")

    def _by_key(
        self,
        present: Mapping[bytes, T],
        source: Mapping[bytes, T],
        target: Mapping[bytes, T],
        name_of: Callable[[bytes], str],
    ) -> dict[bytes, T]:
        result = dict(present)
        for key in changed_keys(source, target):
            if present.get(key) not in (source.get(key), target.get(key)):
                self.stays.append(GitCause.CHANGED_SINCE(name=name_of(key)))
            elif key in target:
                result[key] = target[key]
            else:
                result.pop(key, None)
        return result
