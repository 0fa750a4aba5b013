"""Decides, name by name, what a snapshot covers. docs/coverage.md gives the rules in prose."""

import io
import os
from collections.abc import Collection, Container
from dataclasses import dataclass
from enum import IntEnum
from hashlib import sha256

from backtrail import os_path, paths
from backtrail.capture import rebuildable
from backtrail.capture.earlier import EarlierCoverage
from backtrail.git.ignore import Rules, rules_from
from backtrail.git.repository import IgnoreConfig, Repository
from backtrail.git.worktrees import admin_folder
from backtrail.platform.folders import open_folder, stamp_below
from backtrail.platform.names import is_git_folder_name
from backtrail.platform.stamps import stamp_at
from backtrail.settings import MB, Places, Settings
from backtrail.store.nodes import Node

PRIVATE_FILE_BYTES = 5 * MB
TEMPORARY_PREFIX = b".backtrail-tmp-"

_MOST_REPOSITORIES = 32
"""Past this, those in ignored folders are not followed: every shell step asks about each."""
_VERSION_CONTROL = frozenset({b".git", b".hg", b".svn", b".jj", b".bzr", b".sl", b"_darcs"})

RULE_NAMES = frozenset({b".git", b".gitignore", b".backtrailignore", *rebuildable.MARKERS})
"""Names whose change can alter the verdict on everything in their folder."""


class Verdict(IntEnum):
    COVERED = 0
    TRACKED = 1
    """Would be left out, but git tracks it, or something in it."""
    INCLUDED = 2
    """Ignored by git, so private, but otherwise covered: the user's own rules include it."""
    PRIVATE = 3
    """An ignored file among source, which is captured like source while it is small."""
    DATA = 4
    """An ignored folder, and all that is in it."""
    REBUILDABLE = 5
    EXCLUDED = 6
    WORKTREE = 7
    """In a linked worktree, which is a workspace of its own."""


# Each pair is where the rules' folder ends in a path, and the rules. The innermost comes first.
_Chain = tuple[tuple[int, Rules], ...]


@dataclass(slots=True)
class Scope:
    """The rules in force inside one folder."""

    repository: bytes
    """The path of the nearest git work tree."""
    git: _Chain
    own: _Chain
    ignore_case: bool = False
    inherited: Verdict = Verdict.COVERED
    is_data: bool = False
    """Git tracks nothing in it."""
    is_environment: bool = False
    key: bytes = b""
    """Equal keys give equal verdicts, git's index and build manifests aside."""


