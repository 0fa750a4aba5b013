"""What the git package reports."""

from backtrail.text.catalogue import N_
from backtrail.text.message import Cause


class GitCause(Cause):
    MISSING = N_("no git program was found")
    TIMED_OUT = N_("git did not answer within {seconds} seconds")
    FAILED = N_("git said: {said}")
    NO_ANSWER = (
        N_(
            "Git cannot read the repository in {folder} ({reason}). Until it can, its commits and "
            "branches are not protected, and ignored files that it tracks may count as untracked."
        ),
        N_("`git status` there shows the cause."),
    )
    BROKEN_CONFIG = (
        N_(
            "Git cannot read your global settings ({reason}). "
            "The ignore rules that were last known stay in force."
        ),
        N_("`git config --list` shows the cause."),
    )
