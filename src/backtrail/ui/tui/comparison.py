"""Compares a past state with the present. The walk is done here, not under the engine's lock."""

import asyncio
import time
from itertools import islice

from backtrail.api import Workspace
from backtrail.history.reader import Reader
from backtrail.record import summary
from backtrail.record.model import FileDiff
from backtrail.store.entries import Snapshot
from backtrail.store.fingerprints import is_data
from backtrail.store.nodes import Node, same

_PATHS_AT_ONCE = 100
_SHARE_SPENT_LOOKING = 0.02


class ComparisonWithNow:
    def __init__(self, workspace: Workspace) -> None:
        self._lookups = workspace.lookups
        self._reader = Reader(workspace.lookups)
        self._next_look = 0.0

    def _look(self) -> Snapshot:
        started = time.monotonic()
        now = self._lookups.present()
        self._next_look = started + (time.monotonic() - started) / _SHARE_SPENT_LOOKING
        return now

    async def since(
        self, entry: int, step: int | None, before: bool, exact: bool
    ) -> list[FileDiff]:
        """Unless `exact`, the present may be somewhat old: looking can mean a whole scan."""
        if exact or time.monotonic() > self._next_look:
            now = await asyncio.to_thread(self._look)
        else:
            now = await asyncio.to_thread(self._lookups.present, look=False)
        then = await asyncio.to_thread(self._lookups.moment, entry, before=before, step=step)
        walk, found = self._reader.differences(then.root, now.root), []
        # In slices, so that it stops soon after the cursor has moved on.
        while some := await asyncio.to_thread(lambda: list(islice(walk, _PATHS_AT_ONCE))):
            found += some
        found.sort(key=lambda difference: difference.path)
        data = list({node for d in found for node in d[1:] if node and is_data(node)})
        copies = await asyncio.to_thread(lambda: list(self._reader.with_copies(data)))
        copy_of: dict[Node | None, Node] = dict(zip(data, copies, strict=True))
        files = (
            FileDiff(
                summary.display_path(d),
                copy_of.get(d.before, d.before),
                copy_of.get(d.after, d.after),
            )
            for d in summary.worth_listing(found)
        )
        # Data that was put back has a new fingerprint.
        return [file for file in files if not same(file.before, file.after)]
