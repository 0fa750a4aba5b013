import pytest
from support import Project

from backtrail.errors import NotFoundError, RefusedError

KEY = "sk-" + "ant-api03-" + "q7zp2lxv9tb4mk8wr1cy6nh3"


def test_a_note_is_written_and_read_from_the_command_line(project, note):
    project.cli("memory", "write", "--topic", "limits", "--keyword", "login", input=note.encode())
    assert project.cli("memory", "read").out == note
    assert project.cli("memory", "read", "--grep", "REDIS").out.splitlines() == [
        "- Redis: the user wants no new service."
    ]
    project.write({"next.md": "A second note.\n"})
    written = project.json("memory write", "next.md")
    assert (written["generation"], written["topic"], written["keywords"]) == (
        2,
        "limits",
        ["login"],
    )
    assert project.cli("memory", "read", "--generation", 1).out == note
    project.cli("memory", "write", "/dev/stdin", input=b"A third.")
    assert project.cli("memory", "read").out == "A third.\n"


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_bom_and_other_line_ends_read_as_a_clean_file(local, note, line_end):
    local.write({"note.md": ("\ufeff" + note).replace("\n", line_end)})
    local.cli("memory", "write", "note.md")
    assert local.ws.memory.read().text == note


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"fine\ncaf\xe9", "not UTF-8 text (line 2)"),
        ("goal".encode("utf-16"), "not UTF-8"),
        ("goal".encode("utf-16-le"), "null characters"),
        (b" \n", "empty"),
        (b"x" * 60_001, "60,000"),
        (b"x" * 1_000_000, "60,000"),
    ],
    ids=["latin-1", "utf-16", "utf-16 without a mark", "blank", "just too long", "huge"],
)
def test_bad_input_is_refused_and_the_last_note_stands(local, data, cause):
    local.ws.memory.write("The last note.")
    assert cause in local.cli("memory", "write", input=data, code=1).err
    assert local.ws.memory.read().text == "The last note."


def test_a_missing_file_is_named(local):
    assert "absent.md" in local.cli("memory", "write", "absent.md", code=1).err


def test_the_limit_counts_characters(memory):
    assert len(memory.write("压" * 60_000).text) == 60_000
    with pytest.raises(RefusedError):
        memory.write("压" * 60_001)


def test_twenty_generations_are_kept(memory):
    for number in range(1, 26):
        memory.write(f"note {number}")
    assert [note.generation for note in memory.generations()] == list(range(25, 5, -1))
    for generation in (5, -1, 10**30):
        with pytest.raises(NotFoundError, match="Generations kept: 25"):
            memory.read(generation=generation)


@pytest.mark.parametrize("names", [("a/app", "b/app"), ("项目一", "项目二")])
def test_projects_with_like_names_have_separate_memories(local, tmp_path, names, note):
    with Project(tmp_path / names[0]) as one, Project(tmp_path / names[1]) as other:
        one.ws.recorder.begin_turn("add a rate limiter")
        one.ws.memory.write(note, topic="rate limiter")
        assert one.ws.memory.recall("limiter")
        assert other.ws.memory.recall("limiter") == other.ws.memory.recall("imite") == []
        preview = other.json("memory preview", "--session", "new", "--prompt", "rate limiter")
        assert (preview["tier"], preview["text"]) == ("none", "")


def test_each_session_keeps_and_gets_its_own_note(memory):
    memory.write("The first one's note.", session="one")
    memory.write("The second one's note.", session="two")
    assert "first one's" in memory.block("one") and "second" not in memory.block("one")
    assert "second one's" in memory.block("two") and "first" not in memory.block("two")
    with pytest.raises(NotFoundError, match="two, one"):
        memory.read(session="three")


def test_a_fork_inherits_and_then_goes_its_own_way(local, memory):
    recorder = local.ws.recorder
    recorder.begin_turn("before the fork", "parent")
    memory.write("Shared note.", session="parent", topic="rate limiter")
    recorder.start_session("fork", "pi", parent="parent")
    recorder.begin_turn("only the parent heard this", "parent")
    memory.write("The parent's later note.", session="parent")
    text = memory.preview(session="fork", prompt="the rate limiter").text
    assert "Shared note." in text and "before the fork" in text
    assert "only the parent" not in text and "later note" not in text
    assert memory.write("The fork's note.", session="fork").topic == "rate limiter"
    assert memory.read(session="parent").text == "The parent's later note."


def test_a_fork_from_an_earlier_turn_gets_the_note_of_then(local, memory):
    turns = []
    for name in ("early", "late"):
        turns.append(local.ws.recorder.begin_turn(f"{name} prompt", "parent"))
        memory.write(f"{name} note", session="parent")
    local.ws.recorder.start_session("fork", "pi", parent="parent")
    memory.inherit("fork", "parent", last_turn=turns[0])
    text = memory.preview(session="fork").text
    assert "early note" in text and "early prompt" in text and "late" not in text


def test_secrets_never_reach_the_store(local, memory, shell, stored_bytes):
    local.write({".env": "PLAIN=words only found in here\n"})
    local.ws.recorder.begin_turn(f"call the API with {KEY} please", "s")
    shell(f"API_KEY={KEY} make", output=f"sent \x1b[1m{KEY}\x1b[0m")
    shell("cat .env", output="words only found in here")
    for cut in range(0, 60, 6):
        shell("long", output=KEY + " " * (1_250 + cut) + "end")
    memory.write(f"The key is {KEY}.", session="s", topic=KEY, keywords=[KEY])
    assert memory.recall("call the API")[0].text == "call the API with [redacted] please"
    assert not [match for match in memory.recall("found in here") if "found" in match.text]
    assert KEY[-8:].encode() not in stored_bytes()


def test_a_secret_among_a_commands_arguments_never_reaches_the_store(shell, stored_bytes):
    shell(f"curl -H 'x: {KEY}'")
    assert KEY[-8:].encode() not in stored_bytes()


def test_a_secret_that_a_command_writes_to_a_private_file_is_not_kept(local, memory):
    local.cli("run", "-m", "set up", "--", "sh", "-c", "echo SIGNING=marmalade > .env")
    assert memory.recall("marmalade") == []
    assert "SIGNING=[redacted]" in memory.recall("SIGNING")[0].text


def test_a_note_cannot_drive_the_terminal(local):
    local.cli("memory", "write", input=b"a\x1b[2Jb\x1b]0;title\x07c\x08")
    assert local.cli("memory", "read").out == "abc\n"
