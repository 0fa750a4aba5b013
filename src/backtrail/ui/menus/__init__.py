"""The menus that plugins show inside their hosts.

Each is a generator that yields dialogs and returns a response. The shim server keeps it between
answers, so a menu that is abandoned, or lost with the service, has changed nothing.
"""

from backtrail.ui.menus.follow import ask_to_follow
from backtrail.ui.menus.main import run_command

__all__ = ["ask_to_follow", "run_command"]
