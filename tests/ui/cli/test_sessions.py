"""A session can be named in the ways that the output shows it."""

import re

from support import Agent

# As in pi and Codex, whose ids start with the time.
EARLIER, LATER = "01a2d5a9-af0b-700d-adbb-1ac2c0a30e05", "01a2d5a9-bb10-7c21-8f00-52e1c09d77aa"
CLAUDE = "48225411-3c38-45a8-a6f3-bf1501a58661"


def work(project, host, session):
    project.ws.recorder.begin_turn(f"work in {host}", session, host)
    agent = Agent(project, session)
    agent.edit({session: "x"})
    agent.stop()


def test_the_names_in_the_log_tell_sessions_apart(served):
    for session in (EARLIER, LATER):
        work(served, "pi", session)
    later, earlier = re.findall(r"turn  pi (\S+)", served.cli("log").out)
    assert (earlier, later) == ("01a2d5a9-a", "01a2d5a9-b")
    assert f"{earlier} (pi)" in served.cli("rollback", "--yes", code=2).err

    served.cli("memory", "write", "--session", earlier, input=b"Goal: zebras")
    assert served.json("memory read", "--session", earlier)["session"] == EARLIER
    assert served.json("memory preview", "--session", earlier)["tier"] == "full"
    served.cli("rollback", "--yes", "--session", earlier)
    assert list(served.tree()) == [LATER]


def test_a_host_stands_for_its_session_only_if_it_has_one(served):
    for host, session in (("pi", EARLIER), ("claude", CLAUDE), ("pi", LATER)):
        work(served, host, session)
    assert [entry["session"] for entry in served.json("log", "--session", "claude")] == [CLAUDE]
    assert "several sessions" in served.cli("rollback", "-y", "--session", "pi", code=2).err
    served.cli("rollback", "--yes", "--session", "claude")
    assert sorted(served.tree()) == [EARLIER, LATER]


def test_a_new_session_is_not_taken_for_one_with_a_longer_name(served):
    work(served, "pi", "session-10")
    for name in ("session-1", "pi"):
        served.cli("memory", "write", "--session", name, input=b"Goal: zebras")
        assert served.json("memory read", "--session", name)["session"] == name
