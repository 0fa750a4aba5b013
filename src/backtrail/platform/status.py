"""`os.stat` and its relatives, with the meaning that POSIX gives their answers."""

import sys

if sys.platform == "win32":
    from backtrail.platform.windows.status import Result, fstat, lstat, stat
else:
    from os import fstat, lstat, stat
    from os import stat_result as Result

__all__ = ["Result", "fstat", "lstat", "stat"]
