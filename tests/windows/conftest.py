"""These run on Windows, or under Wine by `scripts/wine.py test`."""

import sys

if sys.platform != "win32":
    collect_ignore_glob = ["test_*.py"]
