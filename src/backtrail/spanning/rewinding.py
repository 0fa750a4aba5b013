"""Plans and applies a rewind in every workspace that has a share of it, as one."""

import time
from collections.abc import Callable, Collection
from typing import Any, cast

from msgspec.structs import replace

from backtrail import os_path
from backtrail.door import Call
from backtrail.errors import BacktrailError
from backtrail.operations import RewinderOperations
from backtrail.record.model import PathReason
from backtrail.rewind.consent import Consent, bare_path, consent_to
from backtrail.rewind.division import RewindDivision, Share
from backtrail.rewind.model import Hunk, OnConflict, Plan, Request, Result, Rollback
from backtrail.spanning.joining import Joiner
from backtrail.spanning.peers import Peers
from backtrail.store.spans import EntryKey
from backtrail.text.causes.rewind import RewindCause


class SpanningRewinder(RewinderOperations):
    def __init__(self, send: Callable[[Call], Any], peers: Peers) -> None:
        super().__init__(send)
        self._peers = peers
        self._joiner = Joiner(peers.own_root)

    def _of(self, share: Share) -> RewinderOperations:
        return self._peers.rewinder(share.root) if share.root else RewinderOperations(self._send)

    def _plans(self, division: RewindDivision) -> list[tuple[Share, Plan]]:
        return [(share, self._of(share).plan(share.request)) for share in division.shares]

    def plan(self, request: Request) -> Plan:
        """What `request` would do now. It changes no file."""
        if (division := self.divide(request)) is None:
            return super().plan(request)
        return self._joiner.plan(division, self._plans(division))

    def hunks(self, request: Rollback, *, private: bool = False) -> list[Hunk]:
        """What `request` would undo, piece by piece. Put the ids of those to keep in `keep`."""
        if (division := self.divide(request)) is None:
            return super().hunks(request, private=private)
        return [
            self._joiner.hunk(division, share, hunk)
            for share in division.shares
            for hunk in self._of(share).hunks(cast(Rollback, share.request), private=private)
        ]

    def apply(
        self,
        what: Request | Plan,
        on_conflict: OnConflict = "abort",
        force: Collection[str] = (),
    ) -> Result:
        """Carry out a request, or exactly a plan: what has changed since that is never forced.

        `force` names single conflicts to force; `on_conflict` decides the others.
        """
        if (division := self.divide(what.request if isinstance(what, Plan) else what)) is None:
            return super().apply(what, on_conflict, force)
        plans = self._plans(division)
        consent = consent_to(self._joiner.plan(division, plans), what, on_conflict, force)
        if consent.aborts:
            return Result(consent.plan, aborted=True)
        start = Result(consent.plan, skipped=list(division.missing))
        results: list[tuple[Share, Result]] = []
        number = time.time_ns()
        for share, plan in plans:
            try:
                is_outdated = any(_may_change(done.plan, plan) for _, done in results)
                plan = self._of(share).plan(share.request) if is_outdated else plan
                result = self._apply_share(share, plan, on_conflict, consent)
            except BacktrailError as error:
                if not results:
                    raise
                start.failed.append(PathReason(self._joiner.path(share, "."), str(error)))
                continue
            if result.aborted:
                reason = RewindCause.GIT_JUST_CHANGED()
                start.skipped.append(PathReason(self._joiner.path(share, "."), reason))
            results.append((share, result))
            if result.entry:
                self.tie(EntryKey(share.workspace, result.entry), number)
        return self._joiner.result(start, results)

    def _apply_share(
        self, share: Share, plan: Plan, on_conflict: OnConflict, consent: Consent
    ) -> Result:
        """What a plan does not list is skipped. It is too late to abort."""
        names = {f.path: bare_path(self._joiner.path(share, f.path)) for f in plan.files}
        return self._of(share).apply(
            replace(plan, files=[f for f in plan.files if names[f.path] not in consent.stale]),
            "force" if on_conflict == "force" else "skip",
            [path for path, name in names.items() if name in consent.forced],
        )


def _may_change(one: Plan, other: Plan) -> bool:
    """Whether applying one may change the other: through shared refs, or by an absolute path."""
    return bool(one.git) or any(os_path.isabs(file.path) for file in (*one.files, *other.files))
