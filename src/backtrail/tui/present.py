"""Compares a past state with the present. The walk is done here, not under the engine's lock."""

import asyncio
import time
from itertools import islice

from backtrail.api import Workspace
from backtrail.timeline import summary
from backtrail.timeline.model import FileDiff
from backtrail.timeline.reading import Reader

_PATHS_AT_ONCE = 100
_SECONDS_BETWEEN_LOOKS = 5


class Present:
    def __init__(self, workspace: Workspace) -> None:
        self._inquiry = workspace.inquiry
        self._reader = Reader(workspace.inquiry)
        self._looked = 0.0

    async def since(
        self, entry: int, step: int | None, before: bool, exact: bool
    ) -> list[FileDiff]:
        """Unless `exact`, the present may be a few seconds old: looking can mean a whole scan."""
        look = exact or time.monotonic() - self._looked > _SECONDS_BETWEEN_LOOKS
        self._looked = time.monotonic() if look else self._looked
        now = await asyncio.to_thread(self._inquiry.present, look)
        then = await asyncio.to_thread(self._inquiry.moment, entry, before=before, step=step)
        walk, found = self._reader.differences(then.root, now.root), []
        # In slices, so that it stops soon after the cursor has moved on.
        while some := await asyncio.to_thread(lambda: list(islice(walk, _PATHS_AT_ONCE))):
            found += some
        found.sort(key=lambda difference: difference.path)
        return [
            FileDiff(summary.display_path(difference), difference.before, difference.after)
            for difference in summary.worth_listing(found)
        ]
