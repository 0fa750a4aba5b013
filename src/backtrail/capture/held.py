"""Holds the data that has no copy while steps run, and copies what is then destroyed."""

import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import closing

from backtrail.capture.data import DataCopier
from backtrail.errors import BacktrailError, explained
from backtrail.platform.folders import FileHandle
from backtrail.platform.holding import Holder
from backtrail.platform.stamps import read_stamp
from backtrail.settings import Settings
from backtrail.store.contents import WHOLE_BYTES, Put, put_chunks
from backtrail.store.copies import DataFile
from backtrail.store.fingerprints import identity_at, identity_of, status_of
from backtrail.store.nodes import Kind, Node
from backtrail.store.objects import Objects
from backtrail.store.writer import Writer
from backtrail.text.causes.capture import CaptureCause


class HeldData:
    def __init__(
        self, holder: Holder, copier: DataCopier, objects: Objects, settings: Callable[[], Settings]
    ) -> None:
        self._settings = settings
        self.covers: object = None
        """The caller's name for what is held, so that it can tell when nothing has changed."""
        self._holder = holder
        self._copier = copier
        self._objects = objects

    def hold(self, files: list[DataFile]) -> list[DataFile]:
        """Hold just these, and return those that could not be. The largest come first."""
        largest_first = sorted(files, key=lambda file: -file.node.size)
        refused = self._holder.hold({_key(file): file.path for file in largest_first})
        return [file for file in reversed(largest_first) if _key(file) in refused]

    def release(self) -> None:
        self.covers = None
        self._holder.hold({})

    def room(self) -> int:
        """How many more bytes may be rescued."""
        taken = self._copier.copies.rescued_bytes()
        free = shutil.disk_usage(self._objects.database.home).free
        share = int((free + taken) * self._settings().rescue_disk_percent / 100)
        return min(share - taken, self._objects.room())

    def rescue(self, destroyed: list[tuple[DataFile, bool]]) -> None:
        """Copy each file from its hold, or note why not. The flag says that it is still there."""
        room, saved, lost = self.room(), [], []
        names = Counter(_key(file) for file, _ in destroyed)
        with closing(Writer(self._objects)) as writer:
            try:
                with explained():
                    for file, in_place in sorted(destroyed, key=lambda pair: pair[0].node.size):
                        outcome = self._read(file, in_place, names[_key(file)], room, writer)
                        if isinstance(outcome, Node):
                            saved.append((file, outcome))
                            room -= file.node.size
                        else:
                            lost.append((file, outcome))
                    writer.flush()
            except BacktrailError as error:
                # The step must still go on record, and say what it destroyed.
                cause = CaptureCause.RESCUE_FAILED(error=error.message)
                saved, lost = [], [(file, cause) for file, _ in destroyed]
        with self._objects.database.transaction(durable=bool(saved)):
            self._copier.keep(saved, rescued=True)
            self._copier.copies.note_lost(lost)

    def _read(
        self, file: DataFile, in_place: bool, names_gone: int, room: int, writer: Writer
    ) -> Node | str:
        if held := self._holder.open(_key(file)):
            with held[0] as handle:
                if held[1] or _is_intact(handle, file):
                    if file.node.size > room:
                        return CaptureCause.NO_ROOM_TO_RESCUE()
                    previous = self._copier.copies.latest_at(file.path)
                    node = _read_whole(handle, file.node, names_gone, writer.put_after(previous))
                    if held[1] or _is_intact(handle, file):
                        return node
        elif not in_place:
            return CaptureCause.DELETED_UNHELD()
        if self._copier.is_within_budget(file):
            return CaptureCause.OVERWRITTEN_UNCOPIED()
        return CaptureCause.OVERWRITTEN_OVER_BUDGET()


def _key(file: DataFile) -> bytes:
    return identity_of(file.node) or b""


def _is_intact(handle: FileHandle, file: DataFile) -> bool:
    return identity_at(read_stamp(handle.own_stamp())) == _key(file)


def _read_whole(handle: FileHandle, data: Node, names_gone: int, put: Put) -> Node:
    if data.size > WHOLE_BYTES:
        digest, size = put_chunks(handle.stream(), put)
    else:
        content = handle.read(data.size)
        digest, size = put(content), len(content)
    stamp, attributes = handle.inspect()
    names = names_gone + read_stamp(stamp).links
    links = (status_of(data)[0], names) if names > 1 else None
    return Node(Kind.FILE, data.mode, size, digest, attributes=attributes, links=links)
