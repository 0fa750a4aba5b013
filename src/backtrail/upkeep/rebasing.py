"""Deletes the deltas that nothing needs, and builds the others on content that is still needed."""

from collections import Counter
from collections.abc import Iterable, Iterator

from backtrail.errors import DamagedObjectError
from backtrail.store.database import Database
from backtrail.store.deltas import pack_against
from backtrail.store.objects import Delta, Objects
from backtrail.upkeep.mark import Marker

_DELETED_AT_ONCE = 500


class DeltaSweeper:
    """A writer may reuse any listed object, so no base may go while a delta of it is listed."""

    def __init__(self, database: Database, marker: Marker) -> None:
        self._database = database
        self._objects = Objects(database)
        self._marker = marker
        self._deltas: dict[int, Delta] = {}
        self._dependents: Counter[bytes] = Counter()
        self._last_pack = 0
        self._heirs: dict[bytes, tuple[bytes, int]] = {}
        """For an unneeded base, the first object rebuilt from it, with that one's generation."""

    def catch_up(self) -> None:
        self._marker.catch_up()
        for pack, delta in self._objects.deltas_after(self._last_pack):
            self._deltas[pack], self._last_pack = delta, pack
            self._dependents.update(delta.bases)

    def is_needed(self, digest: bytes) -> bool:
        return digest in self._marker.live or self._dependents[digest] > 0

    def delete_unneeded(self) -> int:
        """Returns how many objects went."""
        self.catch_up()
        live, freed = self._marker.live, 0
        listed = self._objects.listed_delta_packs()
        doomed = [p for p, d in self._oldest_first() if d.digest not in live or p not in listed]
        while doomed:
            some, doomed = doomed[-_DELETED_AT_ONCE:], doomed[:-_DELETED_AT_ONCE]
            with self._database.excluding_users():
                self.catch_up()
                with self._database.transaction():
                    for pack in reversed(some):
                        if pack not in listed or not self.is_needed(self._deltas[pack].digest):
                            freed += pack in listed
                            self._delete(pack)
            self._database.give_way()
        return freed

    def rebase(self) -> bool:
        """Store anew each needed delta that has an unneeded base. Whether there was any."""
        self.catch_up()
        live, objects = self._marker.live, self._objects
        orphans = [
            (pack, delta)
            for pack, delta in self._oldest_first()
            if delta.digest in live and not live.issuperset(delta.bases)
        ]
        for pack, (digest, generation, bases) in orphans:
            unneeded: set[bytes] = set()
            try:
                stand_ins = list(self._stand_ins(bases, generation, unneeded))
                new = [pack_against(objects, digest, objects.get(digest), stand_ins, generation)]
            except DamagedObjectError:
                new = []
            with self._database.excluding_users(), self._database.transaction():
                self._delete(pack)
                objects.write(new)
            for base in unneeded if new else ():
                self._heirs.setdefault(base, (digest, generation if new[0].delta else 0))
            self._database.give_way()
        return bool(orphans)

    def _stand_ins(
        self, bases: Iterable[bytes], generation: int, unneeded: set[bytes]
    ) -> Iterator[bytes]:
        """Needed objects that resemble `bases`. An earlier generation rules out a cycle."""
        for base in bases:
            if base in self._marker.live:
                yield base
            elif base not in unneeded:
                unneeded.add(base)
                if (heir := self._heirs.get(base)) and heir[1] < generation:
                    yield heir[0]
                elif delta := self._objects.delta_of(base):
                    yield from self._stand_ins(delta.bases, generation, unneeded)

    def _oldest_first(self) -> list[tuple[int, Delta]]:
        return sorted(self._deltas.items(), key=lambda item: item[1].generation)

    def _delete(self, pack: int) -> None:
        delta = self._deltas.pop(pack)
        self._objects.forget([(delta.digest, pack)])
        self._objects.delete_packs([pack])
        self._dependents.subtract(delta.bases)
