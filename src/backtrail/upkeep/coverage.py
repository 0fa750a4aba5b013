"""What is protected in a workspace, how, and what is not."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, get_args

from msgspec import Struct

from backtrail import os_path, paths
from backtrail.capture.coverage import Verdict, is_off_limits
from backtrail.capture.linked import leading_out, linked_data
from backtrail.capture.rebuildable import has_rebuildable_name
from backtrail.capture.workspace import OpenWorkspace
from backtrail.platform.names import is_git_folder_name
from backtrail.store.copies import DataFile
from backtrail.store.nodes import Kind, Node
from backtrail.store.privacy import purged_paths

Treatment = Literal[
    "source",
    "copied",
    "waiting",
    "git",
    "linked",
    "held",
    "unheld",
    "unwatched",
    "beyond_link",
    "unreadable",
    "rebuildable",
    "excluded",
    "purged",
    "worktree",
    "other",
    "outside",
]
UNPROTECTED: tuple[Treatment, ...] = ("held", "unheld", "unwatched", "beyond_link", "unreadable")
"""It cannot be made again, has no copy and will get none, though the user did not choose that."""
_BY_KIND: dict[Kind, Treatment] = {
    Kind.FILE: "source",
    Kind.LINK: "source",
    Kind.REBUILDABLE: "rebuildable",
    Kind.IGNORED: "rebuildable",
    Kind.TOO_LARGE: "unwatched",
    Kind.UNLISTED: "waiting",
    Kind.SPECIAL: "other",
    Kind.WORKTREE: "worktree",
}
_BY_VERDICT: dict[Verdict, Treatment] = {
    Verdict.DATA: "waiting",
    Verdict.REBUILDABLE: "rebuildable",
    Verdict.EXCLUDED: "excluded",
    Verdict.WORKTREE: "worktree",
}


class CoverageGroup(Struct, frozen=True):
    treatment: Treatment
    count: int
    """Files. A folder that is not looked into counts as one."""
    bytes: int
    paths: list[str]
    """A folder stands for its files if all are in this group."""
    setting: str | None
    """The setting that changes how they are treated."""


class CoverageReport(Struct, frozen=True):
    path: str
    recording: bool
    groups: list[CoverageGroup]


class Coverer:
    """Says how each path of one snapshot is treated."""

    def __init__(self, workspace: OpenWorkspace) -> None:
        self._workspace = workspace
        self._purged = purged_paths(workspace.database, workspace.id)
        data = workspace.data
        is_shared = workspace.data_files.allowance(data.budget) < data.budget
        budget_setting = "store_budget_mb" if is_shared else "data_budget_mb"
        self._uncopied: dict[bytes, tuple[Treatment, str | None]] = {}
        self.is_short_of_space = False
        self._links = linked_data(workspace.root, workspace.snapshotter.outward_links())
        to_copy, to_rescue = workspace.objects.room_for_data(), workspace.held.room()
        for file in workspace.data_files.uncopied():
            size, setting = file.node.size, budget_setting
            if data.is_within_budget(file):
                if (to_copy := to_copy - size) >= 0:
                    self._uncopied[file.path] = "waiting", None
                    continue
                setting, self.is_short_of_space = "min_free_mb", True
            if not workspace.snapshotter.is_local:
                self._uncopied[file.path] = "unheld", setting
            elif (to_rescue := to_rescue - size) >= 0:
                self._uncopied[file.path] = "held", setting
            else:
                cause = setting if setting == "min_free_mb" else "rescue_disk_percent"
                self._uncopied[file.path] = "unheld", cause

    def _treatment(self, path: bytes, node: Node) -> tuple[Treatment, str | None]:
        if path in self._links:
            return "linked" if self._links[path].is_watched else "beyond_link", None
        if node.kind is Kind.DATA:
            return self._uncopied.get(path, ("copied", None))
        if node.kind is not Kind.EXCLUDED:
            return _BY_KIND.get(node.kind, "unreadable"), None
        if is_git_folder_name(name := paths.split(path)[1]):
            return "git", None
        if paths.is_within(path, self._purged):
            return "purged", None
        return ("other", None) if is_off_limits(name) else ("excluded", "exclude")

    def unprotected(self, root: bytes) -> list[DataFile]:
        """Quicker than `report`, as it passes over source."""
        found, links, pending = [], {}, [(b"", root)]
        while pending:
            folder, tree = pending.pop()
            for name, node in self._workspace.trees.listing(tree).items():
                if node.kind is Kind.FOLDER:
                    pending.append((paths.join(folder, name), node.digest))
                elif node.kind is Kind.LINK and not has_rebuildable_name(name):
                    links[paths.join(folder, name)] = node
                elif node.kind > Kind.FOLDER:
                    path = paths.join(folder, name)
                    if self._treatment(path, node)[0] in UNPROTECTED:
                        found.append(DataFile(path, node))
        ignored, at = {path for path, node in links.items() if node.ignored}, self._workspace.root
        targets = linked_data(at, leading_out(at, ignored, links.keys() - ignored))
        return found + [
            DataFile(path, links[path]) for path, to in targets.items() if not to.is_watched
        ]

    def report(self, root: bytes, top: bytes) -> CoverageReport:
        members: dict[tuple[Treatment, str | None], list[DataFile]] = defaultdict(list)
        for path, node in self._files(root, top):
            members[self._treatment(path, node)].append(DataFile(path, node))
        groups_in: dict[bytes, int] = defaultdict(int)
        for files in members.values():
            for folder in {f for file in files for f in paths.ancestors(file.path)}:
                groups_in[folder] += 1
        alike = {f for f, count in groups_in.items() if count == 1 and len(f) >= len(top)}
        groups = [
            CoverageGroup(
                treatment,
                len(files),
                sum(node.size for _, node in files if node.has_content or node.kind is Kind.DATA),
                sorted({_outermost(file.path, alike) for file in files}),
                setting,
            )
            for (treatment, setting), files in members.items()
        ]
        groups.sort(key=lambda group: get_args(Treatment).index(group.treatment))
        is_recording = self._workspace.is_recording()
        return CoverageReport(os.fsdecode(top) or ".", is_recording, groups or self._if_made(top))

    def _files(self, root: bytes, top: bytes) -> Iterator[tuple[bytes, Node]]:
        trees = self._workspace.trees
        if node := None if os_path.isabs(top) else trees.find(root, top):
            inside = trees.walk(node.digest, top) if node.kind is Kind.FOLDER else [(top, node)]
            yield from ((path, node) for path, node in inside if node.kind is not Kind.FOLDER)

    def _if_made(self, top: bytes) -> list[CoverageGroup]:
        """For a path with no file in the snapshot."""
        if not top:
            return []
        treatment: Treatment = "outside"
        if not os_path.isabs(top):
            treatment = _BY_VERDICT.get(self._workspace.snapshotter.verdict_on(top), "source")
        elif self._workspace.coverage.excludes_outside(top, os_path.isdir(top)):
            treatment = "excluded"
        return [CoverageGroup(treatment, 0, 0, [os.fsdecode(top)], None)]


def _outermost(path: bytes, folders: set[bytes]) -> str:
    folder = min((above for above in paths.ancestors(path) if above in folders), default=None)
    return os.fsdecode(path if folder is None else folder + b"/")
