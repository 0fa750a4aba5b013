"""What the git package reports."""

from backtrail.text.catalogue import N_, Plural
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
    LOCKED = (
        N_("Git is at work in this repository: it holds {path}. Nothing was changed."),
        N_("Try again when it is done. If no git is running, delete that file."),
    )

    # What happened, or what a rewind does.
    IN_FOLDER = N_("in {folder}: {change}")
    REPOSITORY_CREATED = N_("repository created")
    REPOSITORY_DELETED = N_("repository deleted")
    REPOSITORY_RESTORED = N_("repository restored")
    SWITCHED = N_("switched to branch {branch}")
    DETACHED = N_("HEAD detached at {commit}")
    BRANCH_CREATED = N_("branch {name} created")
    BRANCH_DELETED = N_("branch {name} deleted")
    BRANCH_RESTORED = N_("branch {name} restored")
    TAG_CREATED = N_("tag {name} created")
    TAG_DELETED = N_("tag {name} deleted")
    TAG_RESTORED = N_("tag {name} restored")
    REF_CREATED = N_("ref {name} created")
    REF_DELETED = N_("ref {name} deleted")
    REF_RESTORED = N_("ref {name} restored")
    MOVED = N_("{name}: moved from {old} to {new}")
    COMMITS_ADDED = Plural("{name}: {count} commit added", "{name}: {count} commits added")
    COMMITS_RESTORED = Plural("{name}: {count} commit restored", "{name}: {count} commits restored")
    COMMITS_TAKEN_BACK = Plural(
        "{name}: {count} commit taken back", "{name}: {count} commits taken back"
    )
    COMMITS_REPLACED = Plural(
        "{name}: {count} commit replaced by {added}", "{name}: {count} commits replaced by {added}"
    )
    STASH_ADDED = Plural("stash added", "{count} stashes added")
    STASH_DROPPED = Plural("stash dropped", "{count} stashes dropped")
    STASH_RESTORED = Plural("stash restored", "{count} stashes restored")
    STAGED = Plural("{count} file staged", "{count} files staged")
    UNSTAGED = Plural("{count} file unstaged", "{count} files unstaged")
    STAGING_RESTORED = Plural("{count} file staged as before", "{count} files staged as before")
    IN_PROGRESS = N_("{operation} in progress")
    NOT_IN_PROGRESS = N_("{operation} no longer in progress")
    CONFIG_CHANGED = Plural("config: {count} setting changed", "config: {count} settings changed")
    CONFIG_RESTORED = Plural(
        "config: {count} setting taken back", "config: {count} settings taken back"
    )
    FILE_CHANGED = N_("{name} written")
    FILE_DELETED = N_("{name} deleted")
    FILE_RESTORED = N_("{name} restored")
    PUSHED = N_("pushed to {name}")

    # What a rewind leaves as it is.
    PUSH_STAYS = N_("the push to {name} stays: remotes are never touched")
    CHANGED_SINCE = N_("{name} stays as it is: it has changed since")
    PUBLISHED = N_("{name} keeps its commits: a remote has them")
    CHECKED_OUT = N_("{name} stays as it is: it is checked out in {folder}")
    IN_USE = N_("{name} stays as it is: git has been used here since")
    STILL_STAGED = N_("{path} stays as it is in the index: it has been staged since")
    STASH_NEEDED = N_("the stash stays: not all of its files go back")
    WORKTREE_ADDED = N_("worktree {name} added")
    WORKTREE_STAYS = N_("the new worktree stays: `git worktree remove {quoted}` deletes it")
    REPOSITORY_STAYS = N_("the new repository stays: it has been used since, or is not all saved")
    MOVE_STAYS = N_("the repository stays where it was moved to: {path}")
    REPOSITORY_GONE = N_("git's state does not go back: the repository is gone or unreadable")
    FILES_ONLY = N_("this stays, as only files go back: {change}")
    UNCERTAIN = N_("this stays, as someone else may have done it during the command: {change}")

    # What cannot come back.
    FORCE_PUSHED = N_("a push took commits from {name}; `{command}` puts them back")
    OFF_BRANCH = N_("{name} has lost commits and cannot go back; `{command}` brings them back")
    OBJECTS_GONE = N_("{name} cannot come back: git has pruned its objects, and no copy was made")
    NOT_COPIED = Plural(
        "{count} file of the repository, {name}, was not copied",
        "{count} files of the repository were not copied, among them {name}",
    )
    NEVER_SEEN = N_("git could not read the repository when it was recorded")
    REPLACED = N_("the deleted repository cannot come back while another is in its place")
    REFUSED = N_("git's state cannot go back ({reason})")
    POINTED_TO = N_("it is the repository that .git leads to")
    NOT_AS_PLANNED = N_("git did not make all of the planned changes")
    INTERFERED = N_("{name} was changed by someone else meanwhile")
