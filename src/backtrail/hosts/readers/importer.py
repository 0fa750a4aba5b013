"""Finds the sessions that hosts have saved, and reads them into their projects' memory."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from backtrail import api, os_path
from backtrail.door import Progress
from backtrail.errors import BacktrailError, RefusedError, UsageError
from backtrail.git.repository import Repository
from backtrail.hosts import registry
from backtrail.hosts.readers.reader import SavedSession
from backtrail.settings import Places

_BATCH = 300
"""Items in one transaction. A running agent's hook may have to wait for one."""
_INDEXING_SECONDS = 0.05


class Found(NamedTuple):
    time: float
    """When it was last written."""
    host: str
    transcript: SavedSession
    root: Path | None
    """Of its workspace. None if the folder is gone, or cannot be one."""


@dataclass
class ImportCounts:
    added: int = 0
    damaged: int = 0
    """Lines that could not be read."""


def find(hosts: Iterable[str], places: Places, environment: Mapping[str, str]) -> list[Found]:
    """Oldest first, so that what a fork has copied goes to the session that said it."""
    root_of = cache(lambda folder: _root_of(folder, places))
    found = []
    for host in hosts:
        config = registry.installer(host, places, environment).folder
        for transcript in registry.reader(host).transcripts(config, environment):
            with suppress(OSError):
                time = transcript.time or os_path.getmtime(transcript.paths[-1])
                found.append(Found(time, host, transcript, root_of(transcript.folder)))
    return sorted(found, key=lambda one: one.time)


def _root_of(folder: str, places: Places) -> Path | None:
    """A folder that is gone, such as a worktree, belongs to the repository that it was in."""
    with suppress(RefusedError, OSError, ValueError):
        if (path := Path(folder)).is_absolute() and path.is_dir():
            return api.workspace_root(path, places)
        above = next((one for one in path.parents if (one / ".git").exists()), None)
        return api.workspace_root(above, places) if above and path.is_absolute() else None
    return None


def of_project(found: Iterable[Found], root: Path, places: Places) -> list[Found]:
    """Those in `root` and in its repository's other worktrees."""
    project_of = cache(
        lambda top: os_path.realpath(Repository(os_path.to_bytes(top), places).common)
    )
    return [one for one in found if one.root and project_of(one.root) == project_of(root)]


def run(
    found: list[Found], places: Places, progress: Progress
) -> Iterator[tuple[Found, ImportCounts | BacktrailError]]:
    """A workspace that cannot take its sessions, such as a paused one, does not stop the rest."""
    done = 0
    for root in dict.fromkeys(one.root for one in found if one.root):
        left = [one for one in reversed(found) if one.root == root]
        try:
            with api.open(root, home=places.home, service=False) as workspace:
                while left:
                    progress(done, len(found))
                    outcome = _read_into(workspace, left[-1])
                    done += 1
                    yield left.pop(), outcome
        except BacktrailError as error:
            done += len(left)
            yield from ((one, error) for one in left)
    progress(len(found), len(found))


def _read_into(workspace: api.Workspace, found: Found) -> ImportCounts:
    session, memory = found.transcript.session, workspace.memory
    reader = registry.reader(found.host)(workspace.root, session, found.transcript.folder)
    for path in found.transcript.paths:
        reader.read(path)
    outcome = ImportCounts(damaged=reader.damaged)
    try:
        for start in range(0, len(reader.items), _BATCH):
            items = reader.items[start : start + _BATCH]
            outcome.added += memory.add(
                session, items, host=found.host, branch=reader.branch, imported=True
            )
    except UsageError:
        # Its id is not text.
        outcome.damaged += 1
    while not memory.catch_up(_INDEXING_SECONDS):
        continue
    return outcome
