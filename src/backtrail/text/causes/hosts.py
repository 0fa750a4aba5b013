"""Why a host's configuration cannot be used, or keeps Backtrail from recording."""

from backtrail.text.catalogue import N_
from backtrail.text.message import Cause


class HostsCause(Cause):
    UNUSABLE = N_("Cannot use {path}: {cause}."), N_("Nothing was changed. Fix it, and try again.")
    JUST_CHANGED = N_("{path} has just changed."), N_("Nothing was changed. Try again.")
    READ_ONLY = N_("it is read-only")
    NOT_UTF8 = N_("it is not UTF-8 text (at byte {offset})")
    TOO_DEEP = N_("it is nested too deeply")
    TOO_MANY = N_("one of its lists holds over {limit} of Backtrail's entries")
    NO_OBJECT = N_("it does not hold a JSON object")
    NOT_AN_OBJECT = N_('"{key}" is not an object')
    NOT_A_LIST = N_('"{key}" is not a list')
    NOT_A_TABLE = N_('"{key}" is not a table')
    NOT_EDITABLE = N_('"{key}" cannot be edited in the form that it has')
    NOT_YAML = N_("it is not valid YAML: {error}")
    NO_PATCH_LIST = N_("it is not a YAML list of patch entries")
    REWRITTEN = N_("the entry for {name} has been rewritten; delete it by hand")

    USERS_OWN = N_("{path} is your own, so ours was left out.")
    ALL_PROFILES = N_(
        "This covers every profile. For the desktop app: restart it, and if it has no /rollback, "
        "add the folder {path} as a plugin from within the app."
    )

    NOT_RECORDING = N_(
        "Recording is off in this workspace. `backtrail workspace enable` turns it on."
    )
    OUTDATED = N_(
        "Its wiring is incomplete or out of date, in {path}. Run `backtrail install {name}`."
    )
    OLDER_COPY = N_("It has files of another version. `backtrail install {name}` updates them.")
    PROGRAM_GONE = N_("It runs {path}, which is gone, so nothing is recorded.")
    OTHER_PYTHON = N_("It runs another installation of Backtrail, with {path}.")
    OTHER_STORE = N_("It records into another store, in {path}.")
    GUEST = N_("{guest} runs {host}'s hooks here too. Recording its turns is untested.")
    VARIABLE = N_("The environment variable {name} keeps {host} from loading Backtrail.")
    PLUGIN_OFF = N_("{entry} in {path} turns the plugin off.")
    HTTP_HOOK = N_('{host} ignores all of {path}, because it holds a hook of the type "http".')
    FOLDER_UNTRUSTED = N_(
        "{host} runs no hooks in this folder, which {path} marks as not trusted. "
        "Trust it with /permissions."
    )
    FOLDER_UNDECIDED = N_("{host} will ask whether to trust this folder, and runs no hooks if not.")
    SERVER_OFF = N_('"{key}" in {path} hides the rollback and memory tools from the model.')
    COMMENTS = N_("{host} cannot read {path}: remove its comments.")
    TRAILING_COMMAS = N_("{host} cannot read {path}: remove its trailing commas.")
    BYTE_ORDER_MARK = N_("{host} cannot read {path}: remove its byte order mark.")
    HOOKS_OFF = N_('"{key}" in {path} turns the hooks off.')
    HOOKS_UNTRUSTED = N_(
        "Codex skips hooks until you trust them. Start `codex`, and approve Backtrail's "
        "in the review that it offers, or with /hooks."
    )
