"""Turns the values that commands use into real paths, and gathers them as `Effects`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from backtrail import os_path
from backtrail.platform.files import read_file
from backtrail.shell.globs import expand_glob
from backtrail.shell.model import Effects
from backtrail.shell.path_forms import IS_WINDOWS, is_device, root_of
from backtrail.shell.values import (
    BELOW,
    EVERY,
    MAX_PATH,
    STAR,
    UNKNOWN,
    Output,
    WorkLimit,
    is_sure,
    plain,
    without_marks,
)

_MAX_FILE = 32_000
_MAX_DEPTH = 200
_MAX_LINKS = 32
_MAX_RECIPES = 16_000


class Collector:
    """Its methods take absolute values, which may carry marks."""

    def __init__(self, home: str, cwd: str) -> None:
        self.home = home
        self.budget = WorkLimit()
        self._recipe_budget = WorkLimit(source=_MAX_RECIPES)
        self.effects = Effects()
        self.has_written = False
        """An earlier command may have changed the disk, so what is missing now may exist."""
        self.is_sure = True
        """False while commands are reported that probably do not run."""
        self._texts: dict[str, Output] = {}
        self._links: dict[str, str] = {}
        self._moved: dict[str, str] = {}
        """The source of each destination."""
        self._folders_made: set[str] = set()
        self._printed: dict[str, None] = {}
        self._real = cache(os_path.realpath)
        self.start = os_path.join(self._real(cwd), "")
        """The real folder that the line starts in, with a slash at its end."""

    @property
    def has_run_unknown(self) -> bool:
        """An earlier program may have written what it did not name."""
        return bool(self.effects.folders)

    def finish(self) -> Effects:
        effects = self.effects
        for paths in (effects.named, effects.folders, effects.emptied):
            paths[:] = dict.fromkeys(paths)
        effects.moves = [(source, destination) for destination, source in self._moved.items()]
        return effects

    def name(self, value: str) -> None:
        self.has_written = True
        if path := self.locate(value):
            self.effects.named.append(path)
        elif UNKNOWN in value:
            printed, self._printed = self._printed, {}
            for each in printed:
                self.suspect(each)

    def may_print(self, value: str) -> None:
        """An unknown output may name it, or what is in it. So may the next unknown target."""
        if self.budget.paths > 0 and value not in self._printed:
            self.budget.paths -= 1
            if os_path.lexists(self.locate(value)):
                self._printed[value] = None

    def overwrite(self, value: str, certain: bool = True) -> None:
        self.name(value)
        if certain and self.is_sure and is_sure(value) and value.startswith("/dev/"):
            self.effects.devices.append(plain(value))
        for path in self._candidates(value, follow=True):
            self.effects.named += [] if UNKNOWN in value else [path]
            sure = certain and self.is_sure and is_sure(value) and not os_path.isdir(path)
            self.effects.overwritten[path] = sure or self.effects.overwritten.get(path, False)
            if sure:
                self._texts.pop(path, None)

    def remove(self, value: str, certain: bool = True) -> None:
        self.name(value)
        sure = certain and self.is_sure and is_sure(value)
        for path in self._candidates(value, follow=False):
            self.effects.removed[path] = sure or self.effects.removed.get(path, False)
            if sure:
                self._forget_moves_into(path)
            if sure and EVERY in value and plain(value) == value.removesuffix(EVERY):
                self.effects.emptied.append(os_path.dirname(path))

    def read(self, value: str) -> None:
        if UNKNOWN in value or (path := self.locate(value, follow=True)):
            self.effects.read.append("" if UNKNOWN in value else path)

    def clean(self, value: str) -> None:
        if self.is_sure and is_sure(value) and (path := self.locate(value)):
            self.effects.cleaned.append(path)

    def change(self, value: str) -> None:
        """It may be changed in any way."""
        self.overwrite(value, certain=False)
        self.remove(value, certain=False)

    def suspect(self, value: str) -> None:
        """It is given to an unknown program."""
        self.name(value)
        path = self.locate(value, follow=True)
        if os_path.lexists(path) and not self.is_too_wide(path):
            self.change(value)

    def is_too_wide(self, path: str) -> bool:
        """Folders at the root, and around the line or the home folder, are no likely targets."""
        around, start = (self.start, self._real(self.home) + "/"), os_path.join(path, "")
        return path.count("/") < 2 or any(folder.startswith(start) for folder in around)

    def is_outside(self, path: str) -> bool:
        """Whether a real path is a likely target that is not below the line's own folder."""
        return not path.startswith(self.start) and not self.is_too_wide(path)

    @contextmanager
    def outside_only(self) -> Iterator[None]:
        """For recipes that may not run: their paths are possible, and no evidence about a project.

        They have a limit of their own, so that a long build cannot hide the rest of the line.
        """
        outer = self.effects, self.budget, self._moved
        self.effects, self.budget, self._moved = (inner := Effects()), self._recipe_budget, {}
        try:
            yield
        finally:
            self.effects, self.budget, self._moved = outer
        self.effects.named += filter(self.is_outside, inner.named)
        for path in filter(self.is_outside, inner.overwritten):
            self.overwrite(path, certain=False)
        for path in filter(self.is_outside, inner.removed):
            self.remove(path, certain=False)

    def move(self, source: str, destination: str, replaces: bool = True) -> None:
        old, new = self.locate(source), self.locate(destination)
        origin = self._moved.pop(old, old)
        is_whole = BELOW not in source
        self.remove(source.replace(EVERY, ""), certain=is_whole and UNKNOWN not in destination)
        self.remove(destination, certain=replaces and is_whole and not self.is_folder(destination))
        if old and new and is_whole:
            self._moved[new] = origin

    def _forget_moves_into(self, removed: str) -> None:
        """What is moved and then removed is lost."""
        self._moved.pop(removed, None)
        if len(self._moved) <= _MAX_LINKS:
            self._moved = {n: o for n, o in self._moved.items() if not n.startswith(removed + "/")}

    def run_in(self, cwd: str) -> None:
        if is_sure(cwd) and (path := self.locate(cwd, follow=True)):
            self.effects.folders.append(path)

    def make_folder(self, value: str) -> None:
        self.name(value)
        if path := self.locate(value):
            self._folders_made.add(path)

    def make_link(self, value: str, target: str) -> None:
        if len(self._links) < _MAX_LINKS and (path := self.locate(value)):
            self._links[path] = self.locate(os_path.join(os_path.dirname(path), target), True)

    def write_text(self, value: str, text: Output) -> None:
        """The line may go on to run or read the file."""
        self._texts[self.locate(value, follow=True)] = cache(text)

    def read_text(self, value: str) -> Output:
        """What the line has written there so far, or else the file, if it is small."""
        path = self.locate(value, follow=True)
        return (self._texts.get(path) if path else None) or (lambda: self._read_file(path))

    def is_folder(self, value: str) -> bool:
        path = self.locate(value, follow=True)
        return path in self._folders_made or os_path.isdir(path)

    def locate(self, value: str, follow: bool = False) -> str:
        """The real path, or "" if it is unknown or no file's. `follow` resolves a last link."""
        path = plain(value)
        if UNKNOWN in path or len(path) > MAX_PATH or path.count("/") > _MAX_DEPTH:
            return ""
        if not root_of(path) or is_device(path):
            return ""
        folder, name = os_path.split(path)
        if name in ("", ".", ".."):
            path, follow = self._real(path), True
        else:
            path = os_path.join(self._real(folder), name)
            # On Windows this also gives the name its true case and length.
            is_resolved = follow if os_path.islink(path) else IS_WINDOWS
            path = self._real(path) if is_resolved else path
        for link, target in self._links.items():
            if target and (path.startswith(link + "/") or (follow and path == link)):
                path = target + path[len(link) :]
        return "" if is_device(path) else path

    def follow_new_links(self, path: str) -> str:
        """Where to list a folder that may lie behind a link which the line itself makes."""
        return (self._links and self.locate(path, follow=True)) or path

    def _candidates(self, value: str, follow: bool) -> list[str]:
        """An unknown part of a name may be anything, where the rest narrows it down."""
        values = [value]
        if UNKNOWN in value:
            start, _, rest = plain(value).partition(UNKNOWN)
            wide = (root_of(start), "/tmp", self.home)
            if not wide[0] or (start.endswith("/") and os_path.normpath(start) in wide):
                return []
            pattern = start + STAR + rest.replace(UNKNOWN, STAR)
            values = [
                v for v in expand_glob(pattern, start, self.budget) if os_path.lexists(plain(v))
            ]
        return [path for each in values if (path := self.locate(each, follow))]

    def _read_file(self, path: str) -> str:
        if self.budget.characters <= 0:
            return UNKNOWN
        try:
            # Opening a pipe would block.
            if not os_path.isfile(path) or os_path.getsize(path) > _MAX_FILE:
                return UNKNOWN
            content = read_file(os.fsencode(path))
        except OSError:
            return UNKNOWN
        self.budget.characters -= len(content)
        return UNKNOWN if b"\0" in content else without_marks(os.fsdecode(content))
