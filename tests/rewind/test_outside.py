"""What a turn did outside the workspace goes back with it."""

import os
import sys
import tempfile
from pathlib import Path

import pytest
from support import Agent, Project, numbered, tree_of


@pytest.fixture
def outside(tmp_path, scratch_home):
    """Gives all that is in the home folder and in a neighbouring project."""
    home, other = Project(scratch_home), Project(tmp_path / "other")
    home.write({".bashrc": numbered(), ".tool/config": "c", ".tool/deep/state": "s"})
    home.write({"dotfiles/zshrc": "z\n"})
    (home / ".zshrc").symlink_to("dotfiles/zshrc")
    (home / ".tool/link").symlink_to("config")
    other.write({"a": "a\n"})
    for command in ("init -q", "add .", "commit -qm start"):
        other.git(*command.split())
    return lambda: (tree_of(home.root, ()), tree_of(other.root, ()))


@pytest.mark.parametrize(
    "script",
    [
        "echo x > ~/.bashrc",
        "rm -rf ../other",
        "rm -rf ~/.tool",
        "cd ~/.tool && find . -name state -delete",
        "mkdir -p ~/new/deep && echo x > ~/new/deep/file",
        "echo x >> ~/.zshrc",
        "chmod 600 ~/.tool/config",
        "mv ~/.tool ~/.tool.old",
        "sh cleanup.sh",
        f"{sys.executable} install.py",
    ],
)
def test_a_shell_line(project, outside, script):
    project.write({"cleanup.sh": 'D="$HOME/.tool"\nrm -r "$D"/*\n'})
    project.write(
        {"install.py": "import os\nopen(os.environ['HOME'] + '/.bashrc', 'a').write('x')"}
    )
    before = outside()
    project.turn(script)
    after = outside()
    assert after != before
    project.cli("rollback", "--yes")
    assert outside() == before
    project.cli("redo", "--yes")
    assert outside() == after


def test_an_edit_tool_and_the_users_later_edit(project, outside, scratch_home):
    rc = scratch_home / ".bashrc"
    turn = Agent(project).turn({str(rc): numbered(l1="agent")})
    rc.write_text(numbered(l1="agent", l9="user"))
    [file] = project.ws.diff(turn)
    assert (file.path, file.private) == (str(rc), True)
    assert "agent" not in project.cli("export", turn, code=None).out
    project.ws.rollback()
    assert rc.read_text() == numbered(l9="user")


def test_a_bare_rollback_does_not_step_over_it(local, outside, scratch_home):
    local.turn("echo good > a")
    local.turn("rm -r ~/.tool")
    local.cli("rollback", "--yes")
    assert (local.read("a"), (scratch_home / ".tool/config").read_text()) == ("good\n", "c")


def test_a_restore_takes_it_back_too(local, outside):
    before = outside()
    local.turn("rm -r ~/.tool; touch a")
    local.cli("restore", 1, "--before", "--yes")
    assert outside() == before


def test_one_outside_path_can_go_back_alone(local, outside, scratch_home):
    local.turn("echo x > ~/.bashrc; touch a")
    local.cli("rollback", "--yes", "--", scratch_home / ".bashrc")
    assert ((scratch_home / ".bashrc").read_text(), (local / "a").exists()) == (numbered(), True)


@pytest.mark.parametrize("target", ["../other", "../other/tapes/deep/t"])
def test_another_folders_own_rules_are_honoured(local, tmp_path, target):
    Project(tmp_path / "other").write({".backtrailignore": "/tapes/\n", "tapes/deep/t": "tape"})
    Agent(local).turn(f"rm -r {target}")
    [lost] = local.ws.rollback().plan.lost
    assert (lost.reason, "/other/tapes" in lost.path) == ("excluded", True)


def test_a_new_temporary_file_is_not_recorded(local):
    name = Path(tempfile.gettempdir(), f"backtrail-test-{os.urandom(8).hex()}")
    try:
        turn = Agent(local).turn(f"echo x > {name}")
    finally:
        name.unlink()
    assert local.ws.history.entry(turn).files == []


