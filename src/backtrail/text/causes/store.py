"""What can go wrong with the store, the settings and the choice of a workspace."""

from backtrail.text.catalogue import N_
from backtrail.text.message import Cause

_UNUSABLE = N_("The store cannot be used: {detail}.")
_NOT_A_WORKSPACE = N_("Change to a project folder, or name one with -C.")


class StoreCause(Cause):
    UNUSABLE = _UNUSABLE
    FULL = _UNUSABLE, N_("Free some space, or run `backtrail gc`.")
    IOERR = _UNUSABLE, N_("Check that its disk has free space.")
    BUSY = _UNUSABLE, N_("Another process is holding it; try again.")
    CORRUPT = (
        _UNUSABLE,
        N_(
            "Your files are not affected. `backtrail verify` says more; moving store.db* out "
            "of Backtrail's folder starts a new store."
        ),
    )
    NOTADB = _UNUSABLE, N_("Move store.db out of Backtrail's folder to start a new one.")
    DAMAGED = (
        N_("Stored content is missing or damaged."),
        N_("`backtrail verify` names the entries that this affects."),
    )
    NEWER_FORMAT = (
        N_(
            "The store {path} was written by a newer version of Backtrail "
            "(format {found}; this one reads up to {known})."
        ),
        N_("Upgrade Backtrail. The store was not changed."),
    )
    ON_NETWORK = (
        N_("{path} is on a network file system ({kind}), where a store can be corrupted."),
        N_("Set BACKTRAIL_HOME to a folder on a local disk. Projects may stay where they are."),
    )
    LONG_PATH = (
        N_("On Windows, Backtrail's folder needs a path of at most {most} characters: {path}."),
        N_("Set BACKTRAIL_HOME to a shorter path."),
    )
    WAL_IN_USE = (
        N_("Another program is reading {path}, so deleted data is still in its write-ahead log."),
        N_("Close that program, then run `backtrail gc`."),
    )
    LOW_SPACE = (
        N_("Recording has stopped: the disk that holds {path} has only {free} MB free."),
        N_("Free some space, run `backtrail gc`, or lower the min_free_mb setting."),
    )
    SYSTEM = N_("{detail}.")
    SYSTEM_AT = N_("{detail}: {path}.")
    DISK_FULL = N_("{failure}"), N_("Free some space on that disk.")
    BROKEN_SETTINGS = (
        N_("The settings in {path} are broken: {detail}."),
        N_("Fix or delete that file."),
    )
    NO_FOLDER = N_("There is no folder {path}.")
    FOLDER_GONE = (
        N_("There is no folder {path} any more, but its history is kept."),
        N_("`backtrail recover {quoted}` makes it again."),
    )
    MOVED = (
        N_("There is no folder {path} any more: it is now {to}."),
        N_("Its history has followed it, so there is nothing for `backtrail recover` to do."),
    )
    DATA_STOPPED = (
        N_("Copying data has stopped: the disk that holds {path} is nearly full."),
        N_("Source is still recorded. `backtrail coverage` lists the data that has no copy."),
    )
    IS_HOME = (
        N_("{path} is your home folder, which Backtrail never takes as a workspace."),
        _NOT_A_WORKSPACE,
    )
    HOLDS_HOME = (
        N_("{path} is a folder that holds your home, which Backtrail never takes as a workspace."),
        _NOT_A_WORKSPACE,
    )
