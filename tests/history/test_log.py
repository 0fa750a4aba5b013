import shlex

import pytest

from backtrail import ToolCall


@pytest.mark.parametrize("recorded", [True, False])
def test_log_prints_the_command_that_brings_a_deleted_file_back(local, recorded):
    local.turn("mkdir d; echo first > 'd/a b'")
    local.turn("echo last > 'd/a b'")
    if recorded:
        local.turn("rm -r d", session="other")
        local.turn("echo later > other")
        assert "bring back a deleted file" in local.cli("log").out
    else:
        (local / "d/a b").unlink()
    command = local.cli("log", "--session", "default", "d/a b").out.splitlines()[-1]
    local.cli("restore", "--yes", *shlex.split(command.partition("backtrail restore")[2]))
    assert local.read("d/a b") == "last\n"
    assert (local / "other").exists() == recorded


def test_search_is_literal_and_ignores_case_in_any_script(local):
    for prompt, path in (("Исправь [a-z]* ^?", "x"), ("other", "Über/文件.py")):
        with local.ws.turn(prompt):
            local.write({path: "x"})
    wanted = {"исправь": [1], "[A-Z]* ^?": [1], "über/文": [2], "o*r": [], "-": [1], "": [2, 1]}
    assert {text: local.ws.history.ids(search=text) for text in wanted} == wanted


def test_a_path_filter_does_not_match_its_neighbours(local):
    for path in ("a/x", "a.b", "a0"):
        with local.ws.turn():
            local.write({path: "x"})
    assert [entry.id for entry in local.ws.log("a")] == [1]
    assert len(local.ws.log(".")) == 3


def test_diff_of_a_turn_without_a_whole_snapshot_shows_its_own_changes(local):
    local.ws.recorder.begin_step(ToolCall(tool="shell", deadline=1.0))
    local.write({"a": "new\n"})
    local.ws.recorder.end_step("")
    assert "no whole snapshot" in local.cli("export", 1, code=1).err
    assert "+new" in local.cli("diff").out
