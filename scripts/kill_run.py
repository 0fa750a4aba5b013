"""Kills Backtrail at random moments of capture, rollback, collection and rescue, and checks.

Each victim is a forked process that runs the engine itself. A kill counts only if it lands before
the operation has returned. Prints the counts as JSON, and fails at the first broken promise.
"""

import argparse
import json
import os
import random
import select
import shutil
import signal
import stat
import tempfile
import time
import traceback
from collections import Counter
from contextlib import closing
from pathlib import Path

import pyfastcdc  # noqa: F401  Loaded before forking, so that kills land in work and not in imports.

import backtrail
import backtrail.engine
from backtrail.service.environment import find_places
from backtrail.store.database import Database
from backtrail.upkeep.keeper import Keeper

PHASES = ("capture", "rollback", "collection", "rescue")
FILES = 40
KILLS_PER_HISTORY = 30
COMMAND = "rm -r ../outside"
"""It is only announced, so that the outside folder is looked at."""
STAGED = ".backtrail-tmp-"


def tree_of(root):
    found = {}
    for path in (*root.rglob("*"), *root.with_name("outside").rglob("*")):
        mode = path.lstat().st_mode
        content = path.read_bytes() if stat.S_ISREG(mode) else None
        found[os.path.relpath(path, root)] = (mode, content)
    return found


def inside(tree):
    return {path: state for path, state in tree.items() if not path.startswith("../")}


