"""Why a path of a plan is not changed on disk, or not wholly."""

from backtrail.text.catalogue import N_
from backtrail.text.message import Cause


class ApplyCause(Cause):
    MISSING = N_("its content is missing from the store")
    CHANGED = N_("changed since the preview")
    COLLIDES = N_("its name collides with another on this file system")
    ATTRIBUTES_REFUSED = N_("it is back, but not its owner, rights or attributes: {error}")
    OPEN_FOR_WRITING = N_("open for writing in another process")
    OTHER_NAME = N_("it has another hard link, which would keep the present content")
    LINK_NOT_FOUND = N_(
        "{path} comes back as a copy: no other hard link with its content was found."
    )
    OWNER_NEEDS_ROOT = N_(
        "{path} comes back as your own file: only root can restore its owner or capabilities."
    )
