import json

import pytest
from harness.process import wait_until
from harness.script import Say, Shell, Tool, Write
from harness.shims import files, install, say, turns

from backtrail.errors import RefusedError
from backtrail.hosts.dsh.installer import INSTALLER
from backtrail.settings import Places


@pytest.fixture
def dsh(make_host):
    return install(make_host("dsh"))


def work(dsh, *names):
    for name in names:
        note = Tool("checkpoint_write", {"content": f"Goal: note of {name}"})
        dsh.prompt(name, Shell(f"echo {name} > state"), note)


def test_checkpoints_restores_and_names_the_turn(dsh, project):
    work(dsh, "first", "second", "third")
    (project / "mine").write_text("1\n2\n")
    result = dsh.command("/checkpoints", "2 before", "Restore")
    listing, confirmation = dsh.questions
    assert len(listing["options"]) == 6
    assert listing["options"][3]["description"] == "2 files +1 -3"
    assert confirmation["options"][0]["label"] == "Cancel"
    assert "D mine" in confirmation["detail"]
    assert files(project) == {"state": "first\n"}
    assert "rewind the conversation to just before its turn 2, “second”" in result["text"]

    dsh.fork(2)
    dsh.prompt("forked")
    assert files(project) == {"state": "first\n"}
    assert len(dsh.questions) == 2


def test_a_fork_takes_files_and_memory_along_but_resuming_it_does_not(dsh, project):
    work(dsh, "first", "second", "third")
    dsh.fork(3)
    [request] = dsh.prompt("forked")
    assert files(project) == {"state": "second\n"}
    assert "Your note, generation 2" in request
    assert "note of third" not in request

    dsh.stop()
    dsh.run("backtrail", "redo", "--yes")
    dsh.prompt("resumed")
    assert files(project) == {"state": "third\n"}


def test_a_fork_asks_about_the_users_edits(dsh, project):
    work(dsh, "first", "second")
    (project / "state").write_text("mine\n")
    dsh.answers.append("Overwrite")
    dsh.fork(2)
    dsh.prompt("forked")
    assert files(project) == {"state": "first\n"}


def test_without_dialogs(make_host, project):
    dsh = install(make_host("dsh", env={"TEST_DRIVER_DIALOGS": "off"}))
    work(dsh, "first", "second")
    assert "/checkpoints before-2" in say(dsh, "/checkpoints")
    assert "/checkpoints before-2 yes" in say(dsh, "/checkpoints before-2")
    (project / "state").write_text("mine\n")
    dsh.fork(2)
    dsh.prompt("forked")
    assert files(project) == {"state": "mine\n"}
    wait_until(lambda: "Skipped, and still pending: state" in "".join(dsh.log))


def test_a_queued_message_has_its_own_turn(dsh, project, tmp_path):
    gate = tmp_path / "gate"
    waiting = Shell(f"touch early; until [ -e {gate} ]; do sleep 0.02; done; touch late")
    dsh.begin("running", waiting, Write("queued", "", when="queued prompt"))
    wait_until((project / "early").exists)
    dsh.begin("queued prompt")
    gate.touch()
    dsh.wait()
    assert turns(dsh) == [("running", ["early", "late"]), ("queued prompt", ["queued"])]


def test_a_sub_agent_works_for_the_turn_that_started_it(dsh, project, tmp_path):
    gate, task = tmp_path / "gate", "Your parent agent id"
    late = Shell(f"until [ -e {gate} ]; do sleep 0.02; done; touch waited", when=task)
    note = Tool("checkpoint_write", {"content": "Goal: the parent's note"})
    dsh.prompt("note", note)
    dsh.model.queue(late, Write("late", "", when=task), Tool(note.name, note.args, when=task))
    dsh.begin("delegate", Tool("subagent", {"description": "d", "prompt": "help"}))
    dsh.wait()
    dsh.begin("later")
    dsh.wait()
    gate.touch()
    wait_until(lambda: any("Only the main agent" in request for request in dsh.model.requests))
    assert dict(turns(dsh))["delegate"] == ["late", "waited"]
    assert "the parent's note" in next(r for r in dsh.model.requests if task in r)


@pytest.mark.parametrize("trigger", [Tool("context_compact"), Shell("true", tokens=34_000)])
def test_the_note_is_in_the_first_request_after_a_compaction_in_mid_turn(dsh, trigger):
    dsh.shrink_window()
    note = Tool("checkpoint_write", {"content": "Goal: the {{ x }} note"})
    *_, last = dsh.prompt("work " * 500, note, trigger, Say("Done."))
    assert dsh.model.of_kind("compaction")
    assert "Your note, generation 1" in last
    assert "The context was compacted" in last


OWN_PROMPT = """
export const inject = ["systemPrompt"];
export const apply = (ctx) =>
  void ctx.systemPrompt.section({ name: "own", order: 0, text: "OWN-PROMPT", complete: true });
"""


def test_a_preset_with_a_prompt_of_its_own_gets_the_note_as_a_message(dsh, tmp_path):
    (tmp_path / "own.mjs").write_text(OWN_PROMPT)
    dsh.add_plugin(tmp_path / "own.mjs")
    work(dsh, "first " * 300)
    dsh.compact()
    [request] = dsh.prompt("go on")
    assert "OWN-PROMPT" in request
    assert request.text.count("Your note, generation 1") == 1


DISABLED = "{id: session-title-llm, disabled: true}"
PATCH_FILES = {
    "empty list": "# Mine.\n[]\n",
    "block": f"# Mine.\n---\n- {DISABLED} # why\n- id: x\n  disabled: !!js 1 + 1\n",
    "indented": f"  - {DISABLED}",
    "windows": f"\ufeff- {DISABLED}\r\n",
    "lone returns": f"# Mine.\r- {DISABLED}\r",
    "json": json.dumps([{"id": "session-title-llm", "disabled": True}], indent=2),
}


@pytest.mark.parametrize("text", PATCH_FILES.values(), ids=PATCH_FILES)
def test_install_keeps_the_users_patches_and_covers_other_profiles(make_host, text):
    dsh = make_host("dsh")
    patch = dsh.config / "cordis.patch.yml"
    dsh.config.mkdir()
    patch.write_bytes(text.encode())
    install(dsh)
    assert "backtrail/index.js" in dsh.run("dsh", "--profile", "sdk", "--dump-config").stdout
    dsh.run("backtrail", "uninstall", "dsh", "--yes")
    assert patch.read_bytes() == text.encode()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("id: x\n", "not a YAML list"), ("- id: x\n\tdisabled: true\n", "not valid YAML.*line 2")],
)
def test_a_patch_file_that_is_no_list_is_refused(tmp_path, text, cause):
    (tmp_path / "cordis.patch.yml").write_text(text)
    installer = INSTALLER(Places(tmp_path, tmp_path, tmp_path), {"DSH_HOME": str(tmp_path)})
    with pytest.raises(RefusedError, match=cause):
        installer.install()


def test_the_folder_also_installs_as_a_bundle(dsh):
    (dsh.config / "cordis.patch.yml").unlink()
    dsh.run("dsh", "plugin", "--profile", dsh.profile, "add", dsh.config / "backtrail")
    work(dsh, "first")
    assert turns(dsh) == [("first", ["state"])]