class Run:
    def __init__(self, base, seed):
        self.random = random.Random(seed)
        self.home, self.root, self.bystander = base / "state", base / "project", base / "bystander"
        self.keeper = Keeper(find_places(self.home))
        self.counts = Counter()
        self.acknowledged = {}
        self.seconds = dict.fromkeys(PHASES, 0.03)
        for folder in (self.home, self.root, self.bystander, base / "outside", self.root / "data"):
            folder.mkdir()
        (self.home / "config.toml").write_text("keep_sessions = 0\n")
        (self.root / ".gitignore").write_text("data/\n")
        self.scribble(self.root)

    def open(self, root=None):
        return backtrail.open(root or self.root, home=self.home, service=False)

    def scribble(self, root):
        """Add, change and delete files, one of them large, and swap a file with a folder."""
        chance = self.random
        for number in chance.sample(range(FILES), FILES // 2):
            path = root / f"folder{number % 5}" / f"file{number}"
            path.parent.mkdir(exist_ok=True)
            if chance.random() < 0.2:
                path.unlink(missing_ok=True)
            else:
                path.write_bytes(chance.randbytes(chance.randrange(20_000)))
                path.chmod(chance.choice([0o644, 0o600, 0o755]))
        if chance.random() < 0.3:
            (root / "large").write_bytes(chance.randbytes(1_500_000))
        if (swapped := root / "swapped").is_dir():
            shutil.rmtree(swapped)
            swapped.write_bytes(chance.randbytes(100))
        else:
            swapped.unlink(missing_ok=True)
            swapped.mkdir()
            (swapped / "inner").write_bytes(chance.randbytes(100))

    def scribble_data(self):
        """Change, delete and swap ignored files, and files outside the workspace."""
        chance = self.random
        for folder in (self.root / "data", self.root / "../outside"):
            one, other, third = (folder / f"data{n}" for n in chance.sample(range(6), 3))
            if one.exists():
                one.replace(other)
            third.unlink(missing_ok=True)
            chance.choice([one, third]).write_bytes(chance.randbytes(chance.randrange(20_000)))

    def kill(self, phase, work):
        """Run `work(start)` in a child, and kill it a random while after it calls `start`.

        Returns whether it had finished, and its result.
        """
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            try:
                result = work(lambda: os.write(writer, b"."))
                os.write(writer, json.dumps(result).encode())
                time.sleep(60)
            except BaseException:
                traceback.print_exc()
            os._exit(1)
        os.close(writer)
        with open(reader, "rb", buffering=0) as pipe:
            pipe.read(1)
            select.select([pipe], [], [], self.random.uniform(0, self.seconds[phase]))
            os.kill(child, signal.SIGKILL)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL, "the operation failed by itself"
            answer = pipe.readall()
        # Settles where about one operation in five finishes, so that kills reach the very end.
        self.seconds[phase] *= 0.8 if answer else 1.06
        self.counts["killed just after returning" if answer else phase] += 1
        return bool(answer), json.loads(answer or "null")

    def turn(self):
        with self.open() as ws, ws.turn("work", command=COMMAND) as turn:
            self.scribble(self.root)
            self.scribble_data()
        self.acknowledged[turn] = tree_of(self.root)
        return turn

    def capture(self):
        as_turn, seed = self.random.random() < 0.5, self.random.random()

        def work(start):
            self.random.seed(seed)
            ws = self.open()
            if not as_turn:
                self.scribble(self.root)
                start()
                return ws.save()
            with ws.turn("work") as turn:
                self.scribble(self.root)
                start()
            return turn

        finished, entry = self.kill("capture", work)
        files = tree_of(self.root)
        if finished:
            self.acknowledged[entry] = files
        self.check()
        assert tree_of(self.root) == files, "capturing changed the workspace"

    def rollback(self):
        new, turn, old = tree_of(self.root), self.turn(), tree_of(self.root)

        def work(start):
            ws = self.open()
            start()
            return ws.rollback(turn).entry

        finished, entry = self.kill("rollback", work)
        left = tree_of(self.root)
        for path in {path for path in (*old, *new, *left) if STAGED not in path}:
            states = [tree.get(path) for tree in (old, new)]
            # No system call turns a file into a folder, and a new folder gets its mode last.
            has_folder = any(state and state[1] is None for state in states)
            between = has_folder and (path not in left or left[path][1] is None)
            # A file that is moved back leaves its path vacant for a moment.
            between |= path not in left and path.startswith(("data/", "../"))
            assert left.get(path) in states or between, f"{path} is neither old nor new"
        self.counts["rollbacks found half applied"] += left not in (old, new)
        with self.open() as ws:
            told = ws.overview.notices()
            now = tree_of(self.root)
            wrong = [path for path in {*now, *new} if now.get(path) != new.get(path)]
            assert not wrong or (now == old and not (finished or told)), (wrong, told)
            assert all("has now been finished" in text and "left" not in text for text in told)
            self.counts["journals finished by the next command"] += len(told)
            if finished:
                self.acknowledged[entry] = new
            if tree_of(self.root) == new:
                assert ws.redo().exit_code == 0
                assert tree_of(self.root) == old, "the safety snapshot did not come back"
        self.check()

    def rescue(self):
        """A deleted file with no copy comes back or is called lost: never a false success."""
        victim, settings = self.root / "data" / "held", self.home / "config.toml"
        usual = settings.read_text()
        settings.write_text(usual + "data_budget_mb = 0\n")
        victim.write_bytes(content := self.random.randbytes(3_000_000))

        def work(start):
            # A resident engine holds the file itself, so the kill ends the hold as well.
            places = find_places(self.home)
            engine = backtrail.engine.Engine(self.root, places, resident=True)
            with backtrail.Workspace(self.root, places, engine).turn("delete") as turn:
                victim.unlink()
                start()
            return turn

        self.kill("rescue", work)
        with self.open() as ws:
            result = ws.rollback(on_conflict="force")
        if result.exit_code == 0:
            assert victim.read_bytes() == content, "a loss was reported as a success"
        else:
            assert [note.path for note in result.plan.lost] == ["data/held"], result
        self.counts["rescues reported as lost" if result.exit_code else "rescues completed"] += 1
        victim.unlink(missing_ok=True)
        settings.write_text(usual)
        self.check()

    def collection(self):
        # The bystander stores the files first, so they share packs with what is about to expire.
        self.scribble(self.root)
        shutil.rmtree(self.bystander / "copy", ignore_errors=True)
        shutil.copytree(self.root, self.bystander / "copy")
        for folder in (self.bystander / "copy").glob("folder*"):
            (folder / "junk").write_bytes(self.random.randbytes(400_000))
        with self.open(self.bystander) as ws, ws.turn("junk"):
            pass
        self.turn()
        bystander = self.keeper.workspace(self.bystander).id
        with closing(Database(self.home)) as store:
            store.execute("UPDATE entries SET time = 1 WHERE workspace = ?", bystander)
            store.execute("UPDATE sessions SET active = 1 WHERE workspace = ?", bystander)

        def work(start):
            start()
            return self.keeper.collect().freed

        self.kill("collection", work)
        self.check()

    def check(self, everything=False):
        found = self.keeper.verify()
        assert found.ok, found
        with self.open() as ws:
            assert self.acknowledged.keys() <= {entry.id for entry in ws.log()}, "an entry is lost"
            if everything:
                for entry, files in self.acknowledged.items():
                    # Data goes back only where it is named.
                    assert ws.restore(entry, paths=[".", "data"]).exit_code == 0
                    now, then = inside(tree_of(self.root)), inside(files)
                    wrong = {path for path, _ in now.items() ^ then.items()}
                    assert not wrong, f"entry {entry} restored wrongly: {wrong}"
                self.counts["acknowledged entries restored"] += len(self.acknowledged)

    def go(self, kills):
        checked_at = 0
        while (done := sum(self.counts[phase] for phase in PHASES)) < kills:
            if done >= checked_at + KILLS_PER_HISTORY:
                self.check(everything=True)
                self.keeper.clear_all(self.root)
                self.acknowledged, checked_at = {}, done
            getattr(self, PHASES[done % len(PHASES)])()
        self.check(everything=True)
        return self.counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as base:
        print(json.dumps(Run(Path(base).resolve(), options.seed).go(options.kills), indent=2))


if __name__ == "__main__":
    main()
