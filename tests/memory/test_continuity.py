"""A task goes on in another session, host or worktree, with no note."""

import time

import pytest
from store_support import keeper
from support import Project

from backtrail.memory import conversation as said


@pytest.fixture
def worked(local, memory, shell):
    with local.ws.turn("Add a rate limiter to the login route", session="old"):
        local.write({"limit.py": "1"})
    shell("pytest | tail", "1 failed", session="old")
    todos = said.TodoList([said.Todo("Document the header")])
    memory.add("old", [todos, said.AgentReply("The bucket refills too slowly.")])


@pytest.mark.parametrize(
    "prompt",
    [
        "Continue",
        "continue what Claude was doing",
        "back to the rate limiter",
        "it still fails",
        "commit",
    ],
)
def test_a_session_with_no_note_gets_a_card(local, memory, worked, prompt):
    assert memory.messages("other", prompt="Change the footer's colour") == ""
    card = memory.messages("new", prompt=prompt)
    read = memory.run_tool("checkpoint_read", {"session": "old"}, "new").text
    assert read + "\n" == local.cli("handoff").out == local.cli("handoff", "--session", "old").out
    for text in (card, read):
        for part in ("Add a rate limiter", "refills too slowly", "Document the header", "limit.py"):
            assert part in text
        assert "[check failed] $ pytest" in text
    assert len(card) <= 1_600 and memory.messages("new", prompt=prompt) == ""


def test_the_goal_passes_through_a_session_that_only_went_on(local, memory, worked):
    local.ws.recorder.begin_turn("continue", "second")
    memory.messages("second", prompt="continue")
    memory.add("second", [said.AgentReply("The header is documented.")])
    card = memory.messages("third", prompt="continue")
    assert "Add a rate limiter" in card and "The header is documented." in card


def test_late_in_a_session_a_brief_comes_up_no_more(local, memory, worked):
    for number in range(5):
        local.ws.recorder.begin_turn(f"polish part {number}", "new")
    assert memory.messages("new", prompt="the rate limiter") == ""


def test_handoff_says_when_there_is_nothing(local):
    assert "Nothing is remembered" in local.cli("handoff", code=1).err
    assert "session ghost" in local.cli("handoff", "--session", "ghost", code=1).err


@pytest.mark.parametrize("is_gone", [False, True])
def test_worktrees_share_memory(local, tmp_path, is_gone):
    local.git("init", "-b", "main")
    local.git("commit", "--allow-empty", "-m", "Start")
    local.git("worktree", "add", "-b", "limiter", str(tmp_path / "linked"))
    with Project(tmp_path / "linked") as linked:
        linked.write({".env": "SIGNING=none\n"})
        linked.ws.recorder.begin_turn("add a limiter, with marmalade", "there")
        linked.ws.memory.write("A token bucket it is.", session="there", topic="rate limiter")
        linked.ws.memory.remember("Use tabs.")
        linked.turn("echo SIGNING=marmalade > .env", "there")
    if is_gone:
        local.git("worktree", "remove", "--force", str(tmp_path / "linked"))
    keeper().collect()
    memory = local.ws.memory
    assert local.cli("memory", "read").out == "A token bucket it is.\n"
    assert "add a limiter, with [redacted]" in [match.text for match in memory.recall("limiter")]
    told = memory.messages("here", prompt="the rate limiter", with_block=True)
    assert "token bucket" in told and "Use tabs." in told
    with Project(tmp_path / "unrelated") as other:
        assert other.ws.memory.recall("limiter") == []


def test_a_long_prompt_is_judged_by_its_opening(memory, worked):
    steps = "".join(f"\n- Step {n}: move part{n} to its place." for n in range(200))
    preamble = f"<instructions>{'Work in this folder only. ' * 20}</instructions>\n"
    assert "bucket" in memory.messages("a", prompt=f"{preamble}Tune the login rate limiter{steps}")
    assert memory.messages("b", prompt=f"Recolour the footer{steps} login rate limiter") == ""


