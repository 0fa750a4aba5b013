"""Seeded random histories, against a model that is only a list of what the folder looked like.

BACKTRAIL_TEST_ROUNDS multiplies the number of seeds.
"""

import os
import random
import shutil
from contextlib import closing, suppress
from pathlib import Path
from subprocess import CalledProcessError

import pytest
from msgspec.structs import replace
from support import numbered, tree_of

from backtrail.api import ConflictError
from backtrail.capture import reader, scanner
from backtrail.capture.workspace import OpenWorkspace
from backtrail.errors import NotFoundError
from backtrail.rewind.model import Follow, Redo, Restore
from backtrail.service.environment import find_places
from backtrail.settings import Settings
from backtrail.store.nodes import is_folder

ROUNDS = int(os.environ.get("BACKTRAIL_TEST_ROUNDS", "1"))
RULES = ["", "a/\n", "b\n", "*\n!*/\n!a\n", "/c/*\n", "a/b\n", "c/\n!a/c/\n"]


class Editor:
    """Makes random edits among so few names that they keep colliding."""

    def __init__(self, root, rng, rules=False):
        self.root, self.rng = root, rng
        self.kinds = ["write"] * 4 + ["line"] * 4 + ["remove", "folder", "link", "mode", "move"] * 2
        self.kinds += ["rules"] * 3 * rules

    def name(self):
        return "/".join(self.rng.choices("abc", k=self.rng.choice([1, 1, 2, 2, 3])))

    def place(self):
        """A path whose parents are real folders."""
        path = self.root / self.name()
        for parent in reversed(path.parents[: len(path.relative_to(self.root).parts) - 1]):
            if parent.is_symlink() or parent.is_file():
                parent.unlink()
            parent.mkdir(exist_ok=True)
        return path

    def vacant(self):
        path = self.place()
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        return path

    def existing(self, *kinds):
        found = sorted(p for p, node in tree_of(self.root).items() if node[0] in kinds)
        found = [path for path in found if not path.endswith("ignore")]
        return self.root / self.rng.choice(found) if found else None

    def edit(self):
        rng = self.rng
        match rng.choice(self.kinds):
            case "write":
                self.vacant().write_text(numbered(l1=rng.random()) + "\0" * (rng.random() < 0.1))
            case "line" if path := self.existing("file"):
                lines = path.read_text().split("\n")
                lines[rng.randrange(12)] = str(rng.random())
                path.write_text("\n".join(lines))
            case "remove":
                self.vacant()
            case "folder":
                self.vacant().mkdir()
            case "link":
                self.vacant().symlink_to(self.name())
            case "mode" if path := self.existing("file", "folder"):
                path.chmod(rng.choice([0o700, 0o750, 0o755]))
            case "move" if path := self.existing("file", "folder", "link"):
                with suppress(OSError):
                    path.rename(self.vacant())
            case "rules":
                name = rng.choice([".gitignore"] * 3 + [".backtrailignore"])
                (self.place().parent / name).write_text(rng.choice(RULES))

    def edits(self):
        for _ in range(self.rng.randint(1, 4)):
            self.edit()


@pytest.fixture
def ws(resident):
    return resident.ws


def go_back(ws, rng, turns, whole=False):
    """A random rollback, restore or redo; None if it declined."""
    how = rng.choice(["abort", "skip", "force"])
    paths = [rng.choice("abc")] if rng.random() < 0.2 and not whole else []
    try:
        match rng.choice(["latest", "turn", "restore", "redo"]):
            case "latest":
                return ws.rollback(on_conflict=how, paths=paths)
            case "turn":
                only = rng.random() < 0.5
                return ws.rollback(rng.choice(turns), only=only, on_conflict=how, paths=paths)
            case "restore":
                before = rng.random() < 0.5
                return ws.restore(rng.choice(turns), before=before, on_conflict=how, paths=paths)
            case "redo":
                return ws.redo(on_conflict=how)
    except (ConflictError, NotFoundError):
        return None


@pytest.mark.parametrize("rules", [False, True], ids=["plain", "ignore-rules"])
@pytest.mark.parametrize("seed", range(5 * ROUNDS))
def test_whatever_going_back_does_can_be_taken_back(ws, seed, rules):
    rng = random.Random(seed)
    editor, turns, states = Editor(ws.root, rng, rules), [], []
    for _ in range(25):
        before, chance = tree_of(ws.root), rng.random()
        if chance < 0.35 or not turns:
            with ws.turn(session=rng.choice("xy"), command=f"tool {editor.name()}") as turn:
                editor.edits()
            turns.append(turn)
            states += [(turn, True, before), (turn, False, tree_of(ws.root))]
        elif chance < 0.55:
            editor.edits()
        elif (result := go_back(ws, rng, turns)) and result.entry:
            after = tree_of(ws.root)
            assert not result.failed
            assert not [note for note in result.skipped if "preview" in note.reason]
            states += [(result.entry, True, before), (result.entry, False, after)]
            if rng.random() < 0.5:
                plan = ws.rollback(result.entry, on_conflict="skip").plan
                if not plan.uncovered:
                    assert tree_of(ws.root) == before
                # It wrote where a .backtrailignore now forbids looking, and says so.
                assert not plan.uncovered or {n.reason for n in plan.uncovered} == {"excluded"}
        else:
            assert tree_of(ws.root) == before
    for entry, is_before, state in [] if rules else rng.sample(states, min(len(states), 6)):
        ws.restore(entry, before=is_before)
        assert tree_of(ws.root) == state


