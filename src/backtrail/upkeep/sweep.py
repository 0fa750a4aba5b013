"""Deletes the objects that nothing needs, in slices so short that no capture waits long."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from backtrail.errors import DamagedObjectError
from backtrail.store.database import Database
from backtrail.store.objects import PACK_BYTES, Objects, Pack, digest_of, make_pack
from backtrail.upkeep.mark import Marker
from backtrail.upkeep.rebasing import DeltaSweeper

_WORTH_REWRITING = 0.25
"""The dead share from which a pack is rewritten even by a sweep that is not thorough."""
_SLICE_BYTES = 1 << 20
_SLICE_OBJECTS = 2000


class Swept(NamedTuple):
    scanned: int
    freed: int


class _Member(NamedTuple):
    digest: bytes
    start: int
    size: int


def sweep(database: Database, thorough: bool) -> Swept:
    """A thorough sweep leaves no dead byte in a pack, a delta's base, a free page or the WAL."""
    sweeper = _Sweeper(database)
    scanned, freed = Objects(database).count(), sweeper.run(thorough)
    # Meanwhile a capture may have built on a base that is to go, so look again.
    while thorough and sweeper.deltas.rebase():
        freed += sweeper.run(thorough)
    database.empty_wal(wait=thorough)
    return Swept(scanned, freed)


_Slice = dict[int, list[_Member]]


class _Sweeper:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._objects = Objects(database)
        self.deltas = DeltaSweeper(database, Marker(database))

    def run(self, thorough: bool) -> int:
        """Returns the objects freed."""
        freed = self.deltas.delete_unneeded()
        # Deleting comes first, because rewriting needs room on a disk that may be nearly full.
        for slices in self._survey(thorough):
            freed += sum(map(self._replace, slices))
            self._database.shrink()
        return freed

    def _survey(self, thorough: bool) -> tuple[list[_Slice], list[_Slice]]:
        """The packs to delete, and those to rewrite."""
        objects, is_needed = self._objects, self.deltas.is_needed
        # Objects only ever move into newer packs, so these gain no member from here on.
        sizes = objects.pack_sizes()
        self.deltas.catch_up()
        live_bytes: dict[int, int] = defaultdict(int)
        for pack, digest, _, size in objects.members():
            if is_needed(digest):
                live_bytes[pack] += size
        share = 1 if thorough else 1 - _WORTH_REWRITING
        doomed: _Slice = {
            pack: []
            for pack, size in sizes.items()
            if pack not in live_bytes or live_bytes[pack] < size * share
        }
        for pack, digest, start, size in objects.members() if doomed else ():
            if pack in doomed:
                doomed[pack].append(_Member(digest, start, size))
        empty = {pack: members for pack, members in doomed.items() if pack not in live_bytes}
        mixed = {pack: members for pack, members in doomed.items() if pack in live_bytes}
        return list(_slices(empty, sizes)), list(_slices(mixed, sizes))

    def _replace(self, packs: _Slice) -> int:
        """Move what is live into new packs and delete these. Returns the objects freed."""
        database = self._database
        self.deltas.catch_up()
        moved: set[bytes] = set()
        new = self._repack(packs, moved)
        with database.excluding_users():
            self.deltas.catch_up()
            new += self._repack(packs, moved)
            members = [(m.digest, pack) for pack, in_pack in packs.items() for m in in_pack]
            with database.transaction():
                self._objects.forget(members)
                self._objects.write(new)
                self._objects.delete_packs(packs)
        database.give_way()
        return sum(not self.deltas.is_needed(digest) for digest, _ in members)

    def _repack(self, packs: _Slice, moved: set[bytes]) -> list[Pack]:
        """New packs of the live members that are not in `moved`. Damaged ones are left behind."""
        new, loose, size, is_needed = [], {}, 0, self.deltas.is_needed
        for pack, members in packs.items():
            wanted = [m for m in members if is_needed(m.digest) and m.digest not in moved]
            with suppress(DamagedObjectError):
                for digest, start, length in sorted(wanted, key=lambda member: member.start):
                    data = self._objects.unpack(pack)[start : start + length]
                    if digest_of(data) == digest:
                        loose[digest], size = data, size + length
            moved.update(member.digest for member in wanted)
            if size >= PACK_BYTES:
                new.append(make_pack(loose))
                loose, size = {}, 0
        return [*new, make_pack(loose)] if loose else new


def _slices(packs: _Slice, sizes: dict[int, int]) -> Iterator[_Slice]:
    current: _Slice = {}
    size = objects = 0
    for pack, members in packs.items():
        current[pack] = members
        size, objects = size + sizes[pack], objects + len(members)
        if size >= _SLICE_BYTES or objects >= _SLICE_OBJECTS:
            yield current
            current, size, objects = {}, 0, 0
    if current:
        yield current
