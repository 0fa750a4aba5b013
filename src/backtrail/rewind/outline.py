"""What the planner has decided for each path."""

from dataclasses import dataclass, field

from backtrail import paths
from backtrail.rewind.mover import Move
from backtrail.store.nodes import Node


@dataclass
class Outline:
    targets: dict[bytes, Node | None] = field(default_factory=dict)
    moves: dict[bytes, Move] = field(default_factory=dict)
    """By destination. Both of a move's paths are in `targets` too."""
    merged: set[bytes] = field(default_factory=set)
    conflicts: dict[bytes, str] = field(default_factory=dict)
    missing: dict[bytes, str] = field(default_factory=dict)
    """Skipped for a cause that forcing does not remove, but that may go away."""
    uncovered: dict[bytes, str] = field(default_factory=dict)
    lost: dict[bytes, str] = field(default_factory=dict)
    kept: dict[bytes, str] = field(default_factory=dict)
    rebuildable: set[bytes] = field(default_factory=set)
    """Dependencies and build output that were deleted or changed."""
    occupied: set[bytes] = field(default_factory=set)
    """Folders that would go, but hold something that stays."""
    in_place: set[bytes] = field(default_factory=set)
    linked_to: dict[bytes, bytes] = field(default_factory=dict)
    """As in `Action`."""
    remarks: list[str] = field(default_factory=list)

    def left_pending(self) -> set[bytes]:
        left = {*self.conflicts, *self.missing}
        return left | (self.occupied & {f for path in left for f in paths.ancestors(path)})

    def refuse(self, path: bytes, reason: str) -> None:
        self.targets.pop(path, None)
        self.conflicts.setdefault(path, reason)
