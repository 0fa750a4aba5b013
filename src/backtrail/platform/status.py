"""`os.stat` and its relatives, with the meaning that POSIX gives their answers."""

import sys

if sys.platform == "win32":
    from backtrail.platform.windows.status import fstat, lstat, stat
else:
    from os import fstat, lstat, stat

__all__ = ["fstat", "lstat", "stat"]
