"""Both sides of a conversation: what is kept, under which turn, and what comes back."""

import time

import pytest

from backtrail.errors import PausedError
from backtrail.memory import conversation as said
from backtrail.memory.model import Abilities

HOOKS = Abilities(max_bytes=9_500)


@pytest.fixture
def prompt(local):
    return lambda text, session="s": local.ws.recorder.begin_turn(text, session)


def after_compaction(memory):
    memory.compacted("s")
    return memory.block("s", HOOKS)


def test_both_sides_are_found_and_injected(memory, prompt):
    prompt("why does login hang")
    todos = [said.Todo("Add the index", "done"), said.Todo("Backfill old rows")]
    items = {
        "The root cause is a lock held across the retry.": said.AgentReply,
        "Step one is to split the transaction.": said.ApprovedPlan,
    }
    memory.add("s", [kind(text) for text, kind in items.items()])
    memory.add("s", [said.QuestionAnswered("Redis or Postgres?", "Postgres"), said.TodoList(todos)])
    memory.add("s", [said.Rejection("Bash: rm -r db", "leave the fixtures alone")])
    for number in range(60):
        prompt(f"polish part {number} " + "and tidy it " * 20)
        memory.add("s", [said.AgentReply(f"Polished part {number}. " + "It looks fine. " * 20)])
    block = after_compaction(memory)
    for text in (*items, '"Redis or Postgres?"] Postgres', "leave the fixtures alone"):
        assert text in block
    assert "- [ ] Backfill old rows" in block and "Add the index" not in block
    queries = ["locks retrying", "split transaction", "redis", "fixtures", "backfilling"]
    found = [(match.kind, match.origin) for match in (memory.recall(q)[0] for q in queries)]
    assert [kind for kind, _ in found] == ["reply", "plan", "answer", "rejection", "todos"]
    assert [origin for _, origin in found] == ["agent", "agent", "user", "user", "agent"]


def test_each_yes_stands_beside_its_question(memory, prompt):
    for question in ("Shall I drop the cache table?", "Shall I rename the flag?"):
        prompt(f"look into {question[8:-1]}")
        memory.add("s", [said.AgentReply(f"I looked. {question}")])
        prompt("yes")
    block = after_compaction(memory)
    assert 'drop the cache table?"] yes' in block and 'rename the flag?"] yes' in block


@pytest.mark.parametrize("lines", [1, 6, 40])
def test_typed_rules_outlast_pasted_logs(memory, prompt, lines):
    rules = [f"Rule {n}: never touch the vendored parser number {n} by hand." for n in range(8)]
    rules += ["Indent with tabs, please.", "Dates are UTC everywhere."]
    for rule in rules:
        prompt(rule)
    for number in range(22):
        line = f"ERROR loader: module m{number} not found, and the lookup did not end " + "x" * 380
        prompt("\n".join([line] * lines))
    block = after_compaction(memory)
    assert all(rule in block for rule in rules)


def test_a_finished_order_is_marked_as_past(memory, prompt):
    prompt("commit and push")
    prompt("now look at the footer")
    block = after_compaction(memory)
    assert "[turn 1, past] commit and push" in block and "[turn 2, newest] now look" in block


@pytest.mark.parametrize("padding", [0, 11_900])
@pytest.mark.parametrize("host", [HOOKS, Abilities()])
def test_what_the_user_said_after_the_note_stays_with_it(memory, prompt, padding, host):
    prompt("plan the migration")
    memory.write("## Goal\nMove to GraphQL.\n" + "x" * padding, session="s", topic="graphql")
    for text in ("looks thorough", "how long would it take", "let's shelve that"):
        prompt(text)
    for number in range(40):
        prompt(f"do not forget screen {number}, " + "and tidy the layout " * 15)
    memory.compacted("s")
    block = memory.block("s", host)
    assert "after your note] let's shelve that" in block and "43 turns back" in block
    assert "let's shelve that" in memory.messages("new", prompt="back to graphql")
    assert "let's shelve that" in memory.run_tool("checkpoint_read", {}, "s").text


def test_a_rolled_back_reply_is_marked_and_is_no_fact(local, memory):
    with local.ws.turn("try a cache", session="s"):
        local.write({"cache.py": "1"})
        memory.add(
            "s", [said.AgentReply("The cache halves it."), said.TodoList([said.Todo("Tune it")])]
        )
        spoken = time.time()
    local.ws.rollback()
    local.ws.recorder.begin_turn("try something else", "s")
    memory.add("s", [said.AgentReply("The cache is warm.", time=spoken, key="read late")])
    assert [match.undone for match in memory.recall("the cache")[:2]] == [True, True]
    found = memory.run_tool("checkpoint_read", {"search": "halves"}, "s").text
    assert "rolled back: not a fact] The cache halves it." in found
    for text in (after_compaction(memory), memory.handoff(), memory.messages("n", prompt="go on")):
        assert "try something else" in text
        assert "halves" not in text and "warm" not in text and "Tune it" not in text
    local.ws.redo()
    assert "The cache is warm." in memory.handoff()


