"""Why a snapshot lacks a file's content: one member for each such kind of node."""

from backtrail.text.catalogue import N_
from backtrail.text.message import Cause


class UncoveredCause(Cause):
    IGNORED = N_("ignored")
    EXCLUDED = N_("excluded")
    TOO_LARGE = N_("over the size limit")
    UNREADABLE = N_("unreadable")
    SPECIAL = N_("not a regular file")
    UNSTABLE = N_("kept changing while it was read")
    UNLISTED = N_("its files had not been listed yet")
    DATA = N_("not copied")
    REBUILDABLE = N_("ignored")
    WORKTREE = N_("a worktree, whose files `backtrail recover` brings back")
