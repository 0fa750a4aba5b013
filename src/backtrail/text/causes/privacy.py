"""What can go wrong when a path is named or purged."""

from backtrail.text.catalogue import N_
from backtrail.text.message import Cause


class PathCause(Cause):
    NULL_CHARACTER = N_("A path cannot contain a null character.")
    OUTSIDE = N_("{path} is outside the workspace {root}.")


class PurgeCause(Cause):
    WHOLE_WORKSPACE = (
        N_("Name a file or folder inside the workspace."),
        N_("`backtrail workspace remove` deletes a whole workspace's data."),
    )
    UNKNOWN_PATH = N_("{path} is neither in the workspace nor in its history.")
    NOT_PURGED = N_("{path} has not been purged.")
    REWIND_UNFINISHED = (
        N_("An interrupted rewind in {root} may still need this content."),
        N_("Run `backtrail status` there to finish it, then purge again."),
    )
