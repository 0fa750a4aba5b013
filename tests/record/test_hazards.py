"""What the guard would ask about. Calls are only announced, unless a test says otherwise."""

import os
import tempfile

import pytest
from support import Agent

from backtrail.platform.identity import birth_time
from backtrail.record import hazards


@pytest.fixture
def agent(local, scratch_home):
    local.write(
        {
            ".gitignore": "data/\nnode_modules/\nsecrets/\n",
            ".backtrailignore": "secrets/\nnode_modules/\ntracked.bin\n",
            "src/a.py": "a\n",
            "data/rows.csv": "1,2\n",
            "node_modules/x/index.js": "x\n",
            "secrets/one": "12345",
            "secrets/deep/two": "123",
            "tracked.bin": "in git",
        }
    )
    local.git("init")
    local.git("add", "-A")
    local.git("commit", "-m", "first")
    (scratch_home / "thesis.txt").write_text("years of work")
    (local / "home-link").symlink_to(scratch_home)
    agent = Agent(local)
    agent.prompt()
    return agent


def announce(agent, line, **call):
    found = agent.begin(command=line, **call).hazards
    agent.end(denied=True)
    return found


def test_what_can_be_undone_or_rebuilt_is_no_hazard(agent):
    lines = [
        *("rm -rf src", "git reset --hard", "rm -rf node_modules", "rm -rf node_modules/x"),
        *("rm -rf data", "git clean -nxd", "git clean -fdx -e secrets", "rm home-link"),
        *("rm -f ~/*", "rm ~", "mv secrets kept", "cat secrets/one > /dev/null", "rm -rf .git"),
        *('rm -rf "$OUT/"*', "find ~ -name '*.pyc' -delete", "echo more >> secrets/one"),
    ]
    assert {line: found for line in lines if (found := announce(agent, line))} == {}


def test_an_excluded_folder_is_named_with_its_count_and_size(agent):
    for line in ("rm -rf secrets", "git clean -fdx", "find secrets -delete"):
        found = [(h.path, h.files, h.size, h.is_wipe) for h in announce(agent, line)]
        assert found == [("secrets", 2, 8, False)], line
    assert [h.path for h in announce(agent, "echo > secrets/one")] == ["secrets/one"]
    assert {h.path for h in announce(agent, 'rm -rf "$PWD"')} == {"secrets", "tracked.bin"}


def test_only_the_parts_of_an_excluded_environment_are_rebuildable(agent):
    agent.project.write({"secrets/pyvenv.cfg": "", "secrets/lib/a.py": "a"})
    assert announce(agent, "rm -rf secrets/lib") == []
    for path in ("secrets/deep", "secrets"):
        assert [hazard.path for hazard in announce(agent, f"rm -rf {path}")] == [path]


def test_the_count_is_bounded(agent, monkeypatch):
    monkeypatch.setattr(hazards, "_MOST_COUNTED", 10)
    agent.project.write({f"secrets/{number}": "x" for number in range(50)})
    [found] = announce(agent, "rm -rf secrets")
    assert found.is_partial and 0 < found.files <= 10


def test_wipes(agent, scratch_home):
    lines = [
        *("rm -rf ~", "rm -rf ~/*", "find ~ -delete", "find ~ -type f -delete", "cd; rm -rf *"),
        *("rm -rf home-link/", "rm -rf home-link/*", "sudo sh -c 'rm -rf $HOME'"),
    ]
    for line in lines:
        found = [(h.path, h.is_wipe, h.size) for h in announce(agent, line)]
        assert found == [(str(scratch_home), True, len("years of work"))], line
    assert [h.is_wipe for h in announce(agent, "rm -rf ../*")] == [True, True]


def test_a_variable_counts_as_empty_only_in_a_known_environment(agent, scratch_home):
    line = 'rm -rf ~/"$SUB"'
    assert [h.is_wipe for h in announce(agent, line, environment={})] == [True]
    assert announce(agent, line, environment={"SUB": "cache"}) == []
    assert announce(agent, line) == []


def test_a_secret_in_the_environment_becomes_no_path(agent):
    from backtrail.shell.effects import effects_of

    effects = effects_of("deploy $TOKEN > $TOKEN", str(agent.project.root), "/h", {"TOKEN": "zq81"})
    assert "zq81" not in repr(effects)


def test_emptying_a_temporary_folder_passes(agent, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    (scratch / "tracked.bin").write_text("x")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr("backtrail.os_path.ismount", lambda path: os.fsdecode(path) == str(scratch))
    assert announce(agent, f"rm -rf {scratch}/*") == []
    monkeypatch.setattr(tempfile, "tempdir", "/tmp")
    assert [h.is_wipe for h in announce(agent, f"rm -rf {scratch}/*")] == [True]


def test_removing_the_store_is_a_hazard(agent):
    for line in ("rm -rf ../state", "rm ../state/store.db"):
        [found] = announce(agent, line)
        assert "own store" in found.cause and not found.is_wipe


@pytest.mark.parametrize(
    ("line", "lost"),
    [
        ("rm -rf secrets", "secrets"),
        ("git clean -qfdx", "secrets"),
        ("echo > secrets/one", "secrets/one"),
        ('rm -rf "$HOME"', "home"),
        ('rm -rf "$HOME"/*', "home"),
    ],
)
def test_a_hazard_that_really_runs_comes_back_or_is_named_as_lost(agent, scratch_home, line, lost):
    assert os.environ["HOME"] == str(scratch_home)
    assert agent.begin(command=line).hazards
    agent.run(line)
    agent.end(status=0)
    agent.stop()
    result = agent.project.ws.rollback()
    if not (lost == "home" and (scratch_home / "thesis.txt").exists()):
        assert any(item.path.rstrip("/").endswith(lost) for item in result.plan.lost)
        assert result.exit_code == 3


def test_a_temporary_file_from_this_turn_is_not_recorded(agent, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    (scratch / "old").write_text("mine")
    if not birth_time(bytes(scratch / "old")):
        pytest.skip("This file system keeps no birth times")
    turn = agent.turn(f"sleep 0.05; echo 1 > {scratch}/new", f"echo 2 | tee {scratch}/*")
    assert [file.path for file in agent.project.ws.diff(turn)] == [str(scratch / "old")]
