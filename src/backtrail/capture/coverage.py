"""Decides, name by name, what a snapshot covers. docs/coverage.md gives the rules in prose."""

import io
import os
from collections.abc import Collection, Container
from dataclasses import dataclass
from enum import IntEnum
from hashlib import sha256

from backtrail import paths
from backtrail.git.ignore import Rules, rules_from
from backtrail.git.repository import IgnoreConfig, Repository
from backtrail.platform.folders import open_folder
from backtrail.platform.names import is_git_folder_name
from backtrail.platform.stamps import stamp_at
from backtrail.settings import MB, Places, Settings

PRIVATE_FILE_BYTES = 5 * MB
TEMPORARY_PREFIX = b".backtrail-tmp-"

_VERSION_CONTROL = frozenset({b".git", b".hg", b".svn", b".jj", b".bzr", b".sl", b"_darcs"})
_REGENERATED = frozenset(
    {b"node_modules", b"bower_components", b".pnpm-store", b".venv", b".tox", b".nox"}
    | {b"__pycache__", b".mypy_cache", b".pytest_cache", b".ruff_cache", b".hypothesis"}
    | {b".cache", b".gradle", b".parcel-cache", b".turbo", b".sass-cache"}
)
_CACHE_MARKERS = (b"pyvenv.cfg", b"CACHEDIR.TAG", b"conda-meta")
_BUILD_PRODUCTS = (
    *(b".o", b".obj", b".a", b".lib", b".so", b".dylib", b".dll", b".ko", b".lo", b".la"),
    *(b".o.cmd", b".ko.cmd", b".a.cmd", b".gch", b".pch", b".gcda", b".gcno", b".rlib"),
    *(b".pyc", b".pyo", b".class", b".elc", b".beam", b".tsbuildinfo", b".swp", b".DS_Store"),
)
RULE_NAMES = frozenset({b".git", b".gitignore", b".backtrailignore", *_CACHE_MARKERS})
"""Names whose change can alter the verdict on everything in their folder."""


class Verdict(IntEnum):
    COVERED = 0
    TRACKED = 1
    """Would be left out, but git tracks it, or something in it."""
    INCLUDED = 2
    """Ignored by git, so private, but otherwise covered: the user's own rules include it."""
    PRIVATE = 3
    """An ignored file that is captured while it is small."""
    PINNED = 4
    """Ignored, but asked for by name."""
    PASSAGE = 5
    """An ignored folder on the way to something pinned."""
    IGNORED = 6
    REGENERATED = 7
    """Dependencies and caches, which not even a pin brings in."""
    EXCLUDED = 8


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
    key: bytes = b""
    """Equal keys give equal verdicts, pins and the git index aside."""


