"""What following git's state costs, and undoing a commit beside `jj undo`.

Usage: python bench/git_state.py LINUX_SOURCE

The tree is copied and made a repository. A step is timed as Backtrail's two calls around the
command, through the service. jj is left out if it is not installed.
"""

import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

from contestant import Contestant
from ours import BACKTRAIL, Connection
from peers import Jujutsu, ShadowGit
from run import timed
from shapes import Tree

import backtrail

ROUNDS = 15
_FILE = "changed.txt"
_edits = count()


def make_repository(who: Contestant) -> None:
    (who.state / "home" / ".gitconfig").write_text(ShadowGit.settings)
    edit(who)
    for command in (["init", "-q"], ["add", "-Af"], ["commit", "-qm", "start"], ["gc", "-q"]):
        who.run("git", *command)


def edit(who: Contestant) -> None:
    (who.root / _FILE).write_text(f"{next(_edits)}\n")


def step(who: Connection, *command: str) -> float:
    recorder = who.workspace.recorder
    call = backtrail.ToolCall(tool="shell", key="call", command=" ".join(command))
    recorder.begin_turn("work")
    seconds = timed(lambda: recorder.begin_step(call))
    edit(who)
    who.run(*command)
    seconds += timed(lambda: recorder.end_step("call"))
    recorder.end_turn()
    return seconds


def commit(who: Connection) -> float:
    return step(who, "git", "commit", "-qm", "work", _FILE)


def undo_commit(who: Connection) -> float:
    before = who.run("git", "rev-parse", "HEAD")
    commit(who)
    seconds = timed(lambda: who.run(BACKTRAIL, "rollback", "--yes"))
    assert who.run("git", "rev-parse", "HEAD") == before
    return seconds


def jj_undo(who: Jujutsu) -> float:
    edit(who)
    who.run("jj", "commit", "-m", "work")
    return timed(lambda: who.run("jj", "undo"))


def report(measures: dict[str, Callable[[], float]]) -> None:
    """Takes turns between them, so that each meets the same load. The first round is left out."""
    rounds = [[measure() for measure in measures.values()] for _ in range(ROUNDS + 1)]
    for name, samples in zip(measures, zip(*rounds[1:], strict=True), strict=True):
        print(f"{name}: {statistics.median(samples) * 1e3:.1f} ms", flush=True)


def main(tree: Path, scratch: Path) -> None:
    def copy(name: str) -> tuple[Path, Path]:
        return Tree("linux", scratch / name, tree).root, scratch / f"{name}-state"

    with ExitStack() as stack:
        plain = stack.enter_context(closing(Connection(*copy("plain"))))
        plain.first_snapshot()
        who = stack.enter_context(closing(Connection(*copy("repository"))))
        make_repository(who)
        who.first_snapshot()
        # The service copies the packs meanwhile.
        who.settle()
        report(
            {
                "a step in a folder with no repository": lambda: step(plain, "true"),
                "a step that leaves git alone": lambda: step(who, "true"),
            }
        )
        report({"a step that commits": lambda: commit(who)})
        undoing = {"undo a commit": lambda: undo_commit(who)}
        if shutil.which("jj"):
            peer = stack.enter_context(closing(Jujutsu(*copy("jj"))))
            make_repository(peer)
            peer.run("jj", "git", "init", "--colocate")
            undoing["jj undo"] = lambda: jj_undo(peer)
        report(undoing)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
