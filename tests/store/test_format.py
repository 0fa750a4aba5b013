"""Stores written by each format version. scripts/make_store_fixture.py makes the current one."""

import re
import time

import pytest
from store_support import home, install, keeper, record, sql

import backtrail
from backtrail.platform import volumes
from backtrail.store.database import FORMAT_VERSION


def schema():
    """Every table, column, key and index, whichever statements made them."""
    found = {}
    for kind, name, text in sql("SELECT type, name, sql FROM sqlite_schema"):
        words = re.findall(r"\w+|[^\s\"]", re.sub(r"--.*", "", text or ""))
        if kind == "table" and "VIRTUAL" not in words:
            keys = sorted(row[1:] for row in sql(f"PRAGMA foreign_key_list({name})"))
            options = {"AUTOINCREMENT", "WITHOUT", "STRICT", "CHECK"}.intersection(words)
            found[name] = sql(f"PRAGMA table_xinfo({name})"), keys, options
        else:
            found[name] = words, sql(f"PRAGMA index_xinfo({name})")
    return found


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def old(request, local):
    install(f"format-{request.param}")
    keeper().relink(local.root, 1)
    return local


@pytest.fixture(params=range(2, FORMAT_VERSION + 1))
def repository(request, local):
    install(f"format-{request.param}-repository")
    local.root.rmdir()
    sql("UPDATE workspaces SET path = ?", bytes(local.root))
    local.cli("recover", "--yes", local.root, cwd=local.root.parent)
    return local


def test_git_and_data_come_back(repository):
    rows = "".join(f"row {n}\n" for n in range(50_000))
    assert keeper().verify().ok
    assert repository.git("log", "--format=%s").split() == ["two", "one"]
    assert repository.read("data/rows") == f"{rows}added\n"
    repository.cli("rollback", 2, "--yes")
    assert repository.git("log", "--format=%s").split() == ["one"]
    assert repository.git("branch", "--format=%(refname:short)").split() == ["main", "spare"]
    assert repository.git("show", "stash:main.py") == "stashed\n"
    assert repository.git("status", "--short") == ""
    assert (repository.read("data/rows"), repository.read("data/old")) == (rows, "rescued\n")


def test_replies_and_pins_are_read(repository):
    assert "sliding window was too slow" in repository.cli("recall", "sliding").out
    assert "Never push to main." in repository.ws.memory.preview(session="new").text


def test_history_is_read(old):
    assert keeper().verify().ok
    log = old.ws.log(steps=True)[::-1]
    assert [e.kind for e in log] == ["save", "turn", "turn", "rollback", "outside", "save"]
    assert [e.id for e in log if e.undone] == [3]
    assert (log[1].text, log[1].steps[0].text) == ("Rename the rate limiter", "make rename")
    assert {f.path: f.change for f in log[1].files} == {
        "main.py": "modified",
        "crowded/7": "deleted",
    }


def test_files_are_restored_and_work_goes_on(old):
    old.ws.restore(1)
    tree = old.tree()
    assert len(tree) == 208
    assert tree["empty"] == ("folder", 0o750)
    assert tree["link"] == ("link", b"main.py")
    assert tree[".env"] == ("file", 0o600, b"MODE=test\n")
    assert tree["caf\udce9"] == ("file", 0o644, b"latin-1\r\n")
    assert old.read("large") == "".join(f"line {number}\n" for number in range(150_000))
    turn = record(old, {"main.py": "changed"})
    keeper().collect()
    old.ws.rollback(turn)
    assert old.tree() == tree


def test_every_entry_is_restored(old):
    states = {1: "one", 2: "two", 3: "three", 4: "two", 5: "two", 6: "two"}
    for entry, text in states.items():
        assert old.ws.restore(entry).exit_code == 0
        assert old.read("main.py") == f"{text}\n"
        assert (old / "crowded/7").exists() == (entry == 1)
        assert (old / "mine.txt").exists() == (entry >= 5)


def test_memory_is_read(old):
    note = old.ws.memory.read(session="first")
    assert (note.text, list(note.keywords)) == ("Goal: ship the rate limiter", ["上下文压缩"])
    assert 2 in [match.entry for match in old.ws.memory.recall("rename limiter")]


def test_a_stored_note_still_earns_a_card(old):
    sql(f"UPDATE notes SET time = {time.time()}")
    for prompt in ("the rate limiter is slow", "上下文压缩"):
        assert old.ws.memory.preview(session="new", prompt=prompt).tier == "card"
    record(old, {"main.py": "changed"})
    assert old.ws.memory.preview(prompt="paint the footer").tier != "card"


def test_a_migrated_store_has_the_schema_of_a_fresh_one(old):
    migrated = schema()
    assert sql("PRAGMA user_version") == [(FORMAT_VERSION,)]
    assert sql("PRAGMA foreign_key_check") == []
    keeper().erase()
    old.cli("status")
    assert schema() == migrated, "a change to store/schema needs a step in store/migrations"


def test_a_newer_format_is_refused_untouched(local):
    local.turn("touch a")
    sql(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = (home() / "store.db").read_bytes()
    for command in ("save", "gc"):
        assert "newer version" in local.cli(command, code=1).err
    assert (home() / "store.db").read_bytes() == before


@pytest.mark.parametrize("kind", ["nfs4", "cifs", "fuse.sshfs"])
def test_a_store_on_a_network_is_refused(local, monkeypatch, kind):
    share = local.root.with_name("share")
    share.mkdir()
    local.root.with_name("link").symlink_to(share)
    monkeypatch.setattr(volumes.os, "major", lambda device: 0)
    monkeypatch.setattr(volumes, "_mounts", lambda: {b"/": "ext4", bytes(share): kind})
    with pytest.raises(backtrail.BacktrailError, match=r"network file system.*BACKTRAIL_HOME"):
        backtrail.open(local.root, home=local.root.with_name("link") / "new/state")
    assert not any(share.iterdir())
    with backtrail.open(share) as ws:
        assert ws.save() == 1


def test_a_file_that_is_no_store_is_explained(local):
    home().mkdir()
    (home() / "store.db").write_text("something else\n" * 100)
    assert "Move store.db" in local.cli("save", code=1).err
