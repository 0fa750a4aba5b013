"""Private files' values are masked wherever they turn up, however they got there."""

import os

import pytest
from store_support import keeper, sql
from support import Agent

from backtrail.hosts import tools
from backtrail.privacy.index import MAX_SOURCES

WORD = "marmalade"


def told(project, turn, session="default"):
    """All that can reach a model, an export or a pipe."""
    ws = project.ws
    patches = ws.history.patches(ws.diff(turn))
    exports = (project.cli("export", turn, *form).out for form in ([], ["--mbox"]))
    found = ws.memory.recall(f"{WORD} sh work jam")
    log = ws.log(steps=True)
    plan = ws.rollback(turn, dry_run=True)
    return repr([patches, *exports, found, log, plan, ws.memory.preview(session=session)])


@pytest.mark.parametrize(
    "script",
    [
        "cp -r secrets bk; echo more >> bk/db",
        "{ echo '#'; cat .env; } > o.txt",
        "sh show.sh",
        "sh show.sh | sed s/A=/B=/ | tee conf",
        "mv .env conf; echo more >> conf",
        "{ printf '\\0'; cat .env; } > binary",
        f"grep -c {WORD} .env",
    ],
)
def test_no_route_shows_a_value(local, script):
    local.write({".gitignore": ".env\nsecrets/\n", "show.sh": "cat .env\n"})
    local.write({"secrets/db": f"{WORD}\n"} if "secrets" in script else {".env": f"A={WORD}\n"})
    said = told(local, local.turn(f"echo plain > other; {script}"))
    assert WORD not in said and "+plain" in said


@pytest.mark.parametrize(
    "script",
    [
        f"echo KEY={WORD} > .env",
        f"x={WORD}; echo $x | tee -a .env",
        f"cat > .env <<END\n{WORD}\nEND",
        f"echo {WORD} > $(printf '\\56env')",
        f"sed -i s/none/{WORD}/ .env",
    ],
)
def test_a_secret_that_the_step_makes_is_never_stored_as_text(local, script):
    local.write({".env": "A=none\n"})
    turn = local.turn(f"touch made; {script}")
    assert WORD not in told(local, turn)
    assert WORD not in repr([sql(f"SELECT * FROM {t}") for t in ("entries", "steps", "ledger")])
    assert "touch made" in local.ws.history.entry(turn).text


def test_harmless_lines_stay(local):
    local.write({".gitignore": "*.log\n", ".env": "DEBUG=true\nHOST=localhost\nPORT=3000\n"})
    script = "echo serve true localhost 3000 > out.log; cp out.log a; echo more >> a; cat .env"
    turn = local.turn(script)
    assert script in local.ws.history.entry(turn).text
    assert "[redacted]" not in told(local, turn)


@pytest.mark.parametrize("later", ["written", "rotated", "deleted", "purged", "collected"])
def test_text_stored_earlier_is_masked_on_its_way_out(project, later):
    turn = project.turn(f"echo jam {WORD} | tee a")
    assert WORD in repr(project.ws.log())
    project.write({".env": f"A={WORD}\n"})
    if later != "written":
        save = project.ws.save()
        project.write({".env": "A=another\n"})
        if later != "rotated":
            (project / ".env").unlink()
        project.ws.save()
    if later == "purged":
        assert [copy.path for copy in keeper().purge(project.root, ".env").remaining] == ["a"]
    if later == "collected":
        project.ws.recorder.delete_save(save)
        sql("DELETE FROM entries WHERE kind = 'outside'")
        keeper().collect()
    assert WORD not in told(project, turn)


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_folder_that_is_ignored_after_the_fact(local, is_deleted):
    turn = local.turn(f"mkdir conf; echo {WORD} > conf/db; echo jam {WORD} > a")
    if is_deleted:
        local.turn("rm -r conf")
    local.write({".gitignore": "conf/\n"})
    assert WORD not in told(local, turn)
    assert [file.private for file in local.ws.diff(turn, paths=["conf/db"])] == [True]


