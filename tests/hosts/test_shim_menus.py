"""The shims' menus and following, with no host: the tests send what a shim would."""

import json
import subprocess
from contextlib import closing

import pytest
from languages import english_in
from support import LOST, Project, loses_a_file

from backtrail import Outcome, ToolCall
from backtrail.engine import Engine
from backtrail.hosts.dispatcher import Dispatcher
from backtrail.hosts.plugins.protocol import encode
from backtrail.hosts.plugins.server import PluginServer
from backtrail.rewind import select_undo
from backtrail.service.environment import find_places
from backtrail.ui import menus


class Shim:
    def __init__(self, project, engine):
        self.project, self.server, self.dialogs = (
            project,
            PluginServer(Dispatcher(engine), menus),
            [],
        )
        self.send("start")

    def send(self, type, session="s", locale="", **fields):
        request = {
            "host": "pi",
            "session": session,
            "locale": locale,
            "event": {"type": type, **fields},
        }
        reply = encode(self.server.answer(json.dumps(request).encode())).decode()
        assert "has a bug" not in reply
        return json.loads(reply)

    def turn(self, prompt, files, command="make", tool="bash"):
        self.send("turn", prompt=prompt)
        self.send("mark", key=prompt)
        self.send(
            "step", key="1", tool=tool, cwd=str(self.project.root), input={"command": command}
        )
        self.project.write(files)
        self.send("stepped", key="1")
        self.send("settled")

    def answer(self, reply, *words):
        for word in words:
            self.dialogs.append(reply["dialog"])
            offered = [choice["word"] for choice in reply["dialog"]["choices"]]
            choice = offered.index(word) if word else None
            reply = self.send("answer", token=reply["token"], choice=choice, canAsk=True)
        return reply

    def menu(self, *words, name="rollback"):
        return self.answer(self.send("command", name=name, canAsk=True), *words)

    def typed(self, line, name="rollback"):
        return told(self.send("command", name=name, line=line))


def told(reply):
    return "\n".join(notice["text"] for notice in reply.get("notices", []))


@pytest.fixture
def shim(tmp_path, scratch_home, monkeypatch):
    monkeypatch.setenv("BACKTRAIL_SERVICE", "off")
    with (
        Project(tmp_path / "work") as project,
        closing(Engine(project.root, find_places())) as engine,
    ):
        shim = Shim(project, engine)
        shim.turn("one", {"a": "1\n", "b": "1\n"})
        shim.turn("two", {"a": "2\n", "b": "2\n"})
        yield shim


def contents(shim):
    return "".join(shim.project.read(name).strip() for name in "ab")


def test_conflicts_can_be_cancelled_skipped_retried_and_forced(shim):
    shim.project.write({"a": "x\n"})
    shim.menu("history", "2", "yes", "cancel", None, None)
    assert contents(shim) == "x2"
    assert "Skipped, and still pending: a" in told(shim.menu("history", "2", "yes", "skip"))
    assert contents(shim) == "x1"
    assert "rolled back, except a" in shim.typed("history")
    assert "/rollback 2 yes force" in shim.typed("2 yes")
    shim.typed("2 yes force")
    assert contents(shim) == "11"
    shim.menu("redo", "yes")
    assert contents(shim) == "x1"


@pytest.mark.parametrize("name", ["rollback", "checkpoints"])
def test_pressing_enter_never_changes_anything(shim, name):
    shim.typed("2 yes")
    shim.project.write({"a": "x\n"})
    before = shim.project.tree(), shim.project.json("log", "--session", "s")
    starts = ["", "1", "redo", "clear", "workspaces here remove", "settings keep_sessions"]
    for line in starts if name == "rollback" else [""]:
        reply = shim.send("command", name=name, line=line, canAsk=True)
        for _ in range(5):
            if "dialog" in reply:
                reply = shim.send("answer", token=reply["token"], choice=0, canAsk=True)
    assert (shim.project.tree(), shim.project.json("log", "--session", "s")) == before


def test_after_a_yes_the_first_choice_keeps_the_conflicts(shim):
    shim.project.write({"a": "x\n"})
    reply = shim.send("command", name="rollback", line="2 yes", canAsk=True)
    assert "Keep these and undo the rest" in str(reply) and contents(shim) == "x2"
    shim.send("answer", token=reply["token"], choice=0, canAsk=True)
    assert contents(shim) == "x1"


def test_what_changes_while_the_preview_is_open_is_kept(shim):
    preview = shim.menu("history", "2")
    shim.project.write({"a": "x\n"})
    assert "Skipped, and still pending: a" in told(shim.answer(preview, "yes"))
    assert contents(shim) == "x1"
    assert "expired" in told(shim.answer(preview, "yes"))


