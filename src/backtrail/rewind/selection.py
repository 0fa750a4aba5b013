"""What a request comes to: moves for paths, and marks for the timeline."""

from collections import defaultdict
from dataclasses import dataclass, field

from backtrail import paths
from backtrail.rewind.model import Request
from backtrail.rewind.plan import Transition
from backtrail.store.entries import EntryKind, EntryRow
from backtrail.store.nodes import is_folder
from backtrail.store.rewinds import UndoneFlag


@dataclass
class Selection:
    request: Request
    kind: EntryKind
    subjects: list[EntryRow]
    session: str | None
    tops: set[bytes] = field(default_factory=set)
    """The paths that the request is limited to, if any."""
    moves: dict[bytes, list[Transition]] = field(default_factory=lambda: defaultdict(list))
    marks: list[UndoneFlag] = field(default_factory=list)
    unnamed: set[bytes] = field(default_factory=set)
    uncovered: dict[bytes, str] = field(default_factory=dict)
    kept: dict[bytes, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    model_root: bytes | None = None
    """A tree that shows what folders were like, should one have to be made again."""

    def includes(self, path: bytes) -> bool:
        return not self.tops or paths.is_within(path, self.tops)

    def pins(self) -> set[bytes]:
        """So that the safety snapshot holds every path concerned, ignored or not."""
        return {
            path + b"/" if any(is_folder(m.source) or is_folder(m.target) for m in moves) else path
            for path, moves in self.moves.items()
        }