@pytest.mark.parametrize("how", ["excluded", "purged", "link"])
def test_a_file_that_is_not_stored_is_masked_too(local, tmp_path, how):
    local.write({".env": f"A={WORD}\n", ".backtrailignore": ".env\n" if how == "excluded" else ""})
    if how == "link":
        (local / ".env").rename(tmp_path / "shared")
        (local / ".env").symlink_to(tmp_path / "shared")
    local.ws.save()
    if how == "purged":
        keeper().purge(local.root, ".env")
    assert WORD not in told(local, local.turn("cat .env; { echo; cat .env; } > a"))


def test_a_tracked_env_file_is_public(local):
    local.write({".env": f"A={WORD}\n"})
    local.git("init", "-q")
    local.git("add", ".")
    assert f"+{WORD}" in told(local, local.turn(f"echo {WORD} > a"))


def test_a_pipe_with_a_secret_name_is_not_opened(local):
    os.mkfifo(local / ".env")
    assert "+plain" in told(local, local.turn("echo plain > a"))


def test_a_store_that_has_not_been_searched_yet(local):
    turn = local.turn(f"echo jam {WORD} > a")
    local.turn(f"echo A={WORD} > .env")
    local.turn("rm .env")
    sql("DELETE FROM private_sources")
    sql("INSERT INTO privacy_backlog SELECT id FROM workspaces")
    assert WORD not in told(local, turn)


def test_show_blame_and_diff_mask_unless_asked(served):
    long = "a" * 70
    served.write({".env": f"A={WORD}\n", "a": f"{long} {WORD}\n" + " x\n" * 9})
    turn = served.turn(f"echo {WORD} >> a")
    for command in (["show", turn, "a"], ["blame", "a"], ["diff"]):
        for form in ([], ["--json"]):
            out = served.cli(*command, *form).out
            assert WORD[:5] not in out and "[redacted]" in out
        assert WORD in served.cli(*command, "--private").out
    assert "--private" in served.cli("show", turn, "a").err
    assert WORD.encode() not in served.ws.show(turn, "a")


@pytest.mark.parametrize("form", [(), ("--mbox",)])
def test_an_export_applies_and_names_what_it_leaves_out(local, form):
    files = {"near": f"{WORD}\n", "far": f" {WORD}\n" + " x\n" * 9}
    local.write({".env": f"A={WORD}\n", **files})
    local.git("init", "-q")
    local.git("add", "near", "far")
    local.git("commit", "-qm", "first")
    done = local.cli("export", local.turn("echo more | tee -a near far"), *form)
    assert "private in part: near" in done.err and WORD not in done.out
    local.git("checkout", ".")
    local.write({"patch": done.out})
    local.git("am" if form else "apply", "patch")
    assert local.read("far") == files["far"] + "more\n"


def test_many_versions_of_one_file_do_not_crowd_out_another(local):
    agent = Agent(local)
    agent.turn({".env": f"A={WORD}\n"}, "rm .env")
    for n in range(MAX_SOURCES + 10):
        local.write({"token.env": f"TOKEN=rotating-{n}\n"})
        local.ws.save()
    assert len(sql("SELECT 1 FROM private_sources")) == MAX_SOURCES
    assert WORD not in local.ws.history.entry(agent.prompt(WORD)).text


def test_clearing_a_workspace_forgets_old_values(local):
    local.turn(f"echo A={WORD} > .env")
    local.turn("echo A=rhubarb > .env")
    keeper().clear_all(local.root)
    turn = Agent(local).prompt(f"{WORD} rhubarb")
    assert local.ws.history.entry(turn).text == f"{WORD} [redacted]"


def test_no_tool_shows_a_value_to_the_model(project):
    project.turn(f"echo jam {WORD} > a; touch {WORD}.txt", session="s")
    project.write({".env": f"A={WORD}\n"})
    for name in ("list_turns", "diff_turns", "rollback_preview"):
        said = tools.run(project.ws, name, {}, "s")
        assert not said.is_error and WORD not in said.text and "[redacted].txt" in said.text


@pytest.mark.parametrize("name", [".npmrc", "credentials", "api-token"])
@pytest.mark.parametrize("script", ["cp ~/{} conf", "(echo '#'; cat ~/{}) > conf"])
def test_a_secret_that_a_command_takes_from_outside_is_masked(local, scratch_home, name, script):
    (scratch_home / name).write_text(f"token={WORD}\n")
    said = told(local, local.turn(f"echo plain > other; {script.format(name)}"))
    assert WORD not in said and "+plain" in said