class Coverage:
    def __init__(
        self, root: bytes, places: Places, settings: Settings, purged: frozenset[bytes]
    ) -> None:
        self.max_file_bytes = int(settings.max_file_mb * MB)
        self._root = root
        self._places = places
        self._purged = purged | {paths.relative(root, bytes(places.home)) or b""}
        self._repositories: dict[bytes, tuple[Repository, IgnoreConfig]] = {}
        self.pins: frozenset[bytes] = frozenset()
        self._passages: frozenset[bytes] = frozenset()
        exclude = os.fsencode("\n".join(settings.exclude))
        self.outermost = Scope(b"", (), ((0, rules_from(exclude)),) if exclude else ())
        self.outermost.key = repr((exclude, sorted(self._purged))).encode()

    def set_pins(self, pins: frozenset[bytes]) -> None:
        """A pin that ends in "/" opens its folder without taking all that is in it."""
        self.pins = pins
        self._passages = frozenset(folder for pin in pins for folder in paths.ancestors(pin))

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

    def _open_repository(self, top: bytes) -> IgnoreConfig:
        repository = Repository(os.path.join(self._root, top), self._places)
        config = repository.ignore_config()
        self._repositories[top] = (repository, config)
        return config

    def enter(
        self, outer: Scope, folder: bytes, verdict: Verdict, names: Container[bytes]
    ) -> Scope:
        """The scope inside `folder`, which holds `names` and was given `verdict`."""
        inherited = self._inheritance(outer, folder, verdict)
        has_rules = [name for name in sorted(RULE_NAMES) if name in names]
        if folder and not has_rules and inherited is outer.inherited:
            return outer
        if folder and any(marker in has_rules for marker in _CACHE_MARKERS):
            inherited = Verdict.REGENERATED
        scope = Scope(outer.repository, outer.git, outer.own, outer.ignore_case, inherited)
        start = len(folder) + 1 if folder else 0
        texts = []
        if not folder or b".git" in has_rules:
            config = self._open_repository(folder)
            scope.repository, scope.ignore_case = folder, config.ignore_case
            rules = rules_from(config.text, config.ignore_case)
            scope.git = ((start, rules),) if config.text.strip() else ()
            texts.append(config.text)
        if b".gitignore" in has_rules:
            texts.append(self._read_rules(folder, b".gitignore"))
            scope.git = ((start, rules_from(texts[-1], scope.ignore_case)), *scope.git)
        if b".backtrailignore" in has_rules:
            texts.append(self._read_rules(folder, b".backtrailignore"))
            scope.own = ((start, rules_from(texts[-1])), *scope.own)
        facts = (outer.key, folder, has_rules, texts, scope.ignore_case, int(inherited))
        scope.key = sha256(repr(facts).encode()).digest()[:16]
        return scope

    def _inheritance(self, outer: Scope, folder: bytes, verdict: Verdict) -> Verdict:
        """What becomes of the untracked things in a folder."""
        if verdict in (Verdict.COVERED, Verdict.INCLUDED, Verdict.PINNED):
            return verdict
        if outer.inherited is Verdict.REGENERATED or paths.split(folder)[1] in _REGENERATED:
            return Verdict.REGENERATED
        if outer.inherited is Verdict.INCLUDED:
            return Verdict.INCLUDED
        if outer.inherited is Verdict.PINNED or folder in self.pins:
            return Verdict.PINNED
        return Verdict.IGNORED

    def _read_rules(self, folder: bytes, name: bytes) -> bytes:
        # Like git, do not follow a link; and do not wait on a pipe.
        try:
            with open_folder(self._root, folder) as parent, parent.open_file(name) as file:
                return io.BufferedReader(file.stream()).read(self.max_file_bytes) or b""
        except OSError:
            return b""

    def judge(self, scope: Scope, path: bytes, name: bytes, is_folder: bool) -> Verdict:
        if (name[0] in b"._gG\xe2\xef" and _is_off_limits(name)) or path in self._purged:
            return Verdict.EXCLUDED
        by_user = _decide(scope.own, path, name, is_folder) if scope.own else None
        if by_user:
            return Verdict.EXCLUDED
        inherited = scope.inherited
        regenerated = inherited is Verdict.REGENERATED or (is_folder and name in _REGENERATED)
        ignored = bool(inherited) or _decide(scope.git, path, name, is_folder)
        if not ignored and (by_user is False or not regenerated):
            return Verdict.COVERED
        if (by_user is None or not is_folder) and self.is_tracked(scope, path):
            return Verdict.TRACKED
        if by_user is False or (inherited is Verdict.INCLUDED and not regenerated):
            return Verdict.INCLUDED
        if regenerated:
            return Verdict.REGENERATED
        if inherited is Verdict.PINNED or path in self.pins:
            return Verdict.PINNED
        if is_folder:
            return Verdict.PASSAGE if path in self._passages else Verdict.IGNORED
        return Verdict.IGNORED if inherited or name.endswith(_BUILD_PRODUCTS) else Verdict.PRIVATE

    def is_tracked(self, scope: Scope, path: bytes) -> bool:
        return self.is_tracked_in(scope.repository, path)

    def is_tracked_in(self, top: bytes, path: bytes) -> bool:
        return self.repository(top).tracks(path[len(top) + 1 :] if top else path)


def is_pinnable(verdict: Verdict) -> bool:
    return Verdict.PRIVATE <= verdict <= Verdict.IGNORED


def _is_off_limits(name: bytes) -> bool:
    return name in _VERSION_CONTROL or name.startswith(TEMPORARY_PREFIX) or is_git_folder_name(name)


def _decide(chain: _Chain, path: bytes, name: bytes, is_folder: bool) -> bool | None:
    for start, rules in chain:
        decision = rules.decide(path[start:], name, is_folder)
        if decision is not None:
            return decision
    return None
