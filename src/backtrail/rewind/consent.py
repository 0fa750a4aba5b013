"""Decides how much of a plan the caller has agreed to: what is forced, and whether to abort."""

import os
from collections.abc import Collection, Iterable
from typing import NamedTuple, get_args

from msgspec.structs import replace

from backtrail.errors import UsageError
from backtrail.rewind.apply import CHANGED
from backtrail.rewind.model import OnConflict, Plan, PlannedFile, Request
from backtrail.store.nodes import same
from backtrail.text.causes.rewind import RewindCause


class Consent(NamedTuple):
    plan: Plan
    """With the stale files as conflicts."""
    stale: set[bytes]
    """What differs from the plan that was shown. It is never forced."""
    forced: set[bytes]
    aborts: bool


def consent_to(
    now: Plan,
    shown: Request | Plan,
    on_conflict: OnConflict,
    force: Collection[str],
    renames: Iterable[tuple[bytes, bytes]] = (),
) -> Consent:
    """A file is forced under both of its names in `renames`."""
    if on_conflict not in get_args(OnConflict):
        raise UsageError(RewindCause.BAD_ON_CONFLICT(value=on_conflict))
    stale = _stale_paths(shown, now) if isinstance(shown, Plan) else set()
    conflicts = {bare_path(file.path) for file in now.conflicts} - stale
    forced = conflicts if on_conflict == "force" else conflicts & set(map(bare_path, force))
    forced |= conflicts & {end for pair in renames if forced.intersection(pair) for end in pair}
    has_git_changed = isinstance(shown, Plan) and shown.git != now.git
    aborts = has_git_changed or (on_conflict == "abort" and bool(stale or conflicts - forced))
    if stale:
        files = [_as_stale(f) if bare_path(f.path) in stale else f for f in now.files]
        now = replace(now, files=files)
    return Consent(now, stale, forced, aborts)


def bare_path(shown: str) -> bytes:
    return os.fsencode(shown.removesuffix("/"))


def _as_stale(file: PlannedFile) -> PlannedFile:
    return replace(file, conflict=CHANGED, forceable=False)


def _stale_paths(shown: Plan, now: Plan) -> set[bytes]:
    before = {file.path: file for file in shown.files}
    return {
        bare_path(file.path)
        for file in now.files
        if (was := before.get(file.path)) is None
        or not (same(was.before, file.before) and same(was.after, file.after))
        or (file.conflict and was.conflict != file.conflict)
    }
