"""Tells what git's checkouts, pulls and merges brought in from what a step did itself."""

from collections import defaultdict
from collections.abc import Container

from backtrail import paths
from backtrail.capture.workspace import OpenWorkspace
from backtrail.git import commits
from backtrail.git.program import GitError
from backtrail.git.repository import Repository
from backtrail.record import summary
from backtrail.store.changes import Change, Standing
from backtrail.store.nodes import Node, is_folder
from backtrail.store.steps import Head, Step
from backtrail.store.trees import Difference


def nested_heads(workspace: OpenWorkspace) -> dict[bytes, Head]:
    coverage = workspace.coverage
    return {
        top: head for top in coverage.tops() if top and (head := coverage.repository(top).head())
    }


def nearest_top(path: bytes, tops: Container[bytes]) -> bytes:
    """The innermost of the work trees `tops` that holds `path`, or else the root."""
    return next((folder for folder in paths.ancestors(path) if folder in tops), b"")


class GitWork:
    def __init__(self, workspace: OpenWorkspace) -> None:
        self._workspace = workspace

    def settle(self, step: Step, changes: list[Change]) -> None:
        """Mark git's part in a step that has ended, and keep the nested heads that concern it."""
        coverage = self._workspace.coverage
        by_top: dict[bytes, list[Change]] = defaultdict(list, {b"": []})
        tops = coverage.tops()
        for change in changes:
            by_top[nearest_top(change.path, tops) if len(tops) > 1 else b""].append(change)
        heads_before, step.nested_heads = step.nested_heads, {}
        for top, inside in by_top.items():
            before, after = step.head_before, step.head_after
            if top:
                before, after = heads_before.get(top), coverage.repository(top).head()
                step.nested_heads |= {top: after} if after else {}
            if trouble := coverage.repository(top).trouble():
                self._workspace.entries.add_remark(step.entry, trouble)
            if before and after and (before != after or not step.edits):
                self._settle_repository(step, top, before, after, inside)
        if step.head_after and step.head_before != step.head_after:
            self._workspace.entries.set_branch(step.entry, step.head_after.branch)

    def _settle_repository(
        self, step: Step, top: bytes, before: Head, after: Head, changes: list[Change]
    ) -> None:
        repository = self._workspace.repository(top)
        if not changes or (before == after and not repository.merging()):
            return
        start = len(top) + 1 if top else 0
        spans = {span.path[start:]: span for span in summary.net_covered(changes)}
        try:
            standings = self._standings(repository, before, after, step.started, spans)
        except GitError:
            standings = dict.fromkeys(spans, Standing.WITH_GIT)
        owned = [change for change in changes if change.standing == Standing.OWNED]
        for standing, among in ((Standing.FROM_GIT, changes), (Standing.WITH_GIT, owned)):
            matching = (c for c in among if standings.get(c.path[start:]) is standing)
            self._workspace.changes.set_standing(matching, standing)

    def _standings(
        self,
        repository: Repository,
        before: Head,
        after: Head,
        started: float,
        spans: dict[bytes, Difference],
    ) -> dict[bytes, Standing]:
        """Of those paths that git had a hand in, or may have had."""
        git = repository.git
        moves = repository.moves_between(before, after)
        # A merge that has stopped at a conflict has brought in files, but not yet moved HEAD.
        doubtful = [(after.commit, other) for other in repository.merging()]
        if moves is None and not commits.were_made_since(git, before.commit, after.commit, started):
            doubtful.append((before.commit, after.commit))
        brought: dict[bytes, commits.Blobs] = {}
        for old, new in moves or ():
            for path, blobs in commits.differing(git, old, new, spans).items():
                brought[path] = commits.Blobs(brought.get(path, blobs).old, blobs.new)
        unlike = [
            (path, blob if node and not is_folder(node) else "")
            for path, blobs in brought.items()
            for node, blob in ((spans[path].before, blobs.old), (spans[path].after, blobs.new))
            if not self._is_checkout_of(node, blob)
        ]
        pointers = commits.lfs_pointers(git, {blob for _, blob in unlike if blob})
        # Where git's work and the step's own meet in one file, neither can be undone alone.
        mixed = {path for path, blob in unlike if blob not in pointers}
        unsure = [path for old, new in doubtful for path in commits.differing(git, old, new, spans)]
        from_git = dict.fromkeys(brought.keys() - mixed, Standing.FROM_GIT)
        return dict.fromkeys([*mixed, *unsure], Standing.WITH_GIT) | from_git

    def _is_checkout_of(self, node: Node | None, blob: str) -> bool:
        if node is None or not blob or is_folder(node):
            return is_folder(node) or not (node or blob)
        return commits.is_content_of(blob, self._workspace.read(node))