@pytest.mark.parametrize("seed", range(4 * ROUNDS))
def test_rollback_and_redo_walk_through_the_turns_and_keep_the_users_files(ws, seed):
    rng = random.Random(seed)
    (ws.root / "agent").mkdir()
    (ws.root / "user").mkdir()
    agent, user = Editor(ws.root / "agent", rng), Editor(ws.root / "user", rng)
    past, future = [], []
    for _ in range(25):
        now, chance = tree_of(agent.root), rng.random()
        user.edit()
        users = tree_of(user.root)
        if chance < 0.45:
            with ws.turn():
                agent.edits()
            if tree_of(agent.root) != now:
                past, future = [*past, now], []
        elif chance < 0.8 and past:
            ws.rollback()
            assert tree_of(agent.root) == past.pop()
            future.append(now)
        elif future:
            ws.redo()
            assert tree_of(agent.root) == future.pop()
            past.append(now)
        assert tree_of(user.root) == users


@pytest.mark.parametrize("seed", range(5 * ROUNDS))
def test_a_shared_file_holds_the_lines_of_exactly_the_turns_in_effect(ws, seed):
    rng, file = random.Random(seed), ws.root / "a"
    file.write_text(numbered(100))
    lines, users, turns = rng.sample(range(1, 100, 3), 30), set(), {}

    def mark(line):
        file.write_text(file.read_text().replace(f"\n{line + 1}\n", f"\n{line + 1} marked\n"))
        return line + 1

    for line in lines:
        chance = rng.random()
        if chance < 0.3 or not turns:
            with ws.turn(session=rng.choice("xy")) as turn:
                turns[turn] = mark(line)
        elif chance < 0.4:
            users.add(mark(line))
        elif chance < 0.55:
            leave, enter = (tuple(rng.choices(list(turns), k=rng.randrange(3))) for _ in "12")
            assert not ws.rewinder.apply(Follow(leave=leave, enter=enter)).exit_code
        elif result := go_back(ws, rng, list(turns), whole=True):
            assert not result.plan.conflicts
            if isinstance(result.plan.request, Restore | Redo):
                users.clear()
        marked = {int(text.split()[0]) for text in file.read_text().splitlines() if " " in text}
        in_effect = {turns[e.id] for e in ws.log() if e.kind == "turn" and not e.undone}
        assert marked & set(turns.values()) == in_effect
        assert users <= marked


@pytest.mark.parametrize("seed", range(5 * ROUNDS))
def test_the_watcher_and_the_saved_cache_agree_with_a_fresh_scan(
    local, tmp_path, monkeypatch, seed
):
    rng = random.Random(seed)
    editor = Editor(local.root, rng, rules=True)
    local.git("init", "-q")

    def site(name, watch=False):
        opened = OpenWorkspace(local.root, find_places(Path(tmp_path, name)))
        opened.configure(Settings(), may_watch=watch)
        return closing(opened)

    def settled(nodes):
        """Without the time of the look, which the fingerprint of fresh data includes."""
        return {p: replace(n, digest=b"" if is_folder(n) else n.digest[:32]) for p, n in nodes}

    def after_an_edit(look):
        def racing(*arguments, **keywords):
            if rng.random() < 0.25:
                editor.edit()
            return look(*arguments, **keywords)

        return racing

    with site("watching", watch=True) as watching, site("cached") as cached, site("new") as fresh:
        for _ in range(30):
            editor.edits()
            if rng.random() < 0.15:
                command = rng.choice(["add -f", "rm -rf --cached"])
                with suppress(CalledProcessError):
                    local.git(*command.split(), editor.name())
            if rng.random() < 0.3:
                with monkeypatch.context() as patch:
                    patch.setattr(scanner, "list_folder", after_an_edit(scanner.list_folder))
                    patch.setattr(reader, "_read_once", after_an_edit(reader._read_once))
                    watching.snapshotter.take()
            cached.forget()
            fresh.snapshotter.start_over()
            found = [settled(s.trees.walk(s.snapshotter.take())) for s in (watching, cached, fresh)]
            cached.snapshotter.save_cache()
            assert watching.snapshotter.watching
            assert found[0] == found[2]
            assert found[1] == found[2]
