"""A project that was deleted or emptied is made again."""

import json
import random
import shlex
import shutil
import subprocess
import time

import pytest
from store_support import configure, is_stored, keeper, let_days_pass, wait_for
from support import BACKTRAIL, Agent, Project

import backtrail

noise = random.Random(1).randbytes


@pytest.fixture
def full(project):
    project.write(
        {
            ".gitignore": "data/\n.env\nnode_modules/\n",
            ".env": "KEY=1\n",
            "main.py": "one\n",
            "package-lock.json": "{}",
            "src/lib.py": "lib\n",
            "data/small.csv": "a,b\n",
            "data/large.bin": noise(3_000_000),
        }
    )
    (project / "link").symlink_to("main.py")
    (project / "main.py").chmod(0o755)
    time.sleep(0.06)
    return project


def outside(project, *arguments, code=0):
    return project.cli(*arguments, code=code, cwd=project.root.parent)


def recover(project, code=0):
    return outside(project, "recover", project.root, "--yes", code=code).out


def wipe(project, script):
    return project.cli("run", "--", "sh", "-c", script)


@pytest.mark.parametrize(
    "script",
    [
        'rm -rf "$PWD"',
        "python -c 'import os, shutil; shutil.rmtree(os.getcwd())'",
        'rm -rf "$PWD"; sleep 1.5',
        "rm -rf *",
        "find . -mindepth 1 -delete",
        'here=$PWD; cd ..; rm -rf "$here"; mkdir "$here"',
    ],
)
def test_a_turn_that_deletes_the_project_is_recorded_and_held_data_rescued(full, script):
    configure(data_budget_mb=1)
    first = full.turn("echo two >> main.py")
    tree = full.tree()
    warning = wipe(full, script).err
    assert full.root.exists() or f"backtrail recover {full.root}" in warning
    assert str(full.root) in outside(full, "recover").out
    recover(full)
    assert full.tree() == tree
    assert [entry["kind"] for entry in full.json("log")] == ["restore", "turn", "turn"]
    assert outside(full, "recover", "--json").out.strip() == "[]"
    full.cli("rollback", first, "--yes")
    assert full.read("main.py") == "one\n" and (full / "data/large.bin").exists()


def test_a_turn_that_replaces_the_project_can_be_rolled_back(full):
    configure(data_budget_mb=0)
    tree = full.tree()
    wipe(full, 'here=$PWD; cd ..; rm -rf "$here"; mkdir "$here"; echo new > "$here/main.py"')
    full.cli("rollback", "--yes")
    assert full.tree() == tree


def test_earlier_steps_of_the_deleting_turn_are_kept_even_if_it_never_ends(full):
    configure(data_budget_mb=0)
    agent = Agent(full)
    agent.prompt()
    agent.shell("echo two > main.py")
    tree = full.tree()
    agent.begin(command="./clean")
    shutil.rmtree(full.root)
    recover(full)
    assert full.tree() == tree


def test_the_users_own_deletion_says_first_what_is_lost(full):
    configure(data_budget_mb=1)
    full.write({"node_modules/x/index.js": ""})
    full.turn("echo two >> main.py")
    tree = full.tree()
    shutil.rmtree(full.root)
    assert "--yes" in outside(full, "recover", full.root, code=2).err
    assert "dry run" in outside(full, "recover", full / "src", "--dry-run", code=3).out
    assert not full.root.exists()
    lines = recover(full, code=3).splitlines()
    assert lines[0].startswith("Lost") and "data/large.bin" in lines[1] and "no copy" in lines[1]
    assert any("npm ci" in line for line in lines)
    gone = ("data/large.bin", "node_modules")
    assert full.tree() == {path: what for path, what in tree.items() if not path.startswith(gone)}


@pytest.mark.parametrize("noticed", [False, True])
@pytest.mark.parametrize("anew", [False, True])
def test_what_is_there_is_never_overwritten(full, anew, noticed):
    full.turn("echo two >> main.py")
    tree = full.tree()
    subprocess.run('rm -rf "$PWD"' if anew else "rm -rf *", shell=True, cwd=full.root, check=True)
    full.write({"main.py": "mine\n", "new.txt": "new\n"})
    mine = full.tree()
    if noticed:
        full.cli("save")
    said = recover(full)
    assert "main.py" in said and ("set aside" in said) == (anew and noticed)
    assert full.tree() == tree | mine