class Coverage:
    def __init__(
        self,
        root: bytes,
        places: Places,
        settings: Settings,
        purged: frozenset[bytes],
        earlier: EarlierCoverage | None = None,
    ) -> None:
        self._earlier = earlier
        self.max_file_bytes = int(settings.max_file_mb * MB)
        self.worktrees: set[bytes] = set()
        """The linked worktrees that have been seen inside."""
        self._root = root
        self._places = places
        home = os_path.realpath(os_path.to_bytes(places.home))
        self._purged = purged | {paths.relative(root, home) or home}
        self._repositories: dict[bytes, tuple[Repository, IgnoreConfig]] = {}
        self.outside_rules: dict[bytes, _Chain | None] = {}
        """By absolute folder; None if it is excluded. Unwatched, so each snapshot empties it."""
        self.outside_listings: dict[bytes, tuple[int, list[bytes], dict[bytes, Node]]] = {}
        """By absolute folder without rules: a checksum of its names, and their nodes."""
        exclude = os.fsencode("\n".join(settings.exclude))
        self.outermost = Scope(b"", (), ((0, rules_from(exclude)),) if exclude else ())
        self.outermost.key = repr((exclude, sorted(self._purged))).encode()

    def is_outdated(self) -> bool:
        """Whether a rule file outside the scanned folders has changed."""
        sources = {s for _, config in self._repositories.values() for s in config.sources.items()}
        return any(stamp_at(file) != stamp for file, stamp in sources)

    def repository(self, top: bytes = b"") -> Repository:
        if top not in self._repositories:
            self._open_repository(top)
        return self._repositories[top][0]

    def tops(self) -> Collection[bytes]:
        """The git work trees that have been seen."""
        return self._repositories.keys()

    def index_stamps(self) -> dict[bytes, bytes]:
        return {top: found.index_stamp() for top, (found, _) in self._repositories.items()}

    def tracking_changed_since(self, stamps: dict[bytes, bytes]) -> set[bytes] | None:
        """What has entered or left an index, with the folders above it. None if that is unknown."""
        found: set[bytes] = set()
        for top, (repository, _) in self._repositories.items():
            if repository.index_stamp() != stamps.get(top):
                changed = repository.tracking_changed_since(stamps.get(top, b""))
                if changed is None:
                    return None
                found.update(paths.join(top, path) for path in changed)
        return found | {folder for path in found for folder in paths.ancestors(path)}

    def _open_repository(self, top: bytes) -> IgnoreConfig:
        repository = Repository(os_path.join(self._root, top), self._places)
        config = repository.ignore_config()
        self._repositories[top] = (repository, config)
        return config

    def enter(
        self, outer: Scope, folder: bytes, verdict: Verdict, names: Container[bytes]
    ) -> Scope:
        """The scope inside `folder`, which holds `names` and was given `verdict`."""
        inherited = self._inheritance(outer, folder, verdict)
        is_data = verdict is Verdict.DATA
        has_rules = [name for name in sorted(RULE_NAMES) if name in names]
        is_alike = inherited is outer.inherited and is_data == outer.is_data
        if folder and is_alike and not (has_rules or outer.is_environment):
            return outer
        if folder and b".git" in has_rules and admin_folder(os_path.join(self._root, folder)):
            self.worktrees.add(folder)
            return Scope(outer.repository, (), (), inherited=Verdict.WORKTREE, key=b"worktree")
        marker = self.marker_in(folder, has_rules) if folder else None
        is_environment = marker == rebuildable.ENVIRONMENT_MARKER
        if marker and not is_environment:
            inherited = Verdict.REBUILDABLE
        scope = Scope(outer.repository, outer.git, outer.own, outer.ignore_case, inherited, is_data)
        scope.is_environment = is_environment
        start = len(folder) + 1 if folder else 0
        texts = []
        # What a repository inside an ignored folder tracks is still ignored, and so private.
        if not folder or (b".git" in has_rules and inherited is not Verdict.DATA):
            config = self._open_repository(folder)
            scope.repository, scope.ignore_case = folder, config.ignore_case
            rules = rules_from(config.text, config.ignore_case)
            scope.git = ((start, rules),) if config.text.strip() else ()
            texts.append(config.text)
        elif b".git" in has_rules and len(self._repositories) < _MOST_REPOSITORIES:
            self.repository(folder)
        if b".gitignore" in has_rules:
            texts.append(self._read_rules(folder, b".gitignore"))
            scope.git = ((start, rules_from(texts[-1], scope.ignore_case)), *scope.git)
        if b".backtrailignore" in has_rules:
            texts.append(self._read_rules(folder, b".backtrailignore"))
            scope.own = ((start, rules_from(texts[-1])), *scope.own)
        facts = (outer.key, folder, has_rules, texts, scope.ignore_case, int(inherited), is_data)
        scope.key = sha256(repr((facts, marker)).encode()).digest()[:16]
        return scope

    def marker_in(self, folder: bytes, names: Container[bytes]) -> bytes | None:
        """The marker among `names` that counts in `folder`, which may be absolute."""
        marker = parts = None
        if rebuildable.ENVIRONMENT_MARKER in names:
            marker, parts = rebuildable.ENVIRONMENT_MARKER, rebuildable.ENVIRONMENT_PARTS
        elif any(name in names for name in rebuildable.MARKERS):
            marker = rebuildable.marker_of(os_path.join(self._root, folder))
        if marker and self._earlier:
            is_late = self._earlier.outweighs_marker(paths.join(folder, marker), parts)
            return None if is_late else marker
        return marker

    def _inheritance(self, outer: Scope, folder: bytes, verdict: Verdict) -> Verdict:
        """What becomes of the untracked things in a folder."""
        if verdict is not Verdict.TRACKED:
            return verdict
        if outer.inherited is Verdict.REBUILDABLE or self._is_rebuildable_folder(folder):
            return Verdict.REBUILDABLE
        return Verdict.INCLUDED if outer.inherited is Verdict.INCLUDED else Verdict.DATA

    def _is_rebuildable_folder(self, ignored: bytes) -> bool:
        return rebuildable.has_rebuildable_name(paths.split(ignored)[1]) or (
            rebuildable.is_build_folder(ignored, self._exists)
            and not (self._earlier and self._earlier.outweighs_manifest(ignored))
        )

    def _exists(self, path: bytes) -> bool:
        return bool(stamp_below(self._root, path))

    def _read_rules(self, folder: bytes, name: bytes) -> bytes:
        # Like git, do not follow a link; and do not wait on a pipe.
        try:
            with open_folder(self._root, folder) as parent, parent.open_file(name) as file:
                return io.BufferedReader(file.stream()).read(self.max_file_bytes) or b""
        except OSError:
            return b""

    def judge(self, scope: Scope, path: bytes, name: bytes, is_folder: bool) -> Verdict:
        if scope.inherited is Verdict.WORKTREE:
            return Verdict.WORKTREE
        # These are the first bytes of every name that is off limits.
        if (name[0] in b"._gG\xe2\xef" and is_off_limits(name)) or path in self._purged:
            return Verdict.EXCLUDED
        by_user = _decide(scope.own, path, name, is_folder) if scope.own else None
        # A rule that hid itself could never be rolled back.
        if by_user and name != b".backtrailignore":
            return Verdict.EXCLUDED
        inherited = scope.inherited
        is_rebuildable = (
            inherited is Verdict.REBUILDABLE
            or (is_folder and rebuildable.has_rebuildable_name(name))
            or (scope.is_environment and name in rebuildable.ENVIRONMENT_PARTS)
        )
        ignored = bool(inherited) or _decide(scope.git, path, name, is_folder)
        if not ignored and (by_user is False or not is_rebuildable):
            return Verdict.COVERED
        may_be_tracked = not scope.is_data and (by_user is None or not is_folder)
        if may_be_tracked and self.is_tracked(scope, path):
            return Verdict.TRACKED
        if by_user is False or (inherited is Verdict.INCLUDED and not is_rebuildable):
            return Verdict.INCLUDED
        if is_rebuildable or (is_folder and self._is_rebuildable_folder(path)):
            return Verdict.REBUILDABLE
        if is_folder or inherited:
            return Verdict.DATA
        return Verdict.REBUILDABLE if rebuildable.is_build_product(name) else Verdict.PRIVATE

    def excludes_outside(self, path: bytes, is_folder: bool) -> bool:
        """For an absolute path: Backtrail's own folder, purged paths, and the user's own rules."""
        return self._excludes(self.rules_outside(paths.split(path)[0]), path, is_folder)

    def rules_outside(self, folder: bytes) -> _Chain | None:
        """The user's own rules inside an absolute folder. None if it is excluded."""
        if folder in self.outside_rules:
            return self.outside_rules[folder]
        chain: _Chain | None = self.outermost.own
        for above in reversed([folder, *paths.ancestors(folder)]) if folder else ():
            if above not in self.outside_rules:
                self.outside_rules[above] = self._rules_inside(above, chain)
            chain = self.outside_rules[above]
        return chain

    def _excludes(self, chain: _Chain | None, path: bytes, is_folder: bool) -> bool:
        if chain is None or path in self._purged:
            return True
        return bool(chain and _decide(chain, path[1:], paths.split(path)[1], is_folder))

    def _rules_inside(self, folder: bytes, outer: _Chain | None) -> _Chain | None:
        if outer is None or self._excludes(outer, folder, True):
            return None
        if not stamp_at(folder + b"/.backtrailignore"):
            return outer
        return ((len(folder), rules_from(self._read_rules(folder, b".backtrailignore"))), *outer)

    def is_tracked(self, scope: Scope, path: bytes) -> bool:
        return self.is_tracked_in(scope.repository, path)

    def is_tracked_in(self, top: bytes, path: bytes) -> bool:
        return self.repository(top).tracks(path[len(top) + 1 :] if top else path)


def is_off_limits(name: bytes) -> bool:
    return name in _VERSION_CONTROL or name.startswith(TEMPORARY_PREFIX) or is_git_folder_name(name)


def _decide(chain: _Chain, path: bytes, name: bytes, is_folder: bool) -> bool | None:
    for start, rules in chain:
        decision = rules.decide(path[start:], name, is_folder)
        if decision is not None:
            return decision
    return None
