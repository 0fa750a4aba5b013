"""Parses shell source with tree-sitter-bash."""

import re
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from backtrail.shell.values import DOUBT, MAX_SOURCE

HEREDOCS = "/dev/heredoc/"
_MAX_UNCLOSED = 8
_BASH = Language(tree_sitter_bash.language())
_HEREDOC = re.compile(r"""(?<!<)<<-?[ \t]{0,8}(\\|['"]|)([\w.-]{1,64})(?:(?<!\\)\1)?""")
_CONTINUED_WORD = re.compile(r"(?<=[^\s\\])\\\n(?=\S)")
_EXTENDED_GLOB = re.compile(rb"[!@+*?]\([^()\s;&]{1,200}\)")


class Heredoc(NamedTuple):
    body: str
    expands: bool


def parse(source: str, heredocs: list[Heredoc]) -> tuple[Node, bool]:
    """The tree, and whether it holds all of the source. Here-documents are added to the list."""
    # The grammar splits a word at a line continuation.
    encoded = _CONTINUED_WORD.sub("", _cut_heredocs(source, heredocs)).encode(
        errors="surrogateescape"
    )
    fits = len(encoded) <= MAX_SOURCE
    if not fits:
        # Half a word would be another path.
        encoded = encoded[: max(0, *(encoded.rfind(gap, 0, MAX_SOURCE) for gap in (b" ", b"\n")))]
    root = Parser(_BASH).parse(encoded).root_node
    is_whole = fits and not root.has_error
    if root.has_error and _EXTENDED_GLOB.search(encoded):
        # The grammar fails on `rm !(keep)`, which may match what `*` does.
        root = Parser(_BASH).parse(_EXTENDED_GLOB.sub(f"*{DOUBT}".encode(), encoded)).root_node
    return root, is_whole


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="surrogateescape")


def _cut_heredocs(source: str, heredocs: list[Heredoc]) -> str:
    """Each becomes a redirection from `HEREDOCS`, with its place in the list.

    The grammar takes quadratic time over their bodies, and fails on `<<END; next` and on two in
    one line.
    """
    kept: list[str] = []
    position = unclosed = size = 0
    while unclosed < _MAX_UNCLOSED and size < MAX_SOURCE:
        first = _HEREDOC.search(source, position, position + MAX_SOURCE)
        line_end = source.find("\n", first.end()) + 1 if first else 0
        if not first or not line_end:
            break
        body_start = line_end
        for opening in _HEREDOC.finditer(source, first.start(), line_end):
            ending = re.compile(rf"^\t*{re.escape(opening[2])}\r?$", re.M)
            if closing := ending.search(source, body_start):
                kept.append(f"{source[position : opening.start()]}<{HEREDOCS}{len(heredocs)} ")
                size += len(kept[-1])
                heredocs.append(Heredoc(source[body_start : closing.start()], not opening[1]))
                position, body_start = opening.end(), closing.end() + 1
            elif (unclosed := unclosed + 1) == _MAX_UNCLOSED:
                break
        kept.append(source[position:line_end])
        size += len(kept[-1])
        position = body_start
    return "".join(kept) + source[position:]
