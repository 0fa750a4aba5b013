"""Asks the system which names changed. It is polled only around steps, so idling is free."""

import sys

if sys.platform == "win32":
    from backtrail.platform.windows.watcher import Watcher as Watcher
else:
    from backtrail.platform.posix.watcher import Watcher as Watcher
