"""Bad input gets a clear error, and changes nothing."""

import codecs
from contextlib import closing

import pytest
from support import Agent

from backtrail.capture import limits
from backtrail.errors import RefusedError
from backtrail.service.environment import find_places
from backtrail.store.database import Database


@pytest.fixture
def recorded(project):
    project.write({"a": "old\n"})
    Agent(project).turn({"a": "new\n"})
    yield project
    assert project.tree() == {"a": ("file", (project / "a").stat().st_mode & 0o777, b"new\n")}


def test_wrong_arguments(served):
    Agent(served).turn({"a": "new\n"})
    log = served.json("log")
    for arguments, code, words in (
        (["rollback", "9", "-y"], 1, "no entry 9"),
        (["restore", "0", "-y"], 1, "no entry 0"),
        (["restore", "1", "--step", "9" * 30, "-y"], 1, "no step"),
        (["diff", "1", "9"], 1, "no entry 9"),
        (["rollback", "9" * 30], 2, "not an entry's id"),
        (["rollback", "a"], 2, "Paths go after"),
        (["rollback"], 2, "--yes"),
        (["rollback", "-y", "--", ""], 2, "path is empty"),
        (["rollback", "-y", "--", "../a"], 2, "outside the workspace"),
        (["rollback", "-y", "--", "typo"], 1, "those paths"),
        (["rollback", "1", "-y", "--", "typo"], 1, "typo"),
        (["rollback", "-y", "--session", "nobody"], 1, "no session"),
        (["redo", "-y"], 1, "no rollback or restore"),
        (["show", "1", "typo"], 1, "did not exist"),
        (["save", "--delete", "1"], 1, "not a save"),
        (["run", "--session", "", "rm", "a"], 2, "session's name"),
        (["run"], 2, "Missing argument"),
        (["undo"], 2, "Did you mean 'rollback'"),
        (["-C", "nowhere", "log"], 1, "no folder"),
        (["-C", "/", "save"], 1, "takes no snapshots"),
        (["config", "max_file", "1"], 2, "Did you mean max_file_mb"),
        (["config", "max_file_mb", "-1"], 2, "no value for"),
    ):
        assert words in served.cli(*arguments, code=code).err, arguments
    assert (served.read("a"), served.json("log")) == ("new\n", log)


@pytest.mark.parametrize(
    ("text", "cause"), [("keep_days = ", "broken"), ("keep_dais = 1", "keep_dais")]
)
def test_broken_settings(recorded, text, cause):
    find_places().settings.write_text(text)
    for arguments in (["rollback", "-y"], ["run", "rm", "a"]):
        error = recorded.cli(*arguments, code=1).err
        assert "config.toml" in error and cause in error


def test_settings_saved_on_windows_are_read_and_keep_their_comments(local):
    local.cli("config", "watch", "off")
    find_places().settings.write_bytes(codecs.BOM_UTF8 + b"# mine\r\nkeep_days = 7\r\n")
    local.cli("config", "exclude", "*.iso, logs/")
    settings = local.json("config")
    assert (settings["keep_days"], settings["exclude"]) == (7, ["*.iso", "logs/"])
    assert "# mine" in find_places().settings.read_text()


def test_a_store_from_a_newer_version(recorded):
    with closing(Database(find_places().home)) as store:
        store.execute("PRAGMA user_version = 999")
        for arguments in (["rollback", "-y"], ["run", "rm", "a"]):
            assert "newer" in recorded.cli(*arguments, code=1).err
        assert store.value("PRAGMA user_version") == 999


def test_too_many_files_are_refused_before_any_is_stored(local, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILES", 20)
    local.write({f"bulk/{n}": str(n) for n in range(21)})
    with pytest.raises(RefusedError, match=r"more than 20 files.*\.backtrailignore"):
        local.ws.save()
    with closing(Database(find_places().home)) as store:
        assert store.value("SELECT count(*) FROM objects") == 0
    local.write({".backtrailignore": "bulk/\n"})
    assert local.ws.save() == 1


def test_going_back_with_no_way_to_ask_says_so_at_once(recorded):
    for arguments in (["rollback"], ["restore", "1", "--before"], ["redo"]):
        refusal = recorded.cli(*arguments, code=2)
        assert not refusal.out and "--yes" in refusal.err and "--dry-run" in refusal.err


def test_restore_of_a_bare_path_says_how_to_bring_it_back(local):
    assert "backtrail log PATH" in local.cli("restore", "lost.txt", code=2).err
