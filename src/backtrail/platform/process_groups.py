"""Runs a command in a process group of its own, which does not outlive it."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

if sys.platform == "win32":
    from backtrail.platform.windows.process_groups import ENDINGS as ENDINGS
    from backtrail.platform.windows.process_groups import run_group as run_group
else:
    from backtrail.platform.posix.process_groups import ENDINGS as ENDINGS
    from backtrail.platform.posix.process_groups import run_group as run_group


@contextmanager
def endings_as_interrupts() -> Iterator[None]:
    """A signal to end raises KeyboardInterrupt. One that is ignored, as under nohup, stays so."""
    caught = [ending for ending in ENDINGS if signal.getsignal(ending) != signal.SIG_IGN]
    handlers = {ending: signal.signal(ending, signal.default_int_handler) for ending in caught}
    try:
        yield
    finally:
        for ending, handler in handlers.items():
            signal.signal(ending, handler)
