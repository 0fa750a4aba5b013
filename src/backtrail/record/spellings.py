"""Edit tools and file systems take some paths to mean a file that is spelled otherwise."""

import os
import unicodedata

_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def loose_names(path: bytes) -> list[str]:
    """Without case, Unicode forms, curly quotes, a mention's "@", or what FAT drops at the end."""
    text = unicodedata.normalize("NFKC", os.fsdecode(path)).casefold().translate(_QUOTES)
    return [name for part in text.split("/") if (name := part.lstrip("@").rstrip(". "))]


def may_mean(given: bytes, path: bytes) -> bool:
    """Gemini CLI also searches the folders below for a file that is not where it was said to be."""
    wanted, names = loose_names(given), loose_names(path)
    rest = iter(names)
    return bool(wanted) and wanted[-1:] == names[-1:] and all(name in rest for name in wanted)


def may_lead_to(folder: bytes, given: bytes) -> bool:
    names = loose_names(folder)
    return names == loose_names(given)[:-1][: len(names)]
