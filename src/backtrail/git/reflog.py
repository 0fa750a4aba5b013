"""What HEAD's reflog says of how it moved."""

from hashlib import sha256
from typing import NamedTuple

from backtrail.git.program import Git

# Reflog actions that bring in existing commits. After a reset or a commit, the files that
# changed are the doing of whoever ran it.
_BRINGS_IN = (
    b"checkout",
    b"pull",
    b"merge",
    b"rebase",
    b"clone",
    b"initial pull",
    b"commit (merge)",
)
_MARK_ENTRIES = 8
_SEARCH_DEPTHS = (32, 4096)


class LogEntry(NamedTuple):
    commit: str
    time: bytes
    action: bytes


def read_log(git: Git, count: int) -> list[LogEntry]:
    """The newest first."""
    format = "--format=%H %gd %gs"
    lines = git.run("log", "-g", "-z", f"-n{count}", "--date=unix", format, "HEAD", "--").split(
        b"\0"
    )
    fields = (line.split(b" ", 2) for line in lines if line)
    return [LogEntry(commit.decode(), time, action) for commit, time, action in fields]


def _mark_of(log: list[LogEntry]) -> int:
    digest = sha256(repr(log[:_MARK_ENTRIES]).encode()).digest()
    return int.from_bytes(digest[:7]) if log else 0


def current_mark(git: Git) -> int:
    """Entries have no ids, so a place in the log is known by the entries that lead up to it."""
    return _mark_of(read_log(git, _MARK_ENTRIES))


def moves_since(git: Git, mark: int, start: str, end: str) -> list[tuple[str, str]] | None:
    """The commits between which HEAD was moved by bringing others in. None if the log is silent."""
    entries = _entries_since(git, mark) if end else []
    if entries is None or (entries[0].commit if entries else start) != end:
        return None
    moves: list[tuple[str, str]] = []
    old = start
    for new, _, action in reversed(entries):
        if action.startswith(_BRINGS_IN):
            continues = moves and moves[-1][1] == old
            moves.append((moves.pop()[0] if continues else old, new))
        old = new
    return [(old, new) for old, new in moves if old != new]


def _entries_since(git: Git, mark: int) -> list[LogEntry] | None:
    for depth in _SEARCH_DEPTHS:
        log = read_log(git, depth)
        for at in range(len(log) + (len(log) < depth)):
            if _mark_of(log[at : at + _MARK_ENTRIES]) == mark:
                return log[:at]
            # On a branch without commits, git shows no log although there may be one.
            if not mark and log[at].action.startswith(b"commit (initial)"):
                return log[: at + 1]
    return None
