import pytest

from backtrail.errors import NotFoundError


def work(project, prompt, files, note=None, session="s"):
    with project.ws.turn(prompt, session=session) as turn:
        project.write(files)
        if note:
            project.ws.memory.write(note, session=session)
    return turn


def test_a_rollback_rewinds_the_note_and_redo_brings_it_back(project):
    ws, memory = project.ws, project.ws.memory
    work(project, "start", {"a.py": "1"}, "Plan A stands.")
    work(project, "try a cache", {"cache.py": "1"}, "The cache is in.")
    assert "The cache is in." in memory.block("s")

    ws.rollback(reason="it doubled the latency")
    assert memory.read(session="s").text == "Plan A stands."
    notice = memory.messages("s")
    assert "cache.py" in notice and "it doubled the latency" in notice
    assert memory.messages("s") == ""
    block = memory.block("s")
    assert "Plan A stands." in block and "The cache is in." not in block
    assert "- try a cache | why: it doubled the latency | files: cache.py" in block
    assert memory.recall("doubled the latency")[0].kind == "attempt"
    assert memory.recall("Plan A stands")[0].exact

    ws.redo()
    assert memory.read(session="s").text == "The cache is in."
    assert "cache.py" in memory.messages("s")
    assert "Tried and rolled back" not in memory.block("s")


def test_the_only_note_is_taken_back_but_can_still_be_read(local, memory):
    work(local, "start", {"a.py": "1"}, "The only note.")
    local.ws.rollback()
    with pytest.raises(NotFoundError):
        memory.read(session="s")
    assert memory.read(session="s", generation=1).undone
    assert "note was taken back" in memory.messages("s")
    assert memory.preview(session="new", prompt="the only note").tier == "none"
    assert memory.write("Afresh.", session="s").generation == 2
    assert memory.read(session="s").text == "Afresh."


def test_a_restore_rewinds_the_note(local, memory):
    first = work(local, "start", {"a.py": "1"}, "First.")
    work(local, "more", {"a.py": "2"}, "Second.")
    local.ws.restore(first)
    assert memory.read(session="s").text == "First."
    assert "a.py" in memory.messages("s")


def test_a_turn_of_many_notes_leaves_the_one_to_fall_back_on(local, memory):
    work(local, "start", {"a.py": "1"}, "Fall back on this.")
    work(local, "more", {"a.py": "2"})
    for number in range(25):
        memory.write(f"note {number}", session="s")
    local.ws.rollback()
    assert len(memory.generations("s")) == 20
    assert memory.read(session="s").text == "Fall back on this."


def test_only_the_sessions_that_a_rollback_touches_hear_of_it(local, memory):
    local.write({"shared.py": "1\n\n\n\n2\n"})
    work(local, "theirs", {"shared.py": "one\n\n\n\n2\n"}, "Theirs.", session="neighbour")
    work(local, "apart", {"other.py": "1"}, "Apart.", session="stranger")
    work(local, "mine", {"shared.py": "one\n\n\n\ntwo\n"})
    block = memory.block("neighbour")
    local.ws.rollback(session="s")
    assert "shared.py" in memory.messages("neighbour")
    assert memory.block("neighbour") == block
    assert memory.messages("stranger") == ""


def test_rolling_back_one_file_keeps_the_note_and_remembers_why(local, memory):
    turn = work(local, "two files", {"a.py": "1", "b.py": "1"}, "Both done.")
    local.ws.rollback(turn, paths=["b.py"], reason="b was wrong")
    assert memory.read(session="s").text == "Both done."
    assert "b.py" in memory.messages("s")
    assert memory.recall("b was wrong")[0].kind == "attempt"


def test_the_note_at_each_entry(local, memory):
    bare = work(local, "nothing yet", {"a.py": "0"})
    first = work(local, "start", {"a.py": "1"}, "First.")
    second = work(local, "more", {"a.py": "2"}, "Second.")
    local.ws.rollback()
    rollback = local.ws.log()[0].id
    third = work(local, "again", {"a.py": "3"})
    notes = [memory.note_at(entry) for entry in (bare, first, second, rollback, third)]
    assert [note and note.text for note in notes] == [None, "First.", "Second.", "First.", "First."]


def test_a_rollback_that_was_taken_back_unheard_forbids_nothing(local, memory):
    work(local, "start", {"a.py": "1"})
    local.ws.rollback()
    local.ws.redo()
    notice = memory.messages("s")
    assert "taken back" in notice and "a.py" in notice and "do not repeat" not in notice


def test_a_large_attempt_is_not_given_a_wrong_count(local, memory):
    work(local, "generate", {"src/app.py": "1", **{f"gen/{n}.py": "1" for n in range(150)}})
    local.ws.rollback()
    [line] = [line for line in memory.block("s").splitlines() if "| files:" in line]
    assert "src/app.py" in line and line.endswith("and others")
    assert "src/app.py" in memory.messages("s")
