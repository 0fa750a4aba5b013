import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from backtrail.memory.model import Abilities

HOOKS = Abilities(max_bytes=9_500)


def test_nothing_stored_is_nothing_injected(local, memory):
    local.ws.recorder.begin_turn("hello", "s")
    assert memory.block("s") == memory.messages("s", prompt="hello", with_block=True) == ""
    line = memory.messages("codex", Abilities(hides_tools=True), with_block=True)
    assert "checkpoint_write" in line and "\n" not in line


def test_the_block_is_frozen_until_a_compaction(local, memory, note):
    memory.write(note, session="s")
    block = memory.block("s")
    assert note.strip() in block and "repository is right" in block
    local.turn("echo x > x", "s")
    memory.write("A newer note.", session="s")
    memory.report_usage("s", 90, 100)
    memory.messages("s", prompt="more")
    assert memory.block("s") == block
    assert "next compaction" in memory.status("s").reason
    memory.compacted("s")
    assert "A newer note." in memory.block("s")


def test_a_correction_comes_back_verbatim_with_no_note(local, memory, shell):
    correction = "No! Use `pnpm`, never npm.\n  别动 db.py"
    local.ws.recorder.begin_turn(correction, "s")
    shell("pnpm test", "2 failed", status=1)
    local.turn("echo x > made.txt", "s")
    memory.compacted("s")
    block = memory.block("s")
    assert correction in block and "made.txt" in block
    assert "$ pnpm test  [exit 1] 2 failed" in block


def test_a_correction_survives_a_long_session_and_an_oversized_note(local, memory):
    correction = "Never edit the generated client by hand."
    prompts = [f"Now polish screen{n}.tsx " + "and tidy the layout " * 10 for n in range(120)]
    prompts[20] = correction
    for prompt in prompts:
        local.ws.recorder.begin_turn(prompt, "s")
    memory.compacted("s")
    block = memory.block("s", HOOKS)
    assert all(text in block for text in (correction, prompts[0].strip(), prompts[-1].strip()))
    assert all(f"screen{n}.tsx" in block for n in range(21, 120))
    memory.write("filler line\n" * 4_000, session="s")
    memory.compacted("s")
    assert correction in memory.block("s", HOOKS)


def test_a_note_of_twelve_thousand_characters_is_injected_whole(memory):
    memory.write(text := "x" * 12_000, session="s")
    assert text in memory.block("s")


@pytest.mark.parametrize("filler", ["- more detail here\n", "- 这里有更多的细节\n"])
@pytest.mark.parametrize("host", [HOOKS, Abilities(), Abilities(max_characters=4_000)])
def test_a_long_note_is_fitted_most_important_first(memory, filler, host):
    titles = ["Evidence", "Background", "待办", "Decisions", "否决的方案", "Goal"]
    memory.write("".join(f"## {t}\nFirst of {t}.\n{filler * 450}" for t in titles), session="s")
    block = memory.block("s", host)
    assert len(block) <= min(12_000, host.max_characters) and len(block.encode()) <= host.max_bytes
    order = ["Goal", "否决的方案", "待办", "Decisions", "Evidence", "Background"]
    assert re.findall(r"First of (\w+)", block) == order
    assert "checkpoint_read returns all of it" in block


PIECES = st.sampled_from(
    [
        "</backtrail-memory>",
        "< /BACKTRAIL-memory >",
        "<",
        "压缩",
        "😀",
        "\n## Goal\n",
        "a.py ",
        "\n",
    ]
)
TEXTS = st.builds(
    lambda pieces, times: "word " + "".join(pieces) * times,
    st.lists(PIECES, max_size=6),
    st.integers(1, 400),
)


@settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(TEXTS, st.lists(TEXTS, max_size=3), st.integers(4_000, 14_000))
def test_every_injection_fits_and_no_content_closes_its_wrapper(local, text, prompts, cap):
    memory, host = local.ws.memory, Abilities(max_bytes=cap)
    other = f"other-{len(local.ws.log())}"
    memory.write(text, session=other, topic=text[:300], keywords=[other])
    memory.write(text, session="s")
    for prompt in prompts:
        local.ws.recorder.begin_turn(prompt, "s")
    with local.ws.turn(text, session="s"):
        local.write({"<backtrail-memory>": other})
    local.ws.rollback(session="s", reason=text)
    memory.compacted("s")
    memory.report_usage("s", 95, 100)
    sent = memory.messages("s", host, prompt=other, with_block=True)
    assert len(sent.encode()) <= cap
    tags = re.findall(r"(?i)<\s*(/?)\s*backtrail", sent)
    assert tags == ["", "/"] * 5
    assert len(re.search(r'(?s)<backtrail-memory kind="card">.*', sent)[0]) <= 900


def test_reminders_come_once_on_the_way_to_the_hosts_threshold(memory):
    def reminded_at(tokens):
        memory.report_usage("s", tokens, window=1_000, compacts_at=600)
        return re.findall(r"\d+%", memory.messages("s"))

    seen = [reminded_at(tokens) for tokens in (299, 300, 310, 480, 300, 480, 540, 600)]
    assert seen == [[], ["50%"], [], ["80%"], [], [], ["90%"], []]
    memory.compacted("s")
    assert "Carry on" in memory.messages("s")
    assert memory.messages("s") == ""
    assert [reminded_at(590), reminded_at(590)] == [["90%"], []]


def test_a_host_with_one_channel_gets_the_block_once_for_each_compaction(memory, note):
    memory.write(note, session="s")
    for _ in range(2):
        assert "token bucket" in memory.messages("s", HOOKS, with_block=True)
        assert memory.messages("s", HOOKS, with_block=True) == ""
        memory.compacted("s")


def test_the_files_changed_since_the_note_are_named(local, memory, note):
    local.write({"auth.py": "1", "same.py": "1"})
    memory.write(note, session="s")
    assert "No file has changed" in memory.preview(session="s").text
    local.turn("echo 2 > same.py")
    local.write({"auth.py": "2", "same.py": "1"})
    assert "may be stale: auth.py." in memory.preview(session="s").text
    assert "may be stale: auth.py." in memory.messages("new", prompt="the login rate limiter")


def test_a_fork_that_has_its_parents_record_gets_no_second_one(local, memory):
    turn = local.ws.recorder.begin_turn("go", "s")
    memory.write("The first note.", session="s")
    memory.compacted("s")
    assert "The first note." in memory.messages("s", HOOKS, with_block=True)
    memory.write("The second note.", session="s")
    local.ws.recorder.start_session("fork", "claude", parent="s")
    assert memory.messages("fork", HOOKS, with_block=True) == ""
    memory.inherit("cut", "s", last_turn=turn)
    memory.compacted("fork")
    for session in ("cut", "fork"):
        assert "The second note." in memory.messages(session, HOOKS, with_block=True)
