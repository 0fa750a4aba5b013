"""The input of `apply_patch`, an edit tool that Codex and OpenCode share."""

import re

_HEADER = re.compile(r"^[^\S\n]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.+)$", re.MULTILINE)


def patched_paths(patch: str) -> tuple[str, ...]:
    return tuple(path.strip() for path in _HEADER.findall(patch))
