"""The three ways in which other tools snapshot a workspace. Each runs as whole processes."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from contestant import Contestant, disk_usage


class ShadowGit(Contestant):
    """A git directory outside the tree; `add -A`, then `commit`."""

    name = "shadow git"
    settings = (
        "[gc]\nauto = 0\n[maintenance]\nauto = false\n[user]\nname = b\nemail = b@b.invalid\n"
    )

    def __init__(self, root: Path, state: Path) -> None:
        super().__init__(root, state)
        (state / "home" / ".gitconfig").write_text(self.settings)
        self.environment |= {"GIT_DIR": str(state / "git"), "GIT_WORK_TREE": str(root)}
        self.run("git", "init", "-q")

    def snapshot(self) -> None:
        self.run("git", "add", "-A")
        self.run("git", "commit", "-q", "--allow-empty", "-m", "snapshot")

    def roll_back(self) -> None:
        self.snapshot()
        self.run("git", "reset", "-q", "--hard", "HEAD~2")

    def packed_bytes(self) -> int:
        self.run("git", "gc", "-q", "--prune=now")
        return self.stored_bytes()


class GitFsmonitor(ShadowGit):
    """git's own watcher; `status` says what changed, and plumbing records just that."""

    name = "git with fsmonitor"
    settings = ShadowGit.settings + "[core]\nfsmonitor = true\nuntrackedCache = true\n"

    def first_snapshot(self) -> None:
        self.run("git", "fsmonitor--daemon", "start")
        super().snapshot()

    def snapshot(self) -> None:
        listing = self.run("git", "status", "--porcelain", "-z", "--no-renames")
        if changed := b"".join(line[3:] + b"\0" for line in listing.split(b"\0") if line):
            self.run("git", "update-index", "--add", "--remove", "-z", "--stdin", input=changed)
            tree = self.run("git", "write-tree").decode().strip()
            commit = self.run("git", "commit-tree", "-p", "HEAD", "-m", "snapshot", tree)
            self.run("git", "update-ref", "HEAD", commit.decode().strip())

    def roll_back(self) -> None:
        self.snapshot()
        self.run("git", "reset", "-q", "--hard", "HEAD~1")

    def close(self) -> None:
        with suppress(RuntimeError):
            self.run("git", "fsmonitor--daemon", "stop")


class Jujutsu(Contestant):
    """jj snapshots the working copy at the start of every command."""

    name = "jj"

    def __init__(self, root: Path, state: Path) -> None:
        super().__init__(root, state)
        settings = state / "jj.toml"
        settings.write_text(
            'user = {name = "b", email = "b@b.invalid"}\nsnapshot.max-new-file-size = "100MB"\n'
        )
        self.environment["JJ_CONFIG"] = str(settings)

    def first_snapshot(self) -> None:
        # jj refuses to keep a repository of its own beside git's.
        git, aside = self.root / ".git", self.state / "aside"
        with suppress(FileNotFoundError):
            git.rename(aside)
        self.run("jj", "git", "init", "--no-colocate")
        with suppress(FileNotFoundError):
            aside.rename(git)
        self.snapshot()

    def snapshot(self) -> None:
        self.run("jj", "util", "snapshot")

    @contextmanager
    def turn(self) -> Iterator[None]:
        self.run("jj", "new")
        with super().turn():
            yield

    def roll_back(self) -> None:
        self.run("jj", "restore")

    def stored_bytes(self) -> int:
        return disk_usage(self.root / ".jj")

    def close(self) -> None:
        shutil.rmtree(self.root / ".jj", ignore_errors=True)


PEERS = (ShadowGit, GitFsmonitor, Jujutsu)
