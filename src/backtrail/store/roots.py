"""Which workspace a folder belongs to."""

import os
import tempfile
from pathlib import Path

from backtrail import os_path
from backtrail.errors import RefusedError
from backtrail.store import workspaces
from backtrail.store.database import Database
from backtrail.text.causes.store import StoreCause

_MANIFESTS = (
    *("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "Gemfile"),
    *("build.gradle", "build.gradle.kts", "composer.json", "mix.exs", "pubspec.yaml"),
    *("Package.swift", "CMakeLists.txt", "Makefile", "requirements.txt", "AGENTS.md", "CLAUDE.md"),
    *(".hg", ".jj", ".svn", ".backtrailignore"),
)


class NoProjectError(RefusedError):
    """The folder is the user's home, or holds it."""


def find_root(database: Database, start: Path, user_home: Path) -> Path:
    """The root of the project that `start` is in, else `start` itself."""
    start = Path(os_path.realpath(start))
    if gone := workspaces.missing_root(database, os_path.to_bytes(start)):
        if workspaces.deleted_in_turn(database, gone) is None:
            raise workspaces.why_missing(database, gone)
        return Path(os.fsdecode(gone))
    if not start.is_dir():
        raise RefusedError(StoreCause.NO_FOLDER(path=str(start)))
    user_home = Path(os_path.realpath(user_home))
    if user_home.is_relative_to(start):
        cause = StoreCause.IS_HOME if start == user_home else StoreCause.HOLDS_HOME
        raise NoProjectError(cause(path=str(start)))
    return project_at(database, start, user_home) or start


def project_at(database: Database, start: Path, user_home: Path) -> Path | None:
    """Going up: the first git top level or known workspace, else the first folder with a manifest.

    Both paths are real, and `start` need not exist.
    """
    folders = [
        folder
        for folder in (start, *start.parents)
        if not user_home.is_relative_to(folder) and os_path.isdir(folder)
    ]
    for folder in folders:
        if os_path.lexists(folder / ".git") or workspaces.is_known(database, folder):
            return folder
    shared = {os_path.realpath(folder) for folder in ("/tmp", "/var/tmp", tempfile.gettempdir())}
    for folder in folders:
        if _has_manifest(folder) and os_path.to_text(folder) not in shared:
            return folder
    return None


def is_plain(root: bytes) -> bool:
    """Nothing shows that it is a project: it is a workspace only because a turn ran there."""
    return not (os_path.lexists(root + b"/.git") or _has_manifest(Path(os.fsdecode(root))))


def _has_manifest(folder: Path) -> bool:
    return any(os_path.lexists(f"{folder}/{name}") for name in _MANIFESTS)
