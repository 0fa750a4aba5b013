import json
import re

import pytest

from backtrail.memory.model import Abilities
from backtrail.memory.tools import SKILLS, TOOLS

COMPACTING = Abilities(can_compact=True)


@pytest.fixture
def call(memory):
    def run(name, caller="s", host=COMPACTING, fails=False, **arguments):
        result = memory.run_tool(name, arguments, caller, host)
        assert result.is_error is fails, result.text
        return result.text

    return run


def test_the_schemas_are_plain_and_the_skill_names_every_tool():
    skill = (SKILLS / "context-checkpoint" / "SKILL.md").read_text()
    assert skill.startswith("---\nname: context-checkpoint\ndescription: ")
    assert len(TOOLS) == 4
    for tool in TOOLS:
        assert tool.name in skill and tool.description and tool.schema["type"] == "object"
        assert not re.search(r'\$ref|anyOf|"default"', json.dumps(tool.schema))
    assert TOOLS[0].schema["required"] == ["content"]


def test_writing_and_every_way_of_reading(local, call, note):
    local.ws.recorder.begin_turn("keep the header name X-Limit", "s")
    assert "generation 1" in call("checkpoint_write", content=note, topic="limits", keywords=["a"])
    call("checkpoint_write", content="Shorter.", topic=None)
    assert local.ws.memory.read(session="s").topic == "limits"
    assert "Shorter." in call("checkpoint_read")
    assert note in call("checkpoint_read", generation="1")
    lines = call("checkpoint_read", generation=1, grep="redis")
    assert "Redis" in lines and "bucket" not in lines
    assert "keep the header name X-Limit" in call("checkpoint_read", search="X-Limit")


def test_the_id_on_a_card_reads_that_note(memory, call, note):
    memory.write(note, session="long-" * 40, topic="rate limiter")
    id = re.search(r'session="(.*?)"', memory.messages("s", prompt="rate limiter"))[1]
    assert note in call("checkpoint_read", session=id)


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("checkpoint_write", {}, "content"),
        ("checkpoint_write", {"content": 3}, "content"),
        ("checkpoint_write", {"content": "x", "keyword": "y"}, "keyword"),
        ("checkpoint_write", {"content": "x" * 60_001}, "60,000"),
        ("checkpoint_read", {}, "no note"),
        ("checkpoint_read", {"generation": "last"}, "generation"),
        ("checkpoint_erase", {}, "no such tool"),
    ],
)
def test_a_wrong_call_gets_an_error_that_names_the_cause(call, name, arguments, cause):
    assert cause in call(name, fails=True, **arguments)


def test_status_gives_real_usage_and_why(memory, call):
    assert "has not reported" in call("context_status")
    memory.block("s")
    memory.report_usage("s", 34_000, 100_000, 68_000)
    status = call("context_status")
    assert "34,000 of 100,000" in status and "50%" in status and "No note was stored" in status


def test_a_compaction_is_booked_only_with_a_fresh_note(memory, call, age_notes):
    assert "no note" in call("context_compact", fails=True)
    call("checkpoint_write", content="x")
    age_notes(601)
    assert "10 minutes" in call("context_compact", fails=True)
    call("checkpoint_write", content="y")
    assert "nothing was booked" in call("context_compact", host=Abilities())
    assert not memory.take_booking("s")
    call("context_compact")
    assert [memory.take_booking("s"), memory.take_booking("s")] == [True, False]
