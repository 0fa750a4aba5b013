"""Which note of another session comes up, and when."""

import re

import pytest

DAY = 86_400
UNRELATED = "Change the footer's colour to blue"


def carded(memory, prompt="", session="new"):
    return re.findall(
        r'All of it: checkpoint_read\(session="(\w+)"', memory.messages(session, prompt=prompt)
    )


def edit(project, session, *paths):
    with project.ws.turn("work", session=session):
        project.write(dict.fromkeys(paths, session))


def test_a_later_prompt_earns_a_card_once(memory, note):
    memory.write(note + "- more evidence\n" * 500, session="old", topic="Login rate limiter")
    block = memory.block("new")
    assert 'session="old"' in block and "\n" not in block and "Redis" not in block
    assert memory.messages("new", prompt="Change the footer's colour to blue") == ""
    assert "not related" in memory.status("new").reason
    assert memory.preview(session="new", prompt="back to the rate limiter").tier == "card"
    card = memory.messages("new", prompt="back to the rate limiter")
    assert len(card) <= 900 and "Redis: the user wants no new service" in card
    memory.write(note, session="old")
    assert memory.messages("new", prompt="back to the rate limiter") == ""
    assert memory.block("new") == block


@pytest.mark.parametrize(
    "text",
    [
        "# Plan\n### Goal\nShip.\n### Rejected options\n#### A\nMemcached was slow.\n",
        "Goal: ship.\nRejected: Memcached was slow.\nNotes: " + "many " * 500,
        "**目标**：上线\n**否决方案**：Memcached was slow.\n",
        "## Evidence\n```\n# Goal\n" + "log\n" * 500 + "```\n## Rejected: Memcached was slow.\n",
    ],
    ids=["nested", "labels", "chinese", "fenced"],
)
def test_a_card_finds_the_rejected_options(memory, text):
    memory.write(text, session="old", topic="cache layer")
    assert re.search("Rejected: .*Memcached was slow", memory.messages("s", prompt="cache layer"))


@pytest.mark.parametrize(
    ("keyword", "prompt"),
    [
        ("上下文压缩", "我们继续做上下文压缩那块，先看一下昨天剩下的部分"),
        ("压缩", "压缩以后内容丢了"),
        (
            "rate limiter",
            "The Rate-Limiter blocks admins. " + " ".join(f"w{n}" for n in range(200)),
        ),
        ("src/auth.py", "look at src/auth.py:42"),
        ("redis", "why is Redis so slow on the staging cluster today?"),
    ],
    ids=lambda text: text[:12],
)
def test_keywords_match(memory, keyword, prompt):
    memory.write("Some work.", session="old", keywords=[keyword])
    assert memory.preview(session="new", prompt=prompt).tier == "card"
    for unrelated in ("please fix the code in src/main.py and add a test", "修复登录页面的问题"):
        assert memory.preview(session="new", prompt=unrelated).tier == "pointer"


@pytest.mark.parametrize("prompt", ["Continue where we left off.", "继续"])
def test_a_first_prompt_that_only_resumes_gets_the_latest_card(memory, note, prompt):
    memory.write(note, session="old")
    assert memory.preview(session="new", prompt=prompt).tier == "card"


def test_an_old_note_gets_only_a_pointer_with_its_age(memory, note, age_notes):
    memory.write(note, session="old", topic="rate limiter")
    age_notes(6.9 * DAY)
    assert memory.preview(session="new", prompt="rate limiter").tier == "card"
    age_notes(90 * DAY)
    assert memory.preview(session="new", prompt="rate limiter").tier == "pointer"
    pointer = memory.messages("new", prompt="rate limiter")
    assert "3 months ago" in pointer and "\n" not in pointer and "Redis" not in pointer
    assert memory.messages("new", prompt="rate limiter") == ""


@pytest.mark.parametrize(
    "prompt",
    [
        "ok great, I think that is actually good. Can you commit and push, then create a PR?",
        "Now I would like another thing. On the orders page there should be a way to pick several "
        "rows and export them all at once, and please keep the header of the table where it is.",
        "minor: update the changelog and the readme",
        "这里应该还有一点问题，之前是正常的",
    ],
    ids=lambda text: text[:12],
)
def test_chat_and_chores_earn_no_card(memory, prompt):
    goal = (
        "I think the login page is actually good. Commit and push the rate limiter, create a minor "
        "PR, and keep the changelog and readme another way. 这里之前应该是正常的"
    )
    memory.write(f"## Goal\n{goal}", session="old", topic="Login rate limiter")
    assert carded(memory, prompt) == []
    assert carded(memory, "The rate limiter blocks admins") == ["old"]