def test_only_one_turn(shim):
    shim.turn("three", {"c": "3\n"})
    shim.menu("history", "2", "only", "yes")
    assert contents(shim) + shim.project.read("c") == "113\n"


def test_pausing_enabling_and_removing_workspaces(shim, tmp_path):
    with Project(tmp_path / "other") as other:
        other.turn("touch x")
    reply = shim.menu("workspaces", "here", "pause")
    assert reply["status"]["text"] == "○ paused"
    here, there = shim.dialogs[1]["choices"]
    assert "← current" in here["label"]
    assert there["label"] == str(other.root)
    shim.turn("unrecorded", {"a": "3\n"})
    assert "consent" not in shim.send("move", left=["one", "two"], reached=[])
    assert shim.menu("enable")["status"]["text"] == "● following"
    assert "unrecorded" not in shim.typed("history")

    assert shim.typed("settings delete_data_on_remove off") == "Delete data on remove: off."
    assert "kept its data" in told(shim.menu("workspaces", there["word"], "remove", "yes"))
    shim.menu("settings", "delete_data_on_remove", "on")
    assert "deleted its data" in shim.typed("workspaces here remove yes")
    shim.turn("afresh", {"a": "4\n"})
    assert [entry["text"] for entry in shim.project.json("log")] == ["afresh"]


def test_clearing_the_session_and_collecting_garbage(shim):
    assert "2 entries deleted" in told(shim.menu("clear", "yes"))
    assert "No turn" in shim.typed("history")
    assert "Scanned" in shim.typed("gc")
    shim.turn("three", {"a": "3\n"})
    shim.typed("3 yes")
    assert contents(shim) == "22"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("nonsense", "is no choice here"),
        ("99", "99"),
        ("²", "is no choice here"),
        ("9" * 40, "is no choice here"),
        ("settings keep_sessions many", "no value for keep_sessions"),
        ("workspaces 99", "no workspace 99"),
    ],
)
def test_wrong_arguments_name_their_cause(shim, line, cause):
    [notice] = shim.send("command", name="rollback", line=line)["notices"]
    assert notice["level"] == "error"
    assert cause in notice["text"]


def test_previews_hold_neither_private_content_nor_control_characters(shim):
    shim.project.write({".gitignore": ".env\n", ".env": "KEY=old-value\n"})
    shim.turn("\x1b[2Jevil", {".env": "KEY=new-value\n", "\x1b[2J\udcff": ""}, command="edit .env")
    for text in (shim.typed("history"), shim.typed("4"), shim.typed("before-4", "checkpoints")):
        assert ".env" in text
        assert "-value" not in text
        assert text.replace("\n", "").isprintable()


def test_with_no_ui_a_move_keeps_what_may_be_the_users(shim, monkeypatch):
    monkeypatch.setattr(select_undo, "_LONG_STEP_SECONDS", -1)
    shim.turn("three", {"a": "3\n", "b": "3\n"}, command="sed -i s/2/3/ a", tool="remote_run")
    move = {"left": ["one", "two", "three"], "reached": ["one", "two"]}
    consent = shim.send("move", **move)["consent"]
    assert contents(shim) == "33"
    assert "Skipped, and still pending: b" in told(shim.send("move", consent=consent))
    assert contents(shim) == "23"


def test_a_move_takes_no_uncertain_change_without_asking(shim):
    shim.turn("three", {"a": "3\n"})
    recorder = shim.project.ws.recorder
    recorder.begin_step(ToolCall(tool="shell", key="k", command="make"), "s")
    shim.project.write({"b": "3\n"})
    recorder.end_step("k", Outcome(uncertain=True), "s")
    recorder.end_turn("s")
    move = {"left": ["one", "two", "three"], "reached": ["one", "two"]}
    asked = str(shim.send("move", canAsk=True, **move))
    assert "uncertain" in asked and asked.index("Keep these") < asked.index("Overwrite")
    shim.send("move", consent=shim.send("move", **move)["consent"])
    assert contents(shim) == "23"


def test_a_fork_keeps_only_its_own_past_in_memory_when_files_do_not_follow(shim):
    shim.send("tool", name="checkpoint_write", input={"content": "from turn two"})
    shim.turn("three", {})
    shim.send("tool", name="checkpoint_write", input={"content": "from turn three"})
    shim.send("start", "fork", parent="s", kept=["one", "two"])
    assert "from turn two" in shim.send("block", "fork")["block"]
    assert "from turn three" in shim.send("block")["block"]


