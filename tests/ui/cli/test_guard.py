"""The guard in `run`. Every command resolves inside the scratch folder."""

import os
import pty
import subprocess

from support import BACKTRAIL, LOST, loses_a_file


def test_with_no_terminal_only_a_wipe_is_refused(project, scratch_home):
    (kept := scratch_home / "thesis.txt").write_text("years of work")
    wipe = ("run", "--", "sh", "-c", f'rm -rf "{scratch_home}/$UNSET_NAME"')
    assert "your home folder" in project.cli(*wipe, code=1).err
    assert kept.exists() and project.json("log") == []
    assert "cannot undo" in project.cli("run", "--", *loses_a_file(project).split()).err
    project.cli("config", "guard", "off")
    assert project.cli("run", "--", *loses_a_file(project).split()).err == ""
    project.cli("config", "guard", "warn")
    assert "cannot undo" in project.cli(*wipe).err and not kept.exists()


def test_nothing_is_guarded_while_paused(local, scratch_home):
    local.cli("workspace", "pause")
    local.cli("run", "--", "rm", "-rf", scratch_home)
    assert not scratch_home.exists()


def test_at_a_terminal_it_asks(project):
    command = [BACKTRAIL, "run", "--", *loses_a_file(project).split()]
    for answer, code in ((b"n\n", 1), (b"y\n", 0)):
        ours, its = pty.openpty()
        os.write(ours, answer)
        done = subprocess.run(command, cwd=project.root, stdin=its, stdout=its, stderr=its)
        assert b"notes.db (1 file, 14 B)" in os.read(ours, 10_000)
        os.close(ours), os.close(its)
        assert done.returncode == code and (project / LOST).exists() == bool(code)
        assert not any(entry["running"] for entry in project.json("log"))
    assert [item["path"] for item in project.json("rollback", "--yes", code=3)["lost"]] == [LOST]
