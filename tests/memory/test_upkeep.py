from contextlib import closing

import pytest

from backtrail.memory import upkeep
from backtrail.privacy.quotes import quote_masker
from backtrail.store.database import Database


@pytest.fixture
def store(local):
    """The database and the workspace's id, as the keeper passes them."""
    with closing(Database(local.ws.places.home)) as database:
        yield database, database.value("SELECT id FROM workspaces")
        database.execute("INSERT INTO ledger_index (ledger_index) VALUES ('integrity-check')")


def test_trimming_keeps_the_newest(memory, shell, store, monkeypatch):
    monkeypatch.setattr(upkeep, "LEDGER_RECORDS", 5)
    monkeypatch.setattr(upkeep, "SESSIONS_KEPT", 2)
    for session in "abc":
        memory.write("a note", session=session)
    for number in range(9):
        shell(f"make target{number}")
    memory.recall("make")
    upkeep.trim(*store)
    assert [match.text[13] for match in memory.recall("make")] == list("87654")
    assert [bool(memory.generations(session)) for session in "abc"] == [False, True, True]


def test_memory_outlives_the_file_history(local, memory, store, note):
    local.turn("echo 1 > a.py", "s")
    memory.write(note, session="s")
    database, _ = store
    database.execute("DELETE FROM entries")
    database.execute("DELETE FROM sessions")
    database.execute("UPDATE notes SET root = zeroblob(32)")
    text = memory.preview(session="s").text
    assert "token bucket" in text and "a.py" in text and "check its evidence again" in text


def test_forgetting_leaves_no_bytes(memory, shell, store, stored_bytes):
    for session, word in (("gone", "xylophonq"), ("kept", "zeppelinq")):
        shell("make", output=word, session=session)
        memory.write(word, session=session, topic=word)
        memory.block(session)
    assert memory.recall("xylophonq")
    upkeep.forget_session(*store, "gone")
    assert b"ylophonq" not in stored_bytes() and b"eppelinq" in stored_bytes()
    assert len(memory.recall("zeppelinq")) == 2
    upkeep.forget_workspace(*store)
    assert b"eppelinq" not in stored_bytes()


def test_purging_a_path_removes_what_quotes_it(memory, shell, store, stored_bytes):
    shell("cat conf/*", output="who=quixoticq")
    shell("echo who=quixoticq > conf/names.txt")
    shell("make", status=2)
    memory.write("It says quixoticq, and this stays.", session="s")
    memory.compacted("s")
    assert "quixoticq" in memory.block("s") and memory.recall("quixoticq")
    store[0].execute("DELETE FROM steps")  # The timeline's copy is the keeper's to remove.
    upkeep.purge_path(*store, b"conf/names.txt", quote_masker([b"who=quixoticq\n"]))
    assert b"uixoticq" not in stored_bytes()
    assert "It says [redacted], and this stays." in memory.block("s")
    assert memory.recall("make")[0].text == "$ make  [exit 2]"


def test_purging_reaches_labels_and_notices_and_spares_the_rest(local, memory, stored_bytes):
    local.write({"data": "quixoticq-kettle\n"})
    local.turn("touch database.py; echo metadata ok", "s")
    local.turn("touch more", "s")
    local.ws.rollback(reason="quixoticq-kettle was wrong")
    labels = {"topic": "Use quixoticq-kettle", "keywords": ["quixoticq-kettle", "rate limiter"]}
    memory.write("It is quixoticq-kettle.", session="s", **labels)
    local.cli("purge", "--yes", "data")
    assert b"uixoticq" not in stored_bytes()
    assert "[redacted] was wrong" in memory.messages("s")
    assert memory.preview(session="new", prompt="the rate limiter").tier == "card"
    assert any(
        match.text.startswith("$ sh -ec 'touch database") for match in memory.recall("touch")
    )


def test_forgetting_a_session_thaws_only_the_blocks_that_quote_it(memory, shell, store):
    memory.write("first", session="kept")
    shell("make xylophonq", session="gone")
    memory.write("work", session="gone", topic="zeppelinq")
    memory.inherit("fork", "gone")
    memory.compacted("fork")
    frozen = memory.block("kept")
    assert "zeppelinq" in memory.block("pointed") and "xylophonq" in memory.block("fork")
    memory.write("second", session="kept")
    upkeep.forget_session(*store, "gone")
    assert memory.block("kept") == frozen
    assert "zeppelinq" not in memory.block("pointed") and "xylophonq" not in memory.block("fork")