def test_a_hosts_own_revert_is_only_pointed_out_when_files_do_not_follow(shim):
    shim.send("tool", name="checkpoint_write", input={"content": "from turn two"})
    shim.typed("settings follow_conversation off")
    shim.project.write({"a": "1\n"})
    assert "the rewind left changes in 1 file (b)" in told(shim.send("reverted", key="two"))
    assert contents(shim) == "12"
    shim.send("forget", key="two")
    assert "from turn two" not in shim.send("block")["block"]


def test_an_outdated_shim_is_told_what_to_do(shim):
    assert "backtrail install" in told(shim.send("unknown"))


@pytest.mark.parametrize(
    "line",
    ["", "history", "2", "2 yes", "redo", "workspaces", "workspaces here remove", "settings", "gc"],
)
def test_no_menu_has_english_in_another_language(shim, line, made_up_language):
    reply = shim.send("command", locale=made_up_language, name="rollback", line=line, canAsk=True)
    shown = [told(reply)]
    if dialog := reply.get("dialog"):
        shown += [dialog["title"], *(line["text"] for line in dialog["body"])]
        shown += [f"{choice['label']} {choice.get('detail', '')}" for choice in dialog["choices"]]
    assert english_in("\n".join(shown)) <= {"one", "two", "acktrail"}, shown


def lose_a_file(shim, more=""):
    command = f"{loses_a_file(shim.project)}\n{more}"
    shim.send("turn", prompt="three")
    shim.send("mark", key="three")
    shim.send("step", key="1", tool="bash", cwd=str(shim.project.root), input={"command": command})
    subprocess.run(["sh", "-ec", command], cwd=shim.project.root, check=True)
    shim.send("stepped", key="1")
    shim.send("settled")


def test_a_turn_that_only_lost_something_is_listed_and_says_so_first(shim):
    lose_a_file(shim)
    listed = shim.menu("history")["dialog"]["choices"][0]
    assert "three" in listed["label"] and LOST in listed["detail"]
    [notice] = shim.menu("history", listed["word"], "yes")["notices"]
    title, first = (line["text"] for line in shim.dialogs[-1]["body"][:2])
    assert title.startswith("Lost") and LOST in first
    assert notice["text"].startswith("Lost") and notice["level"] == "warning"
    assert contents(shim) == "22"


@pytest.mark.parametrize("more", ["", "echo 3 > a"])
def test_a_move_with_no_preview_tells_of_a_loss(shim, more):
    lose_a_file(shim, more)
    reply = shim.send("move", left=["one", "two", "three"], reached=["one", "two"])
    if "consent" in reply:
        reply = shim.send("move", consent=reply["consent"])
    assert told(reply).startswith("Lost") and LOST in told(reply)
    assert "left as they are" not in told(reply)
    assert contents(shim) == "22"


def test_memory_is_listed_corrected_pinned_and_forgotten(shim):
    shim.turn("use tabs", {"a": "1"})
    memory = shim.project.ws.memory
    id = str(memory.recall("tabs")[0].id)
    assert f"/rollback memory {id} " in shim.typed("memory search tabs")
    assert f"`/rollback memory {id} edit TEXT`" in told(shim.menu("memory", id, "edit"))
    assert shim.typed(f"memory {id} edit Use  Spaces") == f"Saved record {id}."
    assert "Pinned for this project" in told(shim.menu("memory", id, "pin"))
    assert "Pinned for all projects" in shim.typed("memory remember --global Be brief.")
    assert [pin.text for pin in memory.items(kinds=["pin"])] == ["Be brief.", "Use  Spaces"]
    assert f"/rollback memory {id} forget yes" in shim.typed(f"memory {id} forget")
    assert "dialog" in shim.menu("memory", id, "forget", "cancel") and memory.show(int(id))
    assert told(shim.menu("memory", id, "forget", "yes")) == f"Forgot record {id}."
    assert all(match.kind == "pin" for match in memory.recall("Spaces"))


def test_a_new_session_is_offered_the_turns_of_the_one_before(shim):
    shim.send("start", session="new")
    shim.answer(shim.send("command", "new", name="rollback", canAsk=True), "history", "2", "yes")
    assert "the session before" in shim.dialogs[1]["title"] and contents(shim) == "11"


def test_a_turn_in_another_project_is_listed_and_follows_the_conversation(shim, tmp_path):
    other = Project(tmp_path / "other")
    other.write({"Makefile": "", "a": "theirs\n"})
    shim.turn("three", {"../other/a": "3\n"}, command="make -C ../other")
    assert "other/a" in shim.typed("3")
    shim.typed("3 yes")
    assert (other.read("a"), contents(shim)) == ("theirs\n", "22")
    shim.menu("redo", "yes")
    move = {"left": ["one", "two", "three"], "reached": ["one"]}
    shim.send("move", consent=shim.send("move", **move)["consent"])
    assert (other.read("a"), contents(shim)) == ("theirs\n", "11")
