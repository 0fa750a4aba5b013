"""The clock that files take their times from, which is coarser than `time.time`."""

import sys
import time

CLOCK_TICK = 0.01
"""How much older than `now()` a file that is written afterwards can look, in seconds."""
_REALTIME_COARSE = 5


def now() -> float:
    """On a busy virtual machine the files' clock can stall for more than a tick."""
    if sys.platform != "linux":
        return time.time()
    return min(time.time(), time.clock_gettime(_REALTIME_COARSE) + CLOCK_TICK * 0.9)
