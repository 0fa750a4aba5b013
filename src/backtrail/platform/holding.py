"""Keeps the content of files readable after they are deleted, where the system can."""

import sys

if sys.platform == "win32":
    from backtrail.platform.windows.holding import Holder as Holder
else:
    from backtrail.platform.posix.holding import Holder as Holder