@pytest.mark.parametrize("prompt", ["Carousel skips a slide", "upgrade echarts", "ECharts 升级"])
def test_a_name_anywhere_in_the_note_counts(memory, prompt):
    text = "## Goal\nPolish.\n## Evidence\n- `ECharts` draws in src/ui/Carousel.tsx.\n"
    memory.write(text, session="old")
    assert carded(memory, prompt) == ["old"]


def test_a_weak_match_counts_only_among_few_recent_notes(memory, note, age_notes):
    def is_carded():
        return memory.preview(session="new", prompt="the login button is too small").tier == "card"

    for number in range(30):
        memory.write("Some work.", session=f"s{number}", topic=f"widget{number}")
    memory.write(note, session="old")
    assert not is_carded()
    age_notes(8 * DAY)
    memory.write(note, session="old")
    assert is_carded()


def test_changing_the_same_files_earns_a_card_once(local, memory, note):
    edit(local, "old", "auth.py", "src/限流.py")
    memory.write(note, session="old")
    edit(local, "new", "footer.css")
    assert carded(memory, UNRELATED) == carded(memory) == []
    edit(local, "new", "auth.py", "src/限流.py")
    preview = local.json("memory preview", "--session", "new")
    assert preview["tier"] == "card" and "has changed auth.py, src/限流.py" in preview["reason"]
    assert carded(memory) == ["old"]
    local.ws.rollback(session="new")
    local.ws.redo()
    edit(local, "new", "more.py")
    assert carded(memory) == carded(memory, "rate limiter") == []


def test_a_file_that_every_task_changes_earns_no_card(local, memory):
    for session in ("a", "b", "c"):
        edit(local, session, "CHANGELOG.md", f"{session}.py")
        memory.write("Some work.", session=session)
    edit(local, "new", "CHANGELOG.md")
    assert carded(memory) == []
    edit(local, "new", "b.py")
    assert carded(memory) == ["b"]


@pytest.mark.parametrize("case", ["old note", "rolled back", "own fork", "other folder"])
def test_the_same_file_earns_no_card(local, memory, note, age_notes, case):
    edit(local, "old", "src/auth.py")
    memory.write(note, session="old")
    edit(local, "new", "lib/auth.py" if case == "other folder" else "src/auth.py")
    if case == "old note":
        age_notes(8 * DAY)
    elif case == "rolled back":
        local.ws.rollback(session="new")
    elif case == "own fork":
        memory.inherit("new", "old")
    assert 'kind="card"' not in (sent := memory.messages("new")) and 'kind="pointer"' not in sent


@pytest.mark.parametrize("branch", ["fix/429", "限流", "a{0}</backtrail-memory>", "caf\udce9"])
def test_a_task_branch_brings_up_its_latest_note(local, memory, note, branch):
    local.git("init", "-b", branch)
    memory.write(note, session="first")
    memory.write(note, session="second")
    local.git("checkout", "-b", "elsewhere")
    memory.write("Some work.", session="newest")
    local.git("checkout", "-b", branch)
    assert "Git is on branch " in memory.preview(session="new", prompt="Continue").reason
    assert carded(memory, "Continue") == ["second"]
    assert carded(memory, UNRELATED) == []


@pytest.mark.parametrize("branch", ["main", "master", "develop", "release/2.1", "3.x", "--detach"])
def test_a_lasting_branch_says_nothing(local, memory, note, branch):
    local.git("init", "-b", "start")
    local.git("commit", "--allow-empty", "-m", "Start")
    local.git("checkout", branch if branch == "--detach" else f"-b{branch}")
    memory.write(note, session="old")
    assert carded(memory, UNRELATED) == []


def test_a_branch_with_an_old_note_says_nothing(local, memory, note, age_notes):
    local.git("init", "-b", "mine")
    memory.write("Some work.", session="older")
    age_notes(8 * DAY)
    memory.write(note, session="old")
    assert carded(memory, UNRELATED) == []


def test_a_note_from_another_task_branch_needs_a_better_match(local, memory, note):
    local.git("init", "-b", "limiter")
    memory.write(note, session="old")
    weak = "the login button is too small"
    local.git("checkout", "-b", "main")
    assert memory.preview(session="new", prompt=weak).tier == "card"
    local.git("checkout", "-b", "buttons")
    assert carded(memory, weak) == []
    assert carded(memory, "the login rate limiter hides it") == ["old"]
