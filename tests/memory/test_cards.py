"""Which note of another session comes up, and when."""

import re

import pytest

from backtrail.memory import conversation as said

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
        ("时区", "时区不对"),
        ("邀请", "邀请链接打不开"),
        ("theme", "finish the themes"),
        ("merge", "finish the merge work"),
        ("C++", "the C++ part"),
        ("rate limiter", "Traceback line\n" * 5_000 + "please fix the rate limiter"),
        ("redis", "why is Redis so slow on the staging cluster today?"),
    ],
    ids=lambda text: text[:12],
)
def test_keywords_match(memory, keyword, prompt):
    memory.write("Some work.", session="old", keywords=[keyword])
    assert memory.preview(session="new", prompt=prompt).tier == "card"
    for unrelated in ("please fix the code in src/main.py and test them", "修复登录页面的问题"):
        assert memory.preview(session="new", prompt=unrelated).tier == "pointer"


@pytest.mark.parametrize(
    "prompt",
    [
        "Continue where we left off.",
        "go on",
        "Please, continue",
        "keep working, thanks!",
        "continue from last time",
        "继续",
        "好的，继续吧",
    ],
)
def test_a_first_prompt_that_only_resumes_gets_the_latest_card(memory, note, prompt):
    memory.write(note, session="old")
    assert memory.preview(session="new", prompt=prompt).tier == "card"


def test_only_a_first_prompt_resumes(local, memory, note):
    memory.write(note, session="old")
    assert memory.preview(session="new", prompt="continue the footer").tier == "pointer"
    edit(local, "new")
    assert "not related" in memory.preview(session="new", prompt="continue").reason


@pytest.mark.parametrize(("topic", "prompt"), [("请求超时", "超时了"), ("Dark theme", "themes?")])
def test_a_word_that_resembles_a_common_one_counts(memory, topic, prompt):
    memory.write("Some work.", session="old", topic=topic)
    assert carded(memory, "I do not like them") == []
    assert carded(memory, prompt) == ["old"]


@pytest.mark.parametrize(
    "rejected",
    [
        "### Rejected options\n#### Redis\nToo much.\n### Sizes\n",
        "### 否决的方案\n- Redis: Too much.\n### Sizes\n",
        "**Rejected:**\n- Redis\n- Too much.\n\n",
        "Rejected: Redis. Too much.\n",
        "- Rejected:\n  - Redis: Too much.\n",
        "\nRejected\n--------\nRedis. Too much.\n## Decisions\n",
    ],
)
def test_rejected_options_are_found_under_another_heading(memory, rejected):
    decisions = "- A decision that takes up some room.\n" * 300
    text = f"## Goal\nShip.\n## Decisions\n{decisions}{rejected}- Chosen: a bucket.\n{decisions}"
    memory.write(text, session="old", topic="cache layer")
    [line] = re.findall("(?m)^Rejected: .*", memory.messages("s", prompt="cache layer"))
    assert "Redis" in line and line.endswith("Too much.")
    assert "Too much." in memory.block("old")


@pytest.mark.parametrize("way", ["rewind", "fork"])
def test_a_card_that_left_the_conversation_can_be_earned_again(local, memory, note, way):
    turns = []
    for topic in ("cache layer", "rate limiter"):
        memory.write("Some work.", session=topic[:4], keywords=[topic])
        with local.ws.turn(topic, session="new") as turn:
            turns.append(turn)
            assert carded(memory, topic) == [topic[:4]]
    if way == "fork":
        memory.inherit("fork", "new", last_turn=turns[0])
    else:
        memory.forget_turns("new", turns[1:])
    session = "fork" if way == "fork" else "new"
    assert carded(memory, "cache layer", session) == []
    assert carded(memory, "rate limiter", session) == ["rate"]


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


def test_a_tasks_third_session_gets_the_latest_card(local, memory):
    for session in ("a", "b"):
        edit(local, session, "auth.py", "limit.py")
        memory.write("Some work.", session=session, topic=f"day{session}")
    edit(local, "new", "auth.py", "limit.py")
    assert carded(memory) == ["b"]


def test_ignored_output_earns_no_card(local, memory):
    local.write({".gitignore": "dist\n*.log\n"})
    build = "rm -rf dist; mkdir dist; for n in 1 2 3 4 5 6 7 8; do echo $$ > dist/$n.js; done"
    for session in ("old", "new"):
        local.turn(f"touch {session}.py; {build}; echo $$ > test.log", session)
        memory.write("Some work.", session=session)
    assert "dist/1.js" in [file.path for file in local.ws.log()[0].files]
    assert carded(memory) == []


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


@pytest.mark.parametrize("has_note", [True, False])
@pytest.mark.parametrize(
    ("prompt", "cards"),
    [
        ("Create a PR", ["old"]),
        ("Fix the failing CI", ["old"]),
        ("提交并推送", ["old"]),
        ("Answer the review comments from the bot", ["old"]),
        ("Should throttling apply to admins?", ["old"]),
        (UNRELATED, []),
        ("把页脚改成蓝色", []),
    ],
)
def test_a_branch_is_not_enough_for_a_prompt_with_a_topic_of_its_own(
    local, memory, note, has_note, prompt, cards
):
    local.git("init", "-b", "fix/throttling")
    memory.add("old", [said.UserPrompt("Limit logins")], imported=True, branch="fix/throttling")
    if has_note:
        memory.write(note, session="old")
    assert carded(memory, prompt) == cards
    for said_later in (UNRELATED, "Create a PR"):
        local.ws.recorder.begin_turn(said_later, "later")
    assert carded(memory, "Create a PR", "later") == []


@pytest.mark.parametrize("branch", ["main", "master", "develop", "release/2.1", "3.x", "--detach"])
def test_a_lasting_branch_says_nothing(local, memory, note, branch):
    local.git("init", "-b", "start")
    local.git("commit", "--allow-empty", "-m", "Start")
    local.git("checkout", branch if branch == "--detach" else f"-b{branch}")
    memory.write(note, session="old")
    assert carded(memory, "Create a PR") == []


@pytest.mark.parametrize("author", ["older", "old", "new"])
def test_a_branch_with_an_old_note_says_nothing(local, memory, note, age_notes, author):
    local.git("init", "-b", "mine")
    memory.write("Some work.", session=author)
    age_notes(8 * DAY)
    memory.write(note, session="old")
    assert carded(memory, "Create a PR") == []


def test_a_note_from_another_task_branch_needs_a_better_match(local, memory, note):
    local.git("init", "-b", "limiter")
    memory.write(note, session="old")
    weak = "the login button is too small"
    local.git("checkout", "-b", "main")
    assert memory.preview(session="new", prompt=weak).tier == "card"
    local.git("checkout", "-b", "buttons")
    assert carded(memory, weak) == []
    assert carded(memory, "the login rate limiter hides it") == ["old"]
