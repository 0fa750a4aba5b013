import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from backtrail.errors import UsageError
from backtrail.memory.conversation import AgentReply


@pytest.fixture
def said(local):
    return lambda *prompts: [local.ws.recorder.begin_turn(prompt, "s") for prompt in prompts]


def texts(matches):
    return [match.text for match in matches]


def test_recall_reports_entry_session_and_text(project):
    project.cli("run", "--session", "s", "-m", "add the --dry-run flag", "--", "touch", "flag.py")
    for query in (["dry-run", "flag"], ["--dry-run"]):
        first = project.json("recall", *query)[0]
        assert (first["entry"], first["session"], first["text"]) == (
            1,
            "s",
            "add the --dry-run flag",
        )
    assert "touch flag.py" in project.cli("recall", "flag.py").out
    assert project.json("recall", "absent.py") == []


def test_exact_matches_come_first_then_all_terms_then_some(memory, said):
    said("the rate limiter is off", "limiter limiter, at a rate", "a limiter", "unrelated")
    expected = ["the rate limiter is off", "limiter limiter, at a rate", "a limiter"]
    assert texts(memory.recall("Rate Limiter")) == expected
    assert [match.exact for match in memory.recall('"rate limiter"')] == [True, False, False]


def test_a_rare_term_outranks_a_common_one(memory, said):
    said("the zebra", *(f"the build number {n}" for n in range(10)))
    assert texts(memory.recall("build zebra"))[0] == "the zebra"


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("上下文压缩之后丢了细节", "压缩"),
        ("上下文压缩之后丢了细节", "压"),
        ("上下文压缩之后丢了细节", "压缩会丢细节吗"),
        ("调用新的API接口", "的API接"),
        ("see getUserName()", "user name"),
        ("see getUserName()", "getusername"),
        ("see getusername()", "getUserName"),
        ("see getUserName()", "get_user_name"),
        ("see getUserName()", "getUserNa"),
        ("open src/auth.py now", "auth.py"),
        ("the tests were failing", "test fails"),
        ("ＡＰＩ key rotation", "api"),
        ("Größe ändern", "GRÖSSE"),
        ("a -> b", "->"),
    ],
)
def test_it_is_found_among_newer_records(memory, said, shell, text, query):
    said(text)
    for number in range(210 if any(map(str.isalnum, query)) else 1):
        shell(f"ls {number}")
    assert texts(memory.recall(query)) == [text]


def test_the_users_words_are_not_buried_by_output(memory, said, shell):
    said("leave parse_config alone")
    for number in range(250):
        shell(f"grep {number}", "def parse_config():")
    assert texts(memory.recall("parse_config"))[0] == "leave parse_config alone"


def test_output_is_a_bounded_tail_and_long_records_are_excerpted(memory, said, shell):
    said("start " + "padding " * 2_000 + "needle_here " + "padding " * 2_000)
    shell("make", "first_line\n" + "noise\n" * 100_000 + "Error: no rule", status=2)
    (match,) = memory.recall("no rule")
    assert match.text.startswith("$ make  [exit 2]") and match.text.endswith("Error: no rule")
    assert memory.recall("first_line") == []
    (match,) = memory.recall("needle_here")
    assert "needle_here" in match.text and len(match.text) < 700


SYNTAX = [
    '"',
    "*",
    "NEAR(",
    " AND ",
    " OR ",
    "-",
    "^",
    "terms:",
    "{",
    "\\",
    "\0",
    "\udc80",
    "a",
    "压",
]


@settings(
    derandomize=True, max_examples=200, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(st.lists(st.sampled_from(SYNTAX) | st.text(max_size=3), max_size=6).map("".join))
def test_no_query_is_syntax(memory, said, query):
    said(f"marker {query} end")
    assert memory.recall(f"marker {query} end")[0].exact
    try:
        assert isinstance(memory.recall(query), list)
    except UsageError as error:
        assert "empty" in str(error)


def test_an_overlong_query_is_refused(memory):
    with pytest.raises(UsageError, match="1,000"):
        memory.recall("x" * 1_001)


def test_a_match_deep_in_a_long_record_is_exact_in_any_spelling(memory):
    padding = "Some other talk. " * 2_000
    texts = ["ＲＥＦＩＬＬ\n Rate", "refill rate", "rate of refill"]
    memory.add("s", [AgentReply(f"{padding}{text}.") for text in texts], imported=True)
    assert [match.exact for match in memory.recall("refill rate")] == [True, True, False]


def test_long_logs_that_have_every_word_do_not_crowd_out_the_answer(memory, said):
    filler = "worker idle, queue empty\n" * 400
    log = f" {filler}".join(["why", "did", "the", "nightly", "build", "fail", ""])
    said("The nightly build fails on a stale cache", *(f"{n} {log} " for n in range(45)))
    found = memory.recall("why did the nightly build fail", limit=100)
    assert found[0].text == "The nightly build fails on a stale cache" and len(found) == 46


def test_a_long_phrase_may_end_in_part_of_a_word(memory, said):
    said("we keep the old session manager", *(f"step {n}" for n in range(210)))
    assert [match.exact for match in memory.recall("keep the old session mana")] == [True]
