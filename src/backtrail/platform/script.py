"""The `backtrail` script that an installer generated."""

import posix
import sys

assert sys.platform != "win32"

_NEEDING_RE = (b"import re\n", b"    sys.argv[0] = re.sub(")


def drop_slow_import() -> None:
    """Older versions of pip import `re` there to strip ".exe", which slows a command by half.

    A script of our own would not need it, but pip gives those a first line that fails under a
    long path or one with a space. Only a virtual environment's script is touched.
    """
    folder = f"{sys.prefix}/bin"
    if sys.prefix == sys.base_prefix or not posix.access(folder, posix.W_OK):
        return
    # Loaded only now: where the script cannot be changed, every command comes here.
    from contextlib import suppress
    from pathlib import Path

    from backtrail.platform.files import write_atomically

    script = Path(folder, "backtrail")
    with suppress(OSError):
        lines = script.read_bytes().splitlines(keepends=True)
        kept = [line for line in lines if not line.startswith(_NEEDING_RE)]
        if len(kept) == len(lines) - len(_NEEDING_RE):
            write_atomically(script, b"".join(kept))
