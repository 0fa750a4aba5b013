"""Why memory refuses a request."""

from backtrail.text.catalogue import N_
from backtrail.text.message import Cause


class MemoryCause(Cause):
    NOTE_TOO_LONG = (
        N_("The note is over the limit of {limit:,} characters, and was not saved."),
        N_("Shorten it and write it again."),
    )
    NOTE_NOT_TEXT = N_("The note has null characters, so it is not text."), N_("Save it as UTF-8.")
    NOTE_EMPTY = N_("The note is empty."), N_("The earlier one, if any, still stands.")
    LABEL_TOO_LONG = N_("A topic or keyword may have at most {limit} characters.")
    TOO_MANY_KEYWORDS = N_("A note may have at most {limit} keywords.")
    PAUSED = (
        N_("Recording is off in this workspace, so the note was not saved."),
        N_("`backtrail workspace enable` turns it on."),
    )
    NO_NOTE = N_("Session {session} has no note.")
    NO_OWN_NOTE = N_("Session {session} has no note."), N_("Sessions with one: {others}.")
    NO_CURRENT = N_("Session {session} has no note in effect."), N_("Generations kept: {kept}.")
    NO_GENERATION = N_("Session {session} has no generation {n}."), N_("Generations kept: {kept}.")
    NO_FRESH_NOTE = (
        N_("There is no note under {minutes} minutes old, and a compaction needs one."),
        N_("Call checkpoint_write first."),
    )
    NO_RECORD = N_("There is no record {id}."), N_("`backtrail memory list` lists them.")
    NO_SESSION = N_("Nothing is remembered of session {session}.")
    NOTHING_REMEMBERED = (
        N_("Nothing is remembered of this project yet."),
        N_("`backtrail import` reads the agents' earlier conversations."),
    )
    NO_NOTE_AT_ALL = (
        N_("No session has a note."),
        N_("`backtrail handoff` shows where the latest session stands."),
    )
    NOT_EDITABLE = (
        N_("Record {id} says what a tool did, and cannot be edited."),
        N_("`backtrail memory forget {id}` removes it."),
    )
    NOT_THE_USER = (
        N_("An agent's command cannot speak for the user, so nothing was changed."),
        N_("The user can run it in a terminal of their own."),
    )
    TEXT_EMPTY = N_("The text is empty, so nothing was saved.")
    TEXT_TOO_LONG = N_("The text is over the limit of {limit:,} characters, and was not saved.")
    PINS_FULL = (
        N_("The pins would be over their limit of {limit:,} characters, so this was not saved."),
        N_("Shorten it, or forget another: `backtrail memory list --kind pin` lists them."),
    )
    NOT_RECORDING = (
        N_("Recording is off in this workspace, so nothing was added to its memory."),
        N_("`backtrail workspace enable` turns it on."),
    )
    CAP_TOO_SMALL = N_("A host's cap must be at least {limit:,}.")
    BAD_TOKEN_COUNTS = N_("Token counts cannot be negative, nor a window or a threshold zero.")
    QUERY_TOO_LONG = N_("A query may have at most {limit:,} characters.")
    QUERY_EMPTY = N_("The query is empty.")
    BAD_LIMIT = N_("The limit must be between 1 and {limit:,}.")