def test_backtrails_own_folder_is_never_read(local, tmp_path):
    agent = Agent(local)
    [hazard] = agent.begin(command=f"rm -r {tmp_path}/state").hazards
    assert hazard.path == str(tmp_path / "state")


@pytest.mark.parametrize("link", ["data", "data/raw"])
@pytest.mark.parametrize("rule", ["data", "data/"])
def test_data_behind_an_ignored_link(project, tmp_path, link, rule):
    disk = Project(tmp_path / "disk")
    disk.write({"a.csv": "1\n", "deep/b.csv": "2\n", "server.log": "up\n"})
    recipe = f"rm -r {link}/deep; echo x > {link}/a.csv; echo on >> {link}/server.log"
    # A pattern rule is not read, so only the link leads there.
    project.write({".gitignore": f"{rule}\n", "Makefile": f"cl%:\n\t{recipe}\n"})
    project.turn("touch earlier")
    (project / link).parent.mkdir(exist_ok=True)
    (project / link).symlink_to(disk.root)
    project.turn("make -s clean")
    project.cli("rollback", "--yes")
    assert (disk.read("a.csv"), disk.read("deep/b.csv")) == ("1\n", "2\n")
    assert disk.read("server.log") == "up\non\n" and (project / "earlier").exists()


def test_a_service_that_starts_during_a_step_is_not_its_command(served, scratch_home):
    Project(scratch_home / "app").write({".gitignore": "", "Makefile": "it:\n\ttouch made\n"})
    served.cli("run", "--", "sh", "-c", "cd app && make -s; python -V", cwd=scratch_home)
    assert "Still running" not in served.cli("rollback", "--dry-run", cwd=scratch_home).out


def test_what_an_unknown_program_deletes_in_a_large_folder_that_it_is_given(project):
    project.write({f"../photos/{n % 7}/{n}": str(n) for n in range(2100)})
    project.write({"prune.py": "import os, sys\nos.remove(sys.argv[1] + '/3/2054')\n"})
    project.turn(f"{sys.executable} prune.py ../photos")
    project.cli("rollback", "--yes")
    assert project.read("../photos/3/2054") == "2054"


def test_linked_data_that_was_seen_before_is_looked_at_again(local, resident, tmp_path):
    local.write({".gitignore": "data\n", "../store/a": "a", "../store/deep/b": "b"})
    (local / "data").symlink_to(tmp_path / "store")
    agent, before = Agent(local), tree_of(tmp_path / "store")
    for script in (
        "echo x > $(echo data)/deep/b",
        "ls data/a | xargs rm",
        "ls | xargs -I@ touch @/new",
    ):
        agent.turn("sleep 0.1")
        agent.turn(script)
        assert tree_of(tmp_path / "store") != before
        assert local.ws.rollback().exit_code == 0
        assert tree_of(tmp_path / "store") == before


@pytest.mark.parametrize("target", ["../shared", "../shared/notes", "../shared/new"])
def test_what_a_script_writes_through_a_link_that_is_not_ignored(project, tmp_path, target):
    through = "link/notes" if target == "../shared" else "link"
    project.write({"../shared/notes": "mine\n", "write.py": f"open('{through}', 'w').write('x')"})
    for number in range(20):
        (project / f"inner{number}").symlink_to("write.py")
    (project / "link").symlink_to(target)
    (project / "null").symlink_to(os.devnull)
    before = tree_of(tmp_path / "shared")
    Agent(project).turn(f"{sys.executable} write.py")
    assert tree_of(tmp_path / "shared") != before
    assert not project.json("rollback", "--yes")["remarks"]
    assert tree_of(tmp_path / "shared") == before


@pytest.mark.parametrize("target", ["../many", ".."])
def test_a_link_that_cannot_be_watched_is_named(local, target):
    local.write({f"../many/{n}": "" for n in range(2001)})
    (local / "link").symlink_to(target)
    local.turn("touch own")
    assert "Nothing in link has a copy" in local.cli("status").out
    assert "neither seen nor undone: link" in local.cli("rollback", "--yes").out
