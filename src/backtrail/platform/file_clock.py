"""The clock that files take their times from, which is coarser than `time.time`."""

import sys
import time

CLOCK_TICK = 0.016 if sys.platform == "win32" else 0.01
"""How much older than `now()` a file that is written afterwards can look, in seconds."""
CLOCK_SLACK = 0.05
"""Around a step's ends: for that tick, and because a killed process needs a moment to stop."""
_REALTIME_COARSE = 5


def now() -> float:
    """On a busy virtual machine the files' clock can stall for more than a tick."""
    if sys.platform != "linux":
        return time.time()
    return min(time.time(), time.clock_gettime(_REALTIME_COARSE) + CLOCK_TICK * 0.9)


def wait_out_tick(changed: float) -> None:
    """A file that changes twice within one tick of its clock keeps its times."""
    if 0 <= (age := time.time() - changed) < (wait := CLOCK_TICK * 1.1):
        time.sleep(wait - age)