@pytest.mark.parametrize(
    ("earlier", "same", "other"),
    [
        ("/team:plan-phase rate limiter", "/team:review rate limiter", "/team:plan-phase footer"),
        ("# Plan: Rate limiter\n## Context", "Rate limiter bug", "# Plan: Footer\n## Context"),
        ("Work through docs/HANDOFF.md", "@./docs/HANDOFF.md", "@./docs/FOOTER.md"),
        ("Fix issue #412", "Review #412", "Fix issue #97"),
        ("認証機能を確認してください", "認証機能のバグ", "記事を確認してください"),
        ("给登录接口加上限流", "修改登录接口的限流", "登录页面的按钮太小了"),
    ],
)
def test_a_shared_phrase_counts_but_not_a_shared_form(memory, earlier, same, other):
    memory.add("old", [said.UserPrompt(earlier)], imported=True)
    assert memory.messages("a", prompt=other) == ""
    assert 'session="old"' in memory.messages("b", prompt=same)


@pytest.mark.parametrize("prompt", ["/team:new-feature", "/team:story 4-2", "Update README.md"])
def test_a_slash_command_or_a_named_file_is_no_chore(memory, worked, prompt):
    assert memory.messages("new", prompt=prompt) == ""


def test_a_chore_after_a_plan_is_about_the_sessions_own_work(memory, worked):
    memory.add(
        "new", [said.ApprovedPlan("Recolour the footer"), said.AgentReply("Done.")], imported=True
    )
    assert memory.messages("new", prompt="commit") == ""


FAULT = "KeyError in refill_bucket, from drain_tokens, at BucketStore.take_many, in bucket_clock.py"
PASTED = f"Why does this happen?\n```\n{FAULT}\n```"


def add_other_tasks(memory, said_in_each):
    for number in range(12):
        items = [said.UserPrompt(f"Restyle widget{number}"), said.AgentReply(said_in_each)]
        memory.add(f"other{number}", items, imported=True)


@pytest.mark.parametrize("is_rare", [True, False])
def test_names_in_a_pasted_error_count_if_few_sessions_have_them(memory, is_rare):
    add_other_tasks(memory, "Done." if is_rare else FAULT)
    replies = [said.AgentReply(f"{'Some talk. ' * 200}{FAULT}"), said.AgentReply("Done.")]
    memory.add("old", [said.UserPrompt("Limit logins"), *replies], imported=True)
    prompt = f"Signing in broke the deploy overnight. {PASTED}"
    sent = memory.messages("new", prompt=prompt)
    assert 'session="old"' in sent if is_rare else sent == ""


def test_a_prompt_that_opens_every_task_relates_none_of_them(memory):
    routine = "Take the top ticket from the backlog"
    for number in range(8):
        memory.add(f"old{number}", [said.UserPrompt(routine)], imported=True)
    assert memory.messages("new", prompt=routine) == ""


def test_nor_does_a_long_one_with_many_phrases_to_share(memory):
    routine = " ".join(f"Consult oracle{n} before stage{n}." for n in range(60))
    for number in range(12):
        memory.add(f"old{number}", [said.UserPrompt(routine)], imported=True)
    assert memory.messages("new", prompt=routine) == ""


@pytest.mark.parametrize(("hours", "has_card"), [(0, True), (72, False)])
def test_a_weak_match_fades_with_time(memory, hours, has_card):
    prompt = said.UserPrompt("Add a rate limiter to logins", time=time.time() - hours * 3_600)
    memory.add("old", [prompt], imported=True)
    assert bool(memory.messages("new", prompt="Document the login rate limiter")) == has_card


@pytest.mark.parametrize("has_worked", [False, True])
def test_a_later_prompt_counts_until_the_session_has_changed_files(
    local, memory, worked, has_worked
):
    with local.ws.turn("Recolour the footer", session="new"):
        local.write({"limit.py": "2"} if has_worked else {})
    local.ws.recorder.begin_turn(prompt := "back to the rate limiter", "new")
    assert bool(memory.messages("new", prompt=prompt)) != has_worked


def test_the_hosts_words_before_a_plan_are_no_topic(memory):
    opening = "Implement the following plan:\n\n# "
    memory.add("old", [said.UserPrompt(f"{opening}Rate limiter")], imported=True)
    assert memory.messages("a", prompt=f"{opening}Footer colours") == ""
    assert 'session="old"' in memory.messages("b", prompt=f"{opening}Rate limiter tests")
