"""What real git says of a repository, for comparing before and after."""

import subprocess
from pathlib import Path

from support import GIT, tree_of

_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD")


def ask(root, *arguments):
    command = [*GIT, "--no-optional-locks", *arguments]
    return subprocess.run(command, cwd=root, capture_output=True, text=True).stdout


def git_state(root):
    if not Path(root, ".git").exists():
        return None
    folder = Path(ask(root, "rev-parse", "--absolute-git-dir").strip())
    is_rebasing = (folder / "rebase-merge").exists()
    return {
        "head": ask(root, "symbolic-ref", "-q", "HEAD") + ask(root, "rev-parse", "HEAD"),
        "refs": ask(root, "for-each-ref", "refs/heads", "refs/tags"),
        "stash": ask(root, "stash", "list", "--format=%H %gs"),
        "index": ask(root, "ls-files", "--stage"),
        "status": ask(root, "status", "--porcelain=v2"),
        "unfinished": [
            ask(root, "rev-parse", "-q", "--verify", name)
            for name in _UNFINISHED[: 4 if is_rebasing else 3]
        ],
        "rebase": tree_of(folder / "rebase-merge"),
        "config": sorted(ask(root, "config", "--local", "--list").splitlines()),
    }


def everything(root, *nested):
    return [git_state(Path(root, top)) for top in (".", *nested)], {
        path: node for path, node in tree_of(root).items() if not path.endswith(".git")
    }


def assert_sound(root):
    command = ["git", "fsck", "--no-dangling", "--no-progress"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
