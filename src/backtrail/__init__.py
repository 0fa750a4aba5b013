"""Undo and memory for coding agents. Start with `backtrail.open(path)`.

Names load on first use: hooks import this package, and have no millisecond to spare.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from backtrail.api import (
        BacktrailError,
        ConflictError,
        Entry,
        FileChange,
        FileDiff,
        Outcome,
        Patch,
        Plan,
        Redo,
        Restore,
        Result,
        Rollback,
        ToolCall,
        Workspace,
        open,
    )

__all__ = [
    "BacktrailError",
    "ConflictError",
    "Entry",
    "FileChange",
    "FileDiff",
    "Outcome",
    "Patch",
    "Plan",
    "Redo",
    "Restore",
    "Result",
    "Rollback",
    "ToolCall",
    "Workspace",
    "open",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'backtrail' has no attribute {name!r}")
        import backtrail.api

        return getattr(backtrail.api, name)
