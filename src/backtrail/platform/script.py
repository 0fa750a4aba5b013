"""The `backtrail` script that an installer generated."""

import sys
from contextlib import suppress
from pathlib import Path

from backtrail.platform.files import write_atomically

_NEEDING_RE = (b"import re\n", b"    sys.argv[0] = re.sub(")


def drop_slow_import(script: str) -> None:
    """Older versions of pip import `re` there to strip ".exe", which slows a command by half.

    A script of our own could not do without it: pip gives those a first line that fails under a
    long path or one with a space. Only a virtual environment's script is touched.
    """
    path = Path(script)
    with suppress(OSError):
        if (
            sys.prefix != sys.base_prefix
            and path.resolve() == Path(sys.prefix, "bin/backtrail").resolve()
        ):
            lines = path.read_bytes().splitlines(keepends=True)
            kept = [line for line in lines if not line.startswith(_NEEDING_RE)]
            if len(kept) == len(lines) - len(_NEEDING_RE):
                write_atomically(path, b"".join(kept))
