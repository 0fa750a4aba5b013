"""What can go wrong, or needs saying, when the past is looked at."""

from backtrail.text.catalogue import N_
from backtrail.text.message import Cause

_SESSIONS = N_("`backtrail status` lists the sessions.")
_ENTRIES = N_("`backtrail log PATH` lists the entries that changed it.")
_MUST_FAIL = N_("It has to fail there. --bad N starts from an earlier entry.")


class HistoryCause(Cause):
    NOTHING_RECORDED = (
        N_("Nothing is recorded in this workspace yet."),
        N_("Try `backtrail run -- CMD`, or `backtrail install`."),
    )
    SESSION_AND_ENTRIES = N_("A diff is either of a session or of entries, not of both.")
    NO_SESSION = N_("There is no session {name}."), _SESSIONS
    SEVERAL_SESSIONS = N_("Several sessions start with {name}."), _SESSIONS
    NO_CHANGES = N_("No turn has changed files yet."), N_("Name an entry from `backtrail log`.")
    REVERSED_RANGE = N_("Entry {end} is older than entry {start}."), N_("Name the older first.")
    DID_NOT_EXIST = N_("{path} did not exist {moment}."), _ENTRIES
    WAS_FOLDER = N_("{path} was a folder {moment}.")
    WAS_UNCOVERED = N_("{path} was not covered ({reason}) {moment}.")
    NO_FILE = (
        N_("There is no file {path}."),
        N_("`backtrail log PATH` shows when it was deleted, and how to bring it back."),
    )
    IS_FOLDER = N_("{path} is a folder.")
    IS_UNCOVERED = N_("{path} is not covered ({reason}).")
    IS_PRIVATE = N_("{path} is private."), N_("Add --private to print it all the same.")
    IS_BINARY = N_("{path} is a binary file, which has no lines.")
    TOO_LARGE = N_("{path} is over {limit} MiB: too large to compare.")
    LEFT_OUT_UNCOVERED = N_("not covered")
    LEFT_OUT_PRIVATE = N_("private")
    LEFT_OUT_IN_PART = N_("private in part")
    LEFT_OUT_EMPTY = N_("an empty folder")
    NOW = N_("now")
    BEFORE_TURN = N_("before turn {entry}")
    AFTER_TURN = N_("after turn {entry}")
    BEFORE_STEP = N_("before step {step} of turn {entry}")
    AFTER_STEP = N_("after step {step} of turn {entry}")
    PASSES_NOW = (
        N_("The command passes on the latest state, so there is nothing to find."),
        _MUST_FAIL,
    )
    UNTESTABLE_NOW = (
        N_("The command exits with 125 on the latest state, which means untestable."),
        _MUST_FAIL,
    )
    NO_ISOLATION = (
        N_("This system cannot keep the command away from the workspace's real files."),
        N_("If the command never writes to them by their full path, add --unconfined."),
    )
    COPY_REMOVED = N_("The scratch copy was removed, as a purge does."), N_("Try again.")
    GOOD_FAILS = N_("The command does not pass after the entry given with --good.")
    NEVER_PASSES = (
        N_("The command passes on none of the earlier states that were tried."),
        N_("Name one where it passes with --good N. The cause may also be outside the history."),
    )
