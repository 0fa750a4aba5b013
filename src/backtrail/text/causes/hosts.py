"""Why a host's configuration cannot be used, or keeps Backtrail from recording."""

from backtrail.text.catalogue import N_
from backtrail.text.message import Cause


class HostsCause(Cause):
    UNUSABLE = N_("Cannot use {path}: {cause}."), N_("Nothing was changed. Fix it, and try again.")
    JUST_CHANGED = N_("{path} has just changed."), N_("Nothing was changed. Try again.")
    READ_ONLY = N_("it is read-only")
    NOT_UTF8 = N_("it is not UTF-8 text (at byte {offset})")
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

    OUTDATED = N_("Its wiring is incomplete or out of date, in {path}.")
    COMMENTS = N_("{host} cannot read {path}: remove its comments.")
    TRAILING_COMMAS = N_("{host} cannot read {path}: remove its trailing commas.")
    BYTE_ORDER_MARK = N_("{host} cannot read {path}: remove its byte order mark.")
    HOOKS_OFF = N_('"{key}" in {path} turns the hooks off.')
    HOOKS_UNTRUSTED = N_(
        "Codex skips hooks until you trust them. Start `codex`, and approve Backtrail's "
        "in the review that it offers, or with /hooks."
    )
