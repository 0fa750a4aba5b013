"""Removes what the user has put between `<private>` tags."""

import re

REMOVED = "[private]"
# A tag that stands alone between backticks is only being talked about.
_TAG = re.compile(r"`</?private>`|<(/?)private\s*+>", re.IGNORECASE)


def without_private(text: str) -> str:
    """Tags may nest, and one that is never closed hides the rest."""
    kept, start, depth = [], 0, 0
    for tag in _TAG.finditer(text):
        if tag[1] == "":
            if not depth:
                kept += [text[start : tag.start()], REMOVED]
            depth += 1
        elif tag[1] and depth:
            depth, start = depth - 1, tag.end()
    return "".join(kept) + ("" if depth else text[start:])