def test_nothing_is_added_twice(memory, prompt, shell):
    prompt("fix the footer")
    shell("make")
    assert memory.add("s", [said.AgentReply("Fixed."), said.AgentReply("Fixed.")]) == 1
    now = time.time()
    items = [said.UserPrompt("fix the footer", key="1", time=now), said.CommandRun("make", key="2")]
    items += [said.AgentReply("Fixed.", key="3"), said.AgentReply("Anything else?", key="4")]
    assert [memory.add("s", items, imported=True) for _ in range(2)] == [1, 0]
    assert memory.add("fork", items[2:], imported=True) == 0
    assert [item.entry for item in memory.items()] == [1, 1, 1, 1]


def test_an_imported_session_keeps_its_times_and_needs_no_timeline(local, memory):
    items = [
        said.UserPrompt("add a limiter", key="a", time=1e9),
        said.FilesEdited(["limit.py"], key="b", time=1e9 + 1),
        said.CommandRun("pytest | tail", "1 failed", 0, key="c", time=1e9 + 2),
    ]
    assert memory.add("old", items, host="claude", imported=True) == 3
    match = memory.recall("limiter")[0]
    assert (match.time.year, match.entry, local.ws.log()) == (2001, None, [])
    assert [(s.name, s.host) for s in memory.sessions()] == [("old", "claude")]
    assert "[check failed] $ pytest" in memory.handoff() and "limit.py" in memory.handoff()
    local.cli("workspace", "pause")
    assert memory.add("old", [said.AgentReply("more")]) == 0
    with pytest.raises(PausedError):
        memory.add("old", items, imported=True)


def test_to_dos_change_one_at_a_time(memory):
    changes = [said.Todo(text, "open", text[0]) for text in ("apples", "beans", "corn")]
    changes += [
        said.Todo("", "done", "a"),
        said.Todo("", "dropped", "b"),
        said.Todo("", "active", "c"),
    ]
    memory.add("s", list(map(said.TodoChange, changes)))
    assert "[Open to-dos: 1]\n- [ ] corn (begun)\n" in memory.preview(session="s").text


@pytest.mark.parametrize(
    "text",
    [
        "<private>quixoticq</private>",
        "<PRIVATE>a<private>b</private>\nquixoticq",
        "<private>quixoticq",
    ],
)
def test_private_text_is_never_stored(local, memory, prompt, shell, stored_bytes, text):
    prompt(f"keep this {text}")
    shell(f"echo '{text}'", text.replace("quix", "." * 2_000 + " quix"))
    todos = said.TodoList([said.Todo(text)])
    memory.add(
        "s",
        [
            said.AgentReply(text),
            said.QuestionAnswered(text, text),
            said.Rejection(text, text),
            todos,
        ],
    )
    memory.write(text, session="s", topic=text)
    memory.remember(text)
    local.cli("run", "-m", text, "--", "touch", "a")
    local.ws.rollback(reason=text)
    assert memory.recall("keep this")[0].text == "keep this [private]"
    assert b"uixoticq" not in stored_bytes()


def test_a_hit_opens_with_the_turns_around_it(local, memory, prompt):
    for number in range(5):
        prompt(f"question {number}")
        memory.add("s", [said.AgentReply(f"answer {number}" + " zebra" * (number == 2))])
    [hit] = local.json("recall", "zebra")
    excerpt = memory.show(hit["id"])
    assert [item.text for item in excerpt.before] == ["question 1", "answer 1", "question 2"]
    assert [item.text for item in excerpt.after][:2] == ["question 3", "answer 3"]
    for text in (
        local.cli("memory", "show", hit["id"]).out,
        local.cli("recall", "--open", "zebra").out,
        memory.run_tool("checkpoint_read", {"record": hit["id"]}, "s").text,
    ):
        assert "question 2" in text and "answer 3" in text and "question 0" not in text


def test_a_fact_deep_in_a_long_reply_outranks_scattered_words(memory):
    filler = "Nothing of note happens in this sentence. " * 60
    memory.add("s", [said.AgentReply(f"{filler}The uploader retries after a timeout. {filler}")])
    scattered = f"uploader {filler[:400]} retry {filler[:400]} timeouts"
    memory.add("s", [said.AgentReply(f"{number} {scattered}") for number in range(9)])
    assert "uploader retries after a" in memory.recall("timeout when uploaders retried")[0].text


@pytest.mark.parametrize(
    ("command", "folder", "is_kept"),
    [
        ("cat .env", "", False),
        ("head < notes/diary.txt", "", False),
        ("cat diary.txt", "notes", False),
        ("cat since-deleted.txt", "", False),
        ("grep -r walrus .", "", False),
        ("cat diary.txt", "", True),
        ("make", "", True),
    ],
)
def test_an_import_withholds_what_a_private_file_printed(local, memory, command, folder, is_kept):
    local.git("init")
    local.write({".gitignore": "notes/\n", ".env": "", "notes/diary.txt": "", "diary.txt": ""})
    memory.add("old", [said.CommandRun(command, "the walrus", 0, folder)], imported=True)
    [item] = memory.items(kinds=["command"])
    assert command in item.text and ("the walrus" in item.text) == is_kept