def test_the_users_edits_during_an_open_turn_come_back(full):
    agent = Agent(full)
    agent.prompt()
    for text in ("first\n", "second\n"):
        full.write({"main.py": text})
        agent.shell("true")
    full.write({"main.py": "last\n"})
    full.ws.diff(1, now=True)
    shutil.rmtree(full.root)
    recover(full)
    assert full.read("main.py") == "last\n"


def test_a_shell_that_stands_in_the_deleted_folder_is_led_back(full):
    full.turn("echo two >> main.py")
    tree, tool = full.tree(), shlex.quote(BACKTRAIL)
    script = (
        f"cd src; rm -rf {full.root}; {tool} log; {tool} recover; {tool} recover . -y; {tool} log"
    )
    done = subprocess.run(["sh", "-c", script], cwd=full.root, capture_output=True, text=True)
    assert (
        f"`backtrail recover {full.root}`" in done.stderr and "made again: run `cd " in done.stderr
    )
    assert f"run `cd {full.root}`" in done.stdout and "Traceback" not in done.stderr
    assert full.tree() == tree


@pytest.mark.parametrize("command", ["log", "status", "rollback --yes", "save", "coverage"])
def test_errors_name_the_command(full, command):
    full.turn("true")
    shutil.rmtree(full.root)
    for folder in (full.root, full / "src"):
        refusal = outside(full, "-C", folder, *command.split(), code=1).err
        assert f"`backtrail recover {full.root}`" in refusal


def test_an_open_workspace_names_it_too_and_the_api_recovers(full):
    full.ws.save()
    shutil.rmtree(full.root)
    with pytest.raises(backtrail.BacktrailError, match="backtrail recover"):
        full.ws.save()
    assert backtrail.recover(full.root).entries and full.read("src/lib.py") == "lib\n"


def test_a_worktree_inside_a_project_gets_its_own_history_back(project):
    project.git("init", "-q")
    project.write({".gitignore": ".worktrees/\n", "a": "one\n"})
    project.git("add", ".")
    project.git("commit", "-qm", "first")
    project.turn("echo main > b")
    project.git("worktree", "add", "-q", ".worktrees/x")
    inner = Project(project / ".worktrees/x")
    inner.turn("echo inner > a")
    project.git("worktree", "remove", "--force", ".worktrees/x")
    inner.root.mkdir()
    refusal = inner.cli("workspace", "relink", inner.root, code=2).err
    assert "history of its own" in refusal and "backtrail recover" in refusal
    shutil.rmtree(project / ".worktrees")
    project.cli("recover", ".worktrees/x", "--yes")
    assert inner.read("a") == "inner\n" and inner.git("status", "-sb") == "## x\n M a\n"
    assert "echo inner" in inner.cli("log").out and "echo main" in project.cli("log").out


def test_other_paths_are_refused_with_their_cause(full, tmp_path):
    full.turn("true")
    assert "neither deleted nor emptied" in full.cli("recover", ".", "-y", code=1).err
    full.turn("mkdir old; mv main.py src data link *.json old")
    assert "neither deleted nor emptied" in full.cli("recover", ".", "-y", code=1).err
    assert "No project" in full.cli("recover", tmp_path / "other", "-y", code=1).err
    full.root.rename(tmp_path / "renamed")
    assert "it is now" in outside(full, "recover", full.root, "-y", code=1).err
    shutil.rmtree(tmp_path / "renamed")
    full.root.write_text("a file")
    assert "no longer a folder" in outside(full, "recover", full.root, "-y", code=1).err


def test_it_works_after_collection_and_names_an_expired_rescue(full):
    configure(data_budget_mb=1)
    wipe(full, 'rm -rf "$PWD"')
    let_days_pass(5)
    keeper().collect()
    assert "rescue_days" in recover(full, code=3)
    assert full.read("data/small.csv") == "a,b\n"


