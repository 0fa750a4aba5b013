"""What a host runs for each hook: `python -I -S relay.py HOST HOME PID [FOLDER]`.

Python compiles a script anew on every run, so the work is in a module.
"""

import sys

if __name__ == "__main__":
    sys.path.append(__file__[: -len("/backtrail/relay.py")])
    from backtrail.launcher import relay_hook

    relay_hook(*sys.argv[1:])
