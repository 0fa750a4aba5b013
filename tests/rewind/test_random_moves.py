"""Seeded random turns that move files between source, data, uncovered folders and the outside.

Every content is unique, so the model is only the set of contents on the disk.
BACKTRAIL_TEST_ROUNDS multiplies the number of seeds.
"""

import os
import random
import shlex
import subprocess
import time

import pytest
from support import Agent, tree_of

from backtrail.api import ConflictError
from backtrail.errors import NotFoundError

ROUNDS = int(os.environ.get("BACKTRAIL_TEST_ROUNDS", "1"))
FOLDERS = [".", "src", "data", "data/deep", "tapes", "node_modules", "../outside"]
WATCHED = [".", "src", "data", "data/deep", "../outside"]
RULES = ["data/\n", "data/\nsrc/\n", "", "a\n", "data/deep/\n*\n!.gitignore\n"]
CLOCK_TICKS = 0.02


class World:
    def __init__(self, project, seed, folders):
        self.rng, self.project, self.folders = random.Random(seed), project, folders
        self.agent, self.made = Agent(project), 0
        project.cli("config", "data_budget_mb", self.rng.choice(["0", "1000"]))
        project.write({".gitignore": RULES[0], ".backtrailignore": "tapes/\n"})
        project.write(
            {f"{folder}/{name}": self.content("user") for folder in folders for name in "ab"}
        )

    def content(self, author):
        self.made += 1
        return f"{author}-{self.made}" + "." * self.rng.randrange(3)

    def state(self):
        return tree_of(self.project.root), tree_of(self.project / "../outside")

    def users_contents(self):
        files = (node[2] for tree in self.state() for node in tree.values() if node[0] == "file")
        return {content for content in files if content.startswith(b"user")}

    def path(self):
        return f"{self.rng.choice(self.folders)}/{self.rng.choice('abc')}"

    def line(self):
        rng, one, other = self.rng, self.path(), self.path()
        folder = rng.choice([f for f in self.folders if f[0] != "."])
        return rng.choice(
            [
                *[f"mv -T {one} {other}"] * 5,
                f"mv -T {folder} {other}",
                f"mv -T {one} {folder}",
                f"rm -r {one}",
                f"rm -r {folder}",
                f"mkdir -p {folder}",
                f"echo {self.content('agent')} > {one}",
                f"ln -s {rng.choice('abc')} {one}",
                f"ln {one} {other}",
                f"printf {shlex.quote(rng.choice(RULES))} > .gitignore",
            ]
        )

    def turn(self, unseen=0.0):
        """An unseen step's command says nothing of what it does."""
        turn = self.agent.prompt()
        for _ in range(self.rng.randint(1, 4)):
            line = self.line()
            time.sleep(CLOCK_TICKS)
            self.agent.begin(command="make" if self.rng.random() < unseen else line)
            subprocess.run(["sh", "-c", line], cwd=self.project.root, stderr=subprocess.DEVNULL)
            self.agent.end()
            print(turn, line)
        self.agent.stop()
        return turn

    def user_writes(self):
        path = self.project / self.path()
        if path.parent.is_dir() and not path.is_dir() and not path.is_symlink():
            path.write_text(self.content("user"))
            print("user", path)


@pytest.mark.parametrize("seed", range(8 * ROUNDS))
def test_a_rollback_removes_no_content_but_the_turns_own(resident, seed):
    world, ws = World(resident, seed, FOLDERS), resident.ws
    rng, turns = world.rng, []
    for _ in range(8):
        turns.append(world.turn(unseen=0.3))
        if rng.random() < 0.4:
            world.user_writes()
        if rng.random() < 0.3:
            continue
        before = world.users_contents()
        paths = [world.path().replace("../outside", "src")] if rng.random() < 0.3 else []
        turn, only = rng.choice([None, None, rng.choice(turns)]), rng.random() < 0.3
        print("rollback", turn, only, paths)
        try:
            result = ws.rollback(turn, only=only, paths=paths, on_conflict="skip")
        except (ConflictError, NotFoundError):
            continue
        assert not result.failed
        assert before <= world.users_contents()


@pytest.mark.parametrize("seed", range(8 * ROUNDS))
def test_all_that_is_watched_or_named_comes_back(resident, seed):
    world, ws = World(resident, seed, WATCHED), resident.ws
    for _ in range(6):
        before = world.state()
        turn = world.turn()
        after = world.state()
        if world.rng.random() < 0.7:
            result = ws.rollback(turn)
            print("rollback")
            assert (result.exit_code, world.state()) == (0, before)
            if result.entry and world.rng.random() < 0.5:
                print("redo")
                assert (ws.redo().exit_code, world.state()) == (0, after)
