"""Runs a command as if nothing stood between it and the terminal."""

import sys

if sys.platform == "win32":
    from backtrail.platform.windows.children import exit_code as exit_code
    from backtrail.platform.windows.children import exit_like as exit_like
    from backtrail.platform.windows.children import run_child as run_child
else:
    from backtrail.platform.posix.children import exit_code as exit_code
    from backtrail.platform.posix.children import exit_like as exit_like
    from backtrail.platform.posix.children import run_child as run_child
