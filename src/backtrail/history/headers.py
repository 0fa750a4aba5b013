"""Writes file headers as `git diff` does, so that git and other tools can read our patches."""

import os

from backtrail.record.model import FileDiff
from backtrail.store.nodes import Kind, Node

_ESCAPES = {7: rb"\a", 8: rb"\b", 9: rb"\t", 10: rb"\n", 13: rb"\r", 34: rb"\"", 92: rb"\\"}


def quote(path: bytes) -> bytes:
    """As git does with core.quotePath off: only what would break the format."""
    escaped = b"".join(
        _ESCAPES.get(byte) or (b"\\%03o" % byte if byte < 32 or byte == 127 else bytes([byte]))
        for byte in path
    )
    return path if escaped == path else b'"%s"' % escaped


def git_mode(node: Node | None) -> bytes | None:
    """None for what git would not list: nothing, a folder, or something uncovered."""
    if node is None or not node.has_content:
        return None
    return b"120000" if node.kind is Kind.LINK else b"100755" if node.mode & 0o100 else b"100644"


def header(file: FileDiff) -> bytes:
    """The `diff --git` line and the modes."""
    path = os.fsencode(file.path)
    lines = [b"diff --git %s %s" % (quote(b"a/" + path), quote(b"b/" + path))]
    old, new = git_mode(file.before), git_mode(file.after)
    if old is None and new:
        lines.append(b"new file mode " + new)
    elif new is None and old:
        lines.append(b"deleted file mode " + old)
    elif old and new and old != new:
        lines += [b"old mode " + old, b"new mode " + new]
    return b"\n".join(lines) + b"\n"


def file_names(file: FileDiff) -> bytes:
    """The `---` and `+++` lines that go before hunks."""
    path, lines = os.fsencode(file.path), b""
    for mark, side, node in ((b"---", b"a/", file.before), (b"+++", b"b/", file.after)):
        name = quote(side + path) if git_mode(node) else b"/dev/null"
        # The tab tells `patch` where a name with spaces ends.
        lines += b"%s %s%s\n" % (mark, name, b"\t" if b" " in name else b"")
    return lines
