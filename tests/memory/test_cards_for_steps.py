"""A first prompt says too little, but the agent's first steps show which task it continues."""

import re

import pytest

from backtrail.memory import conversation as said
from backtrail.memory.injection import first_steps

VAGUE = "Admins get locked out"
FILES = ["src/bucket_store.py", "src/refill_clock.py"]
STATUS = said.CommandRun("git status --short", "".join(f" M {path}\n" for path in FILES))
DIFF = said.CommandRun("git diff", "def drain_tokens(): BucketStore.take_many(refill_bucket)")
EDIT = said.FilesEdited(FILES)


def add(memory, session, *items):
    memory.add(session, list(items), imported=True)


def carded(memory, *items, session="new"):
    """Adds the items one by one, and asks for messages after each, as a host does."""
    sent = ""
    for item in items:
        add(memory, session, item)
        is_prompt = isinstance(item, said.UserPrompt)
        sent += memory.messages(session, prompt=item.text if is_prompt else "")
    return re.findall(r'All of it: checkpoint_read\(session="(\w+)"', sent)


@pytest.fixture(autouse=True)
def tasks(memory):
    for number in range(12):
        changed = said.FilesEdited([f"widget{number}.css", "CHANGELOG.md"])
        add(memory, f"other{number}", said.UserPrompt(f"Restyle widget{number}"), changed)
    reply = said.AgentReply("drain_tokens calls BucketStore.take_many, then refill_bucket.")
    add(memory, "old", said.UserPrompt("Limit logins"), EDIT, reply)


@pytest.mark.parametrize("steps", [[EDIT], [STATUS, DIFF]], ids=["edit", "output"])
def test_the_first_steps_earn_a_card_once_and_leave_the_block(memory, steps):
    block = memory.block("new")
    assert carded(memory, said.UserPrompt(VAGUE)) == []
    assert carded(memory, *steps) == ["old"]
    assert re.search("first steps touch .*bucket_store.py", memory.status("new").reason)
    assert carded(memory, said.FilesEdited(["widget11.css"]), *steps) == []
    assert memory.block("new") == block


def test_a_recorded_turn_earns_it_too(local, memory):
    with local.ws.turn(VAGUE, session="new"):
        assert memory.messages("new", prompt=VAGUE) == ""
        local.write(dict.fromkeys(FILES, "changed"))
    assert 'session="old"' in memory.messages("new")


def test_a_session_may_begin_with_a_plan(memory):
    assert carded(memory, said.ApprovedPlan(VAGUE), EDIT) == ["old"]


@pytest.mark.parametrize("paths", [["CHANGELOG.md"], ["footer.css"], ["src/other.py", *"abcdef"]])
def test_common_or_other_files_earn_none(memory, paths):
    assert carded(memory, said.UserPrompt(VAGUE), said.FilesEdited(paths)) == []


def test_steps_after_the_first_turn_earn_none(memory):
    assert carded(memory, said.UserPrompt(VAGUE), said.UserPrompt("And guests"), EDIT) == []


@pytest.mark.parametrize(("before", "cards"), [(-1, ["old"]), (0, [])])
def test_only_the_first_few_steps_count(memory, before, cards):
    idle = [said.CommandRun(f"sleep {n}") for n in range(first_steps.LIMIT + before)]
    assert carded(memory, said.UserPrompt(VAGUE), *idle, EDIT) == cards


def test_a_session_that_has_a_card_gets_no_second_for_its_steps(memory):
    assert carded(memory, said.UserPrompt("widget11"), EDIT) == ["other11"]


def test_a_step_that_was_taken_back_earns_none(memory):
    steps = [said.CommandRun(step.text, step.output, undone=True) for step in (STATUS, DIFF)]
    assert carded(memory, said.UserPrompt(VAGUE), *steps) == []
