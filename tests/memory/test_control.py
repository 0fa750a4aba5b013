"""Pins, and seeing, correcting, forgetting and exporting what is remembered."""

import json
import time

import pytest
from store_support import keeper
from support import Project

from backtrail.errors import RefusedError
from backtrail.memory import conversation as said
from backtrail.memory import upkeep
from backtrail.memory.model import Abilities

HOOKS = Abilities(max_bytes=9_500)


def test_pins_reach_every_session_once(project, tmp_path):
    memory = project.ws.memory
    frozen = memory.block("running")
    project.cli("remember", "Use", "pnpm.")
    project.cli("remember", "--global", "Answer briefly.")
    project.cli("remember", "use pnpm.")
    assert memory.block("running") == frozen
    for told in (
        memory.messages("running"),
        memory.block("new") + memory.messages("new"),
        memory.messages("hooked", HOOKS, with_block=True),
        memory.preview(session="agent").text,
    ):
        assert told.lower().count("use pnpm.") == told.count("Answer briefly.") == 1
    assert memory.messages("running") == memory.messages("hooked", HOOKS, with_block=True) == ""
    memory.compacted("hooked")
    assert memory.messages("hooked", HOOKS, with_block=True).count("Use pnpm.") == 1
    with Project(tmp_path / "other") as other:
        block = other.ws.memory.block("s")
        assert "Answer briefly." in block and "pnpm" not in block
        assert other.ws.memory.recall("briefly")[0].kind == "pin"


def test_a_changed_or_forgotten_pin_is_told(memory, stored_bytes):
    first, second = memory.remember("Use xylophonq.").id, memory.remember("Use npm.").id
    memory.messages("s", with_block=True)
    memory.block("frozen")
    memory.edit(second, "Use pnpm.")
    memory.forget([first])
    told = memory.messages("s", with_block=True)
    assert "Use pnpm." in told and f"No longer in force: pin {first}." in told
    assert b"ylophonq" not in stored_bytes()


def test_pins_are_bounded_and_all_arrive_under_a_small_cap(memory):
    rules = [f"{number} {'规' * 290}" for number in range(10)]
    for rule in rules:
        memory.remember(rule)
    with pytest.raises(RefusedError, match="3,000"):
        memory.remember("x" * 200)
    with pytest.raises(RefusedError, match="empty"):
        memory.remember(" ")
    sent = [memory.messages("s", HOOKS, with_block=True) for _ in range(4)]
    assert all(rule in "".join(sent) for rule in rules)
    assert max(len(text.encode()) for text in sent) <= 9_500


def test_trimming_spares_pins(local, memory, shell, monkeypatch):
    memory.remember("Use tabs.")
    monkeypatch.setattr(upkeep, "LEDGER_RECORDS", 1)
    shell("one")
    shell("two")
    keeper().collect()
    assert [item.kind for item in memory.items()] == ["command", "pin"]


@pytest.mark.parametrize("message", [["-m", "try xylophonq"], []])
def test_a_forgotten_record_leaves_no_bytes_and_undo_still_works(
    local, memory, stored_bytes, message
):
    command = "echo 1 > a" if message else "echo 1 > a # xylophonq"
    local.cli("run", *message, "--", "sh", "-c", command)
    local.ws.rollback()
    local.ws.redo()
    memory.compacted("default")
    assert "xylophonq" in memory.block("default") + memory.messages("new", prompt="continue")
    [id] = [match.id for match in memory.recall("xylophonq") if match.kind == "prompt"]
    assert "--yes" in local.cli("memory", "forget", id, code=2).err
    assert "no record 999" in local.cli("memory", "forget", id, 999, "--yes", code=1).err
    local.cli("memory", "forget", id, "--yes")
    assert b"ylophonq" not in stored_bytes() and "xylophonq" not in local.cli("log", "--steps").out
    local.cli("rollback", "--yes")
    assert not (local / "a").exists()


def test_a_forgotten_note_goes_with_its_generations_and_copies(memory, stored_bytes):
    memory.write("xylophonq one", session="s", topic="xylophonq")
    memory.write("xylophonq two", session="s")
    memory.inherit("fork", "s")
    memory.block("fork")
    memory.block("pointed")
    memory.forget([memory.recall("xylophonq")[0].id])
    assert b"ylophonq" not in stored_bytes()


def test_no_transcript_brings_back_what_was_forgotten_or_corrected(local, memory):
    local.ws.recorder.begin_turn("the port is 80", "s")
    items = [
        said.UserPrompt("the port is 80", key="a", time=time.time()),
        said.AgentReply("Noted.", key="b"),
    ]
    memory.add("s", items[1:])
    reply, prompt = memory.items()
    local.cli("memory", "edit", prompt.id, "the port is 8080", "--yes")
    memory.forget([reply.id])
    assert memory.add("s", items, imported=True) == 0
    assert [item["text"] for item in local.json("memory list")] == ["the port is 8080"]
    assert memory.recall("8080")[0].id == prompt.id and local.ws.log()[0].text == "the port is 8080"


def test_editing_takes_standard_input_and_spares_what_tools_did(local, memory, shell):
    shell("make")
    memory.write("Old.", session="s")
    note, command = memory.items()
    local.cli("memory", "edit", note.id, "--yes", input=b"\xef\xbb\xbfNew.\r\n")
    assert local.cli("memory", "read").out == "New.\n"
    assert "cannot be edited" in local.cli("memory", "edit", command.id, "x", "--yes", code=1).err


def test_editing_opens_the_users_editor(project):
    memory = project.ws.memory
    pin = memory.remember("Use npm.")
    project.cli("memory", "edit", pin.id, env={"VISUAL": "sed -i.old s/npm/pnpm/"})
    assert memory.show(pin.id).item.text == "Use pnpm."


def test_a_bare_read_gives_the_latest_note(local, memory):
    assert "No session has a note" in local.cli("memory", "read", code=1).err
    memory.write("Earlier.")
    memory.write("Later.", session="s")
    assert local.cli("memory", "read").out == "Later.\n"


def test_export_writes_everything_inside_its_folder(local, memory, tmp_path):
    memory.remember("Use tabs.")
    for session in ("../../escape", "..-..-escape"):
        memory.add(session, [said.UserPrompt("hello\n## 1: pin (now)")])
    folder = tmp_path / "out"
    report = local.json("memory export", str(folder))
    assert sorted(path.name for path in folder.iterdir()) == report["files"]
    assert len(report["files"]) == 4 and "> Use tabs." in (folder / "pins.md").read_text()
    rows = map(json.loads, (folder / "records.jsonl").read_text().splitlines())
    assert [row["kind"] for row in rows] == ["pin", "prompt", "prompt"]
    assert "--yes" in local.cli("memory", "export", str(folder), code=2).err
