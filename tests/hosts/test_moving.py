"""Sessions that leave the folder they began in, on the real hosts."""

import pytest
from harness.process import wait_until
from harness.script import Mcp, Say, Shell, Tool, Write
from support import Project

UNNAMED = 'sh -c "$(echo dG91Y2ggbWFkZS50eHQ= | base64 -d)"'
"""Makes `made.txt`, which nothing in the line names."""


def repository(project):
    project.write({"a.txt": "one\n", ".gitignore": ".claude/worktrees/\n"})
    project.git("init", "-qb", "main")
    project.git("add", ".")
    project.git("commit", "-qm", "first")
    return project


@pytest.fixture
def claude(user, install):
    repository(user)
    return install("claude")


@pytest.fixture
def other(user, tmp_path):
    return repository(Project(tmp_path / "other"))


def assert_only_the_move_is_undone(user, moved):
    assert (moved / "made.txt").exists()
    user.cli("rollback", "--yes")
    assert (user / "good.txt").exists() and not (moved / "made.txt").exists()


def test_claude_enters_a_worktree_and_keeps_its_note(claude, user):
    note = Mcp("backtrail", "checkpoint_write", {"content": "Zebras only."})
    claude.prompt("good", note, Shell("touch good.txt"))
    enter, read = Tool("EnterWorktree", {"name": "x"}), Mcp("backtrail", "checkpoint_read")
    results = claude.prompt("move", enter, Shell(UNNAMED), Shell("echo two > a.txt"), read)
    assert "Zebras only." in results[-1]
    worktree = Project(user / ".claude/worktrees/x")
    assert [file["path"] for file in worktree.json("log")[0]["files"]] == ["a.txt", "made.txt"]
    assert_only_the_move_is_undone(user, worktree)
    assert worktree.read("a.txt") == "one\n"


def test_claude_starts_in_a_worktree(claude, user):
    user.turn("touch good.txt")
    claude.args = ["--worktree", "x"]
    claude.prompt("go", Shell(UNNAMED))
    worktree = Project(user / ".claude/worktrees/x")
    worktree.cli("rollback", "--yes")
    assert (user / "good.txt").exists() and not (worktree / "made.txt").exists()


def test_a_worktree_that_claude_removes_is_recovered(claude, user):
    leave = Tool("ExitWorktree", {"action": "remove", "discard_changes": True})
    claude.prompt("go", Tool("EnterWorktree", {"name": "x"}), Shell("echo two > a.txt"), leave)
    worktree = user / ".claude/worktrees/x"
    assert not worktree.exists()
    assert f"backtrail recover {worktree}" in user.cli("rollback", "--dry-run", code=3).out
    user.cli("recover", worktree, "--yes")
    assert (worktree / "a.txt").read_text() == "two\n"


def test_a_sub_agents_worktree(claude, user, model):
    claude.prompt("good", Shell("touch good.txt"))
    task = Tool("Agent", {"description": "Help", "prompt": "SUB-TASK", "isolation": "worktree"})
    claude.begin("delegate", task, Shell(UNNAMED, when="You are an agent for Claude Code"))
    wait_until(lambda: "made.txt" in user.cli("log").out)
    wait_until(lambda: any("<task-notification>" in r for r in model.requests) or not model.script)
    [folder] = (user / ".claude/worktrees").iterdir()
    wait_until(lambda: not Project(folder).json("log")[0]["running"])
    assert_only_the_move_is_undone(user, Project(folder))


def test_claude_works_in_an_added_folder(claude, user, other):
    claude.args = [f"--add-dir={other.root}"]
    claude.prompt("good", Shell("touch good.txt"))
    claude.prompt("move", Shell("cd ../other"), Shell(UNNAMED), Write(str(other / "b.txt"), "b"))
    assert [file["path"] for file in other.json("log")[0]["files"]] == ["b.txt", "made.txt"]
    assert_only_the_move_is_undone(user, other)


def test_claude_moves_with_cd_and_keeps_its_note(claude, user, other, model):
    note = Mcp("backtrail", "checkpoint_write", {"content": "Zebras only."})
    claude.args = ["--allowedTools=Bash"]
    with claude.terminal() as terminal:
        model.queue(note, Shell("touch good.txt"), Say("Good."))
        terminal.submit("good")
        terminal.wait_for("Good.")
        terminal.submit("/cd ../other")
        terminal.wait_for("move here")
        terminal.settled()
        terminal.press("Down")
        terminal.wait_for("❯ Yes")
        terminal.press("Enter")
        terminal.wait_for("Moved to")
        model.queue(Shell(UNNAMED), Mcp("backtrail", "checkpoint_read"), Say("Made it there."))
        terminal.submit("work")
        terminal.wait_for("Made it there.")
        assert "Zebras only." in str(model.last.body["messages"][-2:])
        wait_until(lambda: "Made it there." in user.cli("memory", "list").out)
    [turn] = other.json("log")
    assert (turn["text"], [file["path"] for file in turn["files"]]) == ("work", ["made.txt"])
    assert_only_the_move_is_undone(user, other)


def test_codex_is_resumed_elsewhere(user, install, other):
    codex = install("codex")
    codex.prompt("good", Shell("touch good.txt"))
    session = codex.session_id
    codex.stop()
    codex.project = other.root
    codex.prompt("move", Shell(UNNAMED))
    assert codex.session_id == session
    assert_only_the_move_is_undone(user, other)


@pytest.mark.parametrize("service", ["on", "off"])
def test_pi_goes_from_the_home_folder_into_a_project(make_host, user, tmp_path, service):
    home = Project(tmp_path / "home")
    code = repository(Project(home / "code"))
    home.write({"notes.txt": "mine\n"})
    pi = make_host("pi", project=home.root, env={"BACKTRAIL_SERVICE": service})
    pi.run("backtrail", "install", "pi", "--yes")
    pi.prompt("go", Shell("rm notes.txt"), Shell(f"cd code && {UNNAMED}"))
    assert (code / "made.txt").exists() and not pi.ui("notify")
    home.cli("rollback", "--yes")
    assert home.read("notes.txt") == "mine\n" and not (code / "made.txt").exists()


def test_claude_leaves_and_removes_the_worktree_that_it_began_in(claude, user):
    claude.args = ["--worktree", "x"]
    leave = Tool("ExitWorktree", {"action": "remove", "discard_changes": True})
    note = Mcp("backtrail", "checkpoint_write", {"content": "Zebras only."})
    read = Mcp("backtrail", "checkpoint_read")
    results = claude.prompt("go", note, Shell("echo two > a.txt"), leave, Shell(UNNAMED), read)
    assert "Zebras only." in results[-1] and "Zebras only." in user.cli("memory", "read").out
    assert not (user / ".claude/worktrees/x").exists() and (user / "made.txt").exists()
    user.cli("rollback", "--yes")
    assert not (user / "made.txt").exists()
