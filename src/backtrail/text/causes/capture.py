"""Why files cannot be captured, and why something has no copy."""

from backtrail.text.catalogue import N_
from backtrail.text.message import Cause


class CaptureCause(Cause):
    TOO_MANY_FILES = (
        N_("{root} holds more than {limit:,} files."),
        N_("Work in a smaller folder, or list the bulky ones in .backtrailignore."),
    )
    TOO_MUCH_TO_LOOK_AT = (
        N_("Too much has changed to compare it while recording is off."),
        N_("`backtrail workspace enable` turns it on."),
    )
    OVERWRITTEN_UNCOPIED = N_("overwritten in place before it had a copy")
    OVERWRITTEN_OVER_BUDGET = N_("overwritten in place, and too large for data_budget_mb")
    TOUCHED_UNCOPIED = N_("its time changed and its size did not, so its content may be as it was")
    DELETED_UNHELD = N_("deleted while it had no copy and was not held open")
    NO_ROOM_TO_RESCUE = N_("deleted, and too large for the disk space that a rescue may take")
    RESCUE_FAILED = N_("deleted, and could not be copied: {error}")
    NO_COPY = N_("no copy of it is kept")
