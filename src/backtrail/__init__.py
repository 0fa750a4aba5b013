"""Undo and memory for coding agents. Start with `backtrail.open(path)`.

Names load on first use: hooks import this package, and have no millisecond to spare.
"""

__version__ = "0.2.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from backtrail.api import ConflictError, Workspace, open, plan_recovery, recover
    from backtrail.errors import BacktrailError
    from backtrail.record.model import Entry, FileChange, FileDiff, Outcome, Patch, ToolCall
    from backtrail.rewind.model import Plan, Redo, Restore, Result, Rollback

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
    "plan_recovery",
    "recover",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'backtrail' has no attribute {name!r}")
        from backtrail import api
        from backtrail.record import model

        return getattr(model if hasattr(model, name) else api, name)