def test_files_that_were_deleted_on_purpose_stay_deleted(local):
    local.write({"a": "a", "b": "b", "c": "c"})
    local.turn("rm a b")
    assert keeper().recoverable() == []
    shutil.rmtree(local.root)
    recover(local)
    assert list(local.tree()) == ["c"]


def test_a_fresh_clone_gets_what_it_lacks_only_once(full):
    full.turn("true")
    tree = full.tree()
    shutil.rmtree(full.root)
    full.write({name: tree[name][2] for name in ("package-lock.json", "src/lib.py", ".gitignore")})
    full.turn("touch extra; rm extra")
    recover(full)
    assert full.tree() == tree
    assert "neither deleted nor emptied" in full.cli("recover", ".", "-y", code=1).err


def test_a_host_that_reports_the_end_from_another_folder_has_its_data_rescued(full):
    configure(data_budget_mb=0)
    tree = full.tree()

    def hook(event, cwd, **fields):
        call = {"tool_name": "Bash", "tool_use_id": "1", "tool_input": {"command": "./clean"}}
        payload = {"hook_event_name": event, "session_id": "s", "cwd": str(cwd)} | call | fields
        return full.cli("hook", "claude", input=json.dumps(payload).encode(), cwd=cwd).out

    full.ws.save()
    hook("UserPromptSubmit", full.root, prompt="clean up")
    hook("PreToolUse", full.root)
    shutil.rmtree(full.root)
    hook("PostToolUse", full.root.parent, tool_response={})
    assert "backtrail recover" in hook("PreToolUse", full.root.parent, tool_use_id="2")
    hook("Stop", full.root.parent)
    recover(full)
    assert full.tree() == tree
    [turn] = [entry for entry in full.json("log") if entry["kind"] == "turn"]
    assert len(turn["files"]) == 8 and not turn["running"]


def test_an_old_journal_is_not_put_beside_a_new_database(local):
    local.write({"app.db": "old", "app.db-wal": "old", "a": "a"})
    local.ws.save()
    shutil.rmtree(local.root)
    local.write({"app.db": "new"})
    recover(local)
    assert sorted(local.tree()) == ["a", "app.db"]


@pytest.mark.parametrize("by_turn", [True, False])
@pytest.mark.parametrize("script", ['rm -rf "$PWD"', "rm -rf .git"])
def test_unpushed_commits_come_back_with_the_project(full, script, by_turn):
    full.git("init", "-q")
    full.git("add", ".")
    full.git("commit", "-qm", "unpushed")
    full.git("branch", "idea")
    full.turn("echo two >> main.py; git add main.py")
    looks = ("log", "--all", "--format=%H%d"), ("status", "-sb")
    tree, git = full.tree(), [full.git(*look) for look in looks]
    if by_turn:
        wipe(full, script)
    else:
        # The service copies git's new objects in the background.
        staged = full.git("rev-parse", ":main.py").strip()
        wait_for(lambda: is_stored((full / f".git/objects/{staged[:2]}/{staged[2:]}").read_bytes()))
        subprocess.run(script, shell=True, cwd=full.root, check=True)
    assert "Git's history comes back" in recover(full)
    assert (full.tree(), [full.git(*look) for look in looks]) == (tree, git)
    full.git("fsck", "--strict")
    assert not any(entry["remarks"] for entry in full.json("log"))


def test_a_recovery_that_was_killed_is_finished_by_the_next(local):
    local.write({f"folder{n % 20}/{n}": str(n) for n in range(2000)})
    local.git("init", "-q")
    local.cli("save")
    tree = local.tree()
    shutil.rmtree(local.root)
    with subprocess.Popen([BACKTRAIL, "recover", local.root, "-y"], cwd="/") as first:
        wait_for(lambda: sum(1 for _ in local.root.glob("*/[0-9]*")) > 1100)
        first.kill()
    if not (local / ".git").exists():
        recover(local)
    assert local.tree() == tree
    local.git("status")
