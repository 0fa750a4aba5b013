"""The MCP server, through the official client."""

import asyncio
import os
import re

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client
from support import BACKTRAIL, Agent

from backtrail.hosts import tools


def converse(project, script):
    async def run():
        server = StdioServerParameters(
            command=BACKTRAIL, args=["mcp"], cwd=project.root, env=dict(os.environ)
        )
        async with stdio_client(server) as streams, ClientSession(*streams) as client:
            await client.initialize()

            async def call(name, meta=None, **arguments):
                result = await client.call_tool(name, arguments, meta=meta)
                return "error: " * result.is_error + result.content[0].text

            await script(client, call)

    asyncio.run(run())


def plan_in(preview):
    return re.search(r'plan="(.+)"', preview)[1]


def test_any_client_gets_memory_history_and_rollback(served):
    served.write({"a.txt": "old\n"})
    served.turn("echo new > a.txt", session="other")

    async def script(client, call):
        listed = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert len(listed) == 8
        assert [n for n, t in listed.items() if t.annotations.destructive_hint] == [tools.APPLY]
        assert "generation 1" in await call("checkpoint_write", content="Standing note.")
        await call("checkpoint_write", content="Stamped note.", _session="stamped")
        await call("checkpoint_write", {"sessionId": "meta"}, content="Meta note.")
        assert "Stamped note." in await call("checkpoint_read", _session="stamped")
        assert "modified a.txt" in await call("list_turns")
        assert "-old\n+new\n" in await call("diff_turns")
        assert (await call("nonsense")).startswith("error: There is no such tool")
        plan = plan_in(await call("rollback_preview"))
        assert "1 file changed" in await call("rollback_apply", plan=plan)

    converse(served, script)
    assert served.read("a.txt") == "old\n"
    assert "Standing note." in served.cli("memory", "read", "--session", "default").out
    assert "Meta note." in served.cli("memory", "read", "--session", "meta").out


def test_the_tools_work_in_the_home_folder(served, scratch_home):
    async def script(_, call):
        assert await call("list_turns") == "Nothing has been recorded yet."

    converse(type(served)(scratch_home), script)


@pytest.fixture
def call(local):
    def call(name, session="s", **arguments):
        local.ws.recorder.start_session(session, "test")
        result = tools.run(local.ws, name, arguments, session)
        return "error: " * result.is_error + result.text

    return call


def test_private_content_never_reaches_the_model(local, call):
    local.write(
        {".gitignore": "local.cfg\n", ".env": "A=old-secret\n", "local.cfg": "old-secret\n"}
    )
    local.write({"change.sh": "sed -i s/old/new/ .env local.cfg"})
    local.turn(". ./change.sh; touch .env local.cfg", session="s")
    said = [call("list_turns"), call("diff_turns"), preview := call("rollback_preview")]
    said.append(call("rollback_apply", plan=plan_in(preview)))
    assert said[1].count("not shown: private") == 2 and "-secret" not in "".join(said)
    assert local.read(".env") == "A=old-secret\n"


def test_only_the_user_applies_a_plan_that_writes_outside(local, call, scratch_home):
    (outside := scratch_home / "settings.txt").write_text("old\n")
    turn = local.turn(f"echo new > {outside}; touch a", session="s")
    plan = plan_in(call("rollback_preview"))
    assert str(outside) in plan
    refusal = call("rollback_apply", plan=plan)
    assert refusal.startswith("error: ") and f"`backtrail rollback {turn}`" in refusal
    assert outside.read_text() == "new\n" and (local / "a").exists()
    assert not tools.run(local.ws, tools.APPLY, {"plan": plan}, "s", is_approved=True).is_error
    assert outside.read_text() == "old\n"


def test_the_command_for_a_redo_that_writes_outside_runs(local, call, scratch_home):
    (outside := scratch_home / "settings.txt").write_text("old\n")
    local.turn(f"echo new > {outside}", session="s")
    local.ws.rollback()
    refusal = call("rollback_apply", plan=plan_in(call("rollback_preview", redo=True)))
    local.cli(*re.search("`backtrail (.*?)`", refusal)[1].split(), "--yes")
    assert outside.read_text() == "new\n"


def test_only_the_previewed_plan_is_applied_and_only_once(local, call):
    local.write({"a.txt": "1\n2\n3\n4\n5\n"})
    local.turn("sed -i s/1/one/ a.txt", session="s")
    assert "latest preview" in call("rollback_apply", plan="made up")
    plan = plan_in(call("rollback_preview"))
    assert "latest preview" in call("rollback_apply", session="other", plan=plan)
    local.write({"a.txt": "one\n2\n3\n4\nfive\n"})
    assert "changed since the preview" in call("rollback_apply", plan=plan, on_conflict="force")
    plan = plan_in(call("rollback_preview"))
    call("rollback_apply", plan=plan)
    assert local.read("a.txt") == "1\n2\n3\n4\nfive\n"
    assert "latest preview" in call("rollback_apply", plan=plan)
    call("rollback_apply", plan=plan_in(call("rollback_preview", redo=True)))
    assert local.read("a.txt") == "one\n2\n3\n4\nfive\n"


def test_a_caller_without_a_session_must_name_the_turn_among_several(local, call):
    first = local.turn("touch a", session="one")
    local.turn("touch b", session="two")
    assert "Several sessions" in call("rollback_preview", session="default")
    assert "delete a" in call("rollback_preview", session="default", turn=first)


def test_a_conflict_changes_nothing_until_the_user_chooses(local, call):
    local.turn("echo agent > a.txt", session="s")
    local.write({"a.txt": "mine\n"})
    preview = call("rollback_preview")
    assert "Conflicts" in preview
    assert call("rollback_apply", plan=plan_in(preview)).startswith("error: Nothing was changed")
    call("rollback_apply", plan=plan_in(preview), on_conflict="force")
    assert not local.tree()


def test_answers_are_bounded_and_wrong_arguments_are_named(local, call):
    local.turn("seq 100000 > big.txt; for n in $(seq 300); do echo > f$n; done", session="s")
    for name in ("list_turns", "diff_turns", "rollback_preview"):
        assert 100 < len(call(name)) < 25_000
    assert "`$.turn`" in call("diff_turns", turn=10**30)
    assert "unknown field `turns`" in call("rollback_preview", turns=1)


def test_a_redo_never_undoes_a_turn(local, call):
    turn = local.turn("touch a", session="s")
    assert call("rollback_preview", redo=True, turn=turn).startswith("error: ")
    call("rollback_apply", plan=plan_in(call("rollback_preview")))
    assert "whole rollback" in call("rollback_preview", redo=True, paths=["b"])
    assert "bring back a" in call("rollback_preview", redo=True)


def test_what_is_lost_comes_first_and_is_no_success(local, call):
    local.write({".backtrailignore": "data\n", "data": "only copy"})
    local.turn("rm data; touch a", session="s")
    preview = call("rollback_preview")
    assert preview.startswith("Lost, and cannot be brought back:\n  data")
    assert call("rollback_apply", plan=plan_in(preview)).startswith("error: Lost")
    assert not (local / "a").exists()


def test_a_model_sees_and_undoes_a_change_to_git(served):
    Agent(served).run("git init -q; git commit -qm start --allow-empty; git branch f")
    served.turn("git branch -qD f")

    async def script(_, call):
        assert "git: branch f deleted" in await call("list_turns")
        preview = await call("rollback_preview")
        assert "branch f restored" in preview
        assert "branch f restored" in await call("rollback_apply", plan=plan_in(preview))

    converse(served, script)
    assert " f\n" in served.git("branch")
