"""Knows dependencies, caches and build output by evidence, and how to make them again."""

import os
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from backtrail import os_path, paths
from backtrail.platform.file_clock import CLOCK_TICK
from backtrail.platform.identity import birth_time

Exists = Callable[[bytes], bool]

ENVIRONMENT_MARKER = b"pyvenv.cfg"
FOLDER_MARKERS = (b"CACHEDIR.TAG", b"conda-meta")
MARKERS = (ENVIRONMENT_MARKER, *FOLDER_MARKERS)
"""A folder that holds one of these may be rebuildable, whatever it is called."""
_NEIGHBOURS_COMPARED = 200
ENVIRONMENT_PARTS = frozenset(
    {b"bin", b"etc", b"include", b"lib", b"lib64", b"man", b"share", b"Include", b"Lib", b"Scripts"}
    | {b".gitignore", b".lock", *MARKERS}
)
"""Only these are rebuildable in a virtual environment: people keep their own work there too."""

_CACHES = frozenset(
    {b"__pycache__", b".mypy_cache", b".pytest_cache", b".ruff_cache", b".hypothesis", b".tox"}
    | {b".nox", b".cache", b".gradle", b".parcel-cache", b".turbo", b".sass-cache", b".pnpm-store"}
)
_BY_NAME = _CACHES | {b"node_modules", b"bower_components", b".venv"}
_PRODUCTS = (
    *(b".o", b".ko", b".lo", b".la", b".o.cmd", b".ko.cmd", b".a.cmd", b".gch", b".pch", b".gcda"),
    *(b".gcno", b".rlib", b".pyc", b".pyo", b".class", b".elc", b".beam", b".tsbuildinfo"),
    *(b".swp", b".DS_Store"),
)

_NODE = (b"package.json",)
_PYTHON = (b"pyproject.toml", b"setup.py")
_GRADLE = (b"build.gradle", b"build.gradle.kts")
# An ignored folder of this name is rebuildable if one of these stands beside it.
_MANIFESTS = {
    b"build": (*_NODE, *_PYTHON, *_GRADLE, b"CMakeLists.txt", b"meson.build", b"pubspec.yaml"),
    b"dist": (*_NODE, *_PYTHON),
    b"target": (b"Cargo.toml", b"pom.xml", b"build.sbt", b"project.clj"),
    b"_build": (b"mix.exs", b"dune-project", b"rebar.config", b"conf.py"),
    b"deps": (b"mix.exs",),
    b"vendor": (b"composer.json", b"go.mod"),
    b"Pods": (b"Podfile",),
    b".build": (b"Package.swift",),
    b".dart_tool": (b"pubspec.yaml",),
    b"htmlcov": _PYTHON,
    **dict.fromkeys((b".next", b".nuxt", b".svelte-kit", b".angular", b".astro"), _NODE),
    **dict.fromkeys((b"coverage", b"storybook-static"), _NODE),
}

_PYTHON_INSTALLERS = {
    b"uv.lock": "uv sync",
    b"poetry.lock": "poetry install",
    b"pdm.lock": "pdm sync",
    b"Pipfile.lock": "pipenv sync",
    b"requirements.txt": "pip install -r requirements.txt",
    b"pyproject.toml": "pip install -e .",
}
# For each folder of dependencies: the files that decide its content, and the command to install it.
_INSTALLERS = {
    b"node_modules": {
        b"pnpm-lock.yaml": "pnpm install",
        b"yarn.lock": "yarn install",
        b"bun.lock": "bun install",
        b"bun.lockb": "bun install",
        b"package-lock.json": "npm ci",
        b"package.json": "npm install",
    },
    b".venv": _PYTHON_INSTALLERS,
    b"venv": _PYTHON_INSTALLERS,
    b"env": _PYTHON_INSTALLERS,
    b"vendor": {b"composer.lock": "composer install", b"go.sum": "go mod vendor"},
    b"Pods": {b"Podfile.lock": "pod install"},
    b"deps": {b"mix.lock": "mix deps.get"},
}
_DECIDING = frozenset(name for files in _INSTALLERS.values() for name in files)


def has_rebuildable_name(name: bytes) -> bool:
    return name in _BY_NAME


def is_of_environment(path: bytes) -> bool:
    """Whether an absolute path is a part of a virtual environment, or one with nothing else."""
    parent, name = os_path.split(path)
    if name in ENVIRONMENT_PARTS and os_path.lexists(os_path.join(parent, ENVIRONMENT_MARKER)):
        return True
    with suppress(OSError):
        is_marked = os_path.lexists(os_path.join(path, ENVIRONMENT_MARKER))
        return is_marked and ENVIRONMENT_PARTS.issuperset(os.listdir(os_path.native(path)))
    return False


def marker_of(folder: bytes) -> bytes | None:
    """The marker that speaks for all of an absolute `folder`.

    A tool writes its marker first. One that came later says nothing of what was there already:
    people tag their own data to keep it out of backups.
    """
    for name in FOLDER_MARKERS:
        if os_path.lexists(marker := paths.join(folder, name)):
            earliest = birth_time(marker) - CLOCK_TICK * 1e9
            with suppress(OSError), os.scandir(folder) as listing:
                neighbours = islice(listing, _NEIGHBOURS_COMPARED)
                if all(birth_time(entry.path) >= earliest for entry in neighbours):
                    return name
    return None


def is_build_folder(path: bytes, exists: Exists) -> bool:
    """Ask only of an ignored folder: source can be called `build` too."""
    folder, name = paths.split(path)
    manifests = _PYTHON if name.endswith(b".egg-info") else _MANIFESTS.get(name, ())
    return any(exists(paths.join(folder, manifest)) for manifest in manifests)


def is_build_product(name: bytes) -> bool:
    """Ask only of an ignored file."""
    return name.endswith(_PRODUCTS)


def comes_back_by_itself(path: bytes) -> bool:
    """Whether a rebuildable path is one that nobody has to do anything about."""
    return is_build_product(path) or not _CACHES.isdisjoint(path.split(b"/"))


def dependencies_holding(path: bytes) -> bytes | None:
    """The folder of dependencies that a rebuildable path is, or lies in."""
    folders = reversed([path, *paths.ancestors(path)])
    return next((folder for folder in folders if paths.split(folder)[1] in _INSTALLERS), None)


def is_inside_dependencies(path: bytes) -> bool:
    """Whether a rebuildable path lies in a folder of dependencies, and is no cache."""
    return dependencies_holding(path) not in (None, path) and not comes_back_by_itself(path)


def dependencies_decided_by(path: bytes) -> list[bytes]:
    """The folders whose content a lockfile or manifest at `path` would decide."""
    folder, name = paths.split(path)
    if name not in _DECIDING:
        return []
    return [paths.join(folder, target) for target, files in _INSTALLERS.items() if name in files]


def install_command(dependencies: bytes, exists: Exists) -> str | None:
    folder, name = paths.split(dependencies)
    installers = _INSTALLERS[name].items()
    return next((command for file, command in installers if exists(paths.join(folder, file))), None)
