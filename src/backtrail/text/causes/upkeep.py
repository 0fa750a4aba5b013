"""What can go wrong while workspaces, settings and old history are looked after."""

from backtrail.text.catalogue import N_
from backtrail.text.message import Cause

_SEE_LIST = N_("`backtrail workspace list` shows the workspaces and their ids.")
_NAME_OLD = N_("Name the old path or id: `backtrail workspace list` shows them.")
_SEE_SESSIONS = N_("`backtrail status` lists the sessions.")
_NO_SETTING = N_("There is no setting {name!r}.")


class UpkeepCause(Cause):
    NO_WORKSPACE = N_("There is no workspace {id}."), _SEE_LIST
    NO_WORKSPACE_AT = N_("There is no workspace at {path}."), _SEE_LIST
    NOTHING_RECORDED = N_("Nothing is recorded for {path}."), _SEE_LIST
    INSIDE_WORKSPACE = N_("{path} is not a workspace, but a folder inside {root}.")
    ALREADY_LINKED = N_("This folder has that history already."), _NAME_OLD
    NO_EARLIER = N_("No earlier workspace had this folder's path."), _NAME_OLD
    STILL_IN_PLACE = (
        N_("{path} is still in place."),
        N_("Add --force to take its history away all the same."),
    )
    NO_PROJECT_AT = (
        N_("No project was recorded at {path}."),
        N_("`backtrail recover` lists the projects that are missing."),
    )
    NO_FILES_KEPT = N_("The store no longer has the files of {path}.")
    IN_THE_WAY = N_("{path} is no longer a folder."), N_("Move it aside, and try again.")
    NOT_EMPTIED = (
        N_("{path} has been neither deleted nor emptied."),
        N_("There, `backtrail log PATH` shows how to bring back a deleted file."),
    )
    MADE_ANEW = (
        N_("{path} has been made anew, and lacks none of its files."),
        N_("There, `backtrail workspace relink` brings back its history, for `backtrail restore`."),
    )
    NO_SESSIONS = N_("This workspace has no session.")
    NO_SESSION = N_("There is no session {name!r}."), _SEE_SESSIONS
    SEVERAL_SESSIONS = N_("There are several sessions: name one with --session."), _SEE_SESSIONS
    SEVERAL_MATCH = N_("Several sessions start with {name!r}."), _SEE_SESSIONS
    NO_SETTING = _NO_SETTING, N_("`backtrail config` lists them.")
    MISSPELT_SETTING = _NO_SETTING, N_("Did you mean {close}?")
    BAD_VALUE = (
        N_("{text!r} is no value for {name}: {detail}."),
        N_("It takes a value like {example}."),
    )
    OVER_BUDGET = N_(
        "The store takes {size}, over its budget of {budget}. The excess is the last 24 hours' "
        "sessions, saves, pending conflicts, what going back removed, and memory. Raise "
        "store_budget_mb, or make room with `backtrail workspace remove`, `clear` or `purge`."
    )
    RESCUE_EXPIRED = N_("its rescued copy was dropped, as rescue_days was {days:g}")
    RESCUE_DISPLACED = N_("its rescued copy was dropped, to stay within rescue_disk_percent")
    THINNED = N_("no turn made this version, which was dropped to stay within store_budget_mb")
    BEYOND_DATA_BUDGET = N_("its copy was dropped, to stay within data_budget_mb")
    BEYOND_DATA_SHARE = N_("its copy was dropped, to stay within store_budget_mb")
    COPY_DAMAGED = N_("its copy was damaged in the store")
    COLLECTION_FAILED = N_("Old history could not be collected: {detail}")
