"""A rollback damages nothing itself: owners, attributes, access lists, hard links, writers."""

import os
import random
import shutil
import subprocess
import sys

import pytest
from store_support import interrupt
from support import Agent

from backtrail import Rollback
from backtrail.platform.folders import FileHandle

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's attribute calls")


def turn(project, script):
    return Agent(project).turn(script)


def facts(project):
    found = {}
    for path in project.root.rglob("*"):
        info, names = path.lstat(), os.listxattr(path, follow_symlinks=False)
        extended = {name: os.getxattr(path, name) for name in names}
        content = path.read_bytes() if path.is_file() else None
        found[path] = (info.st_mode, info.st_uid, info.st_gid, extended, content)
    return found


@pytest.mark.skipif(
    not all(map(shutil.which, ["setfacl", "setfattr", "setcap"])) or os.geteuid() != 0,
    reason="needs root and the acl, attr and libcap tools",
)
@pytest.mark.parametrize(
    "script",
    [
        "echo new >> d/a; echo new >> d/plain; echo new >> d/tool",
        "echo new > t; mv t d/a; ln -sfn plain d/link",
        "rm -r d",
        "rm d/plain",
        "setfacl -Rb d",
        "chown -hR 0:0 d",
        "setfattr -x user.note d/a d; setfattr -n user.other -v 1 d/plain",
        "setfacl -m u:77:rwx d/plain; chmod 600 d/a; setcap -r d/tool",
    ],
)
def test_attributes_go_back_and_forth(project, script):
    project.write({"d/a": "old", "d/plain": "old", "d/tool": "old"})
    Agent(project).run(
        """ln -s a d/link; chown -h 12:34 d d/a d/tool d/link; chmod 640 d/a; chmod 6755 d/tool
        setfattr -n user.note -v kept d/a d; setcap cap_net_raw+ep d/tool
        setfacl -m u:56:rw d/a; setfacl -m d:u:56:rwx d"""
    )
    before = facts(project)
    entry = turn(project, script)
    after = facts(project)
    assert project.ws.rollback().exit_code == 0
    assert facts(project) == before
    project.ws.redo()
    assert facts(project) == after
    project.cli("restore", entry, "--before", "--yes")
    assert facts(project) == before


def test_the_users_later_attribute_stays(local):
    local.write({"a": "old"})
    turn(local, "echo new > a")
    os.setxattr(local / "a", "user.mine", b"1")
    assert local.ws.rollback().exit_code == 0
    assert (local.read("a"), os.getxattr(local / "a", "user.mine")) == ("old", b"1")


@pytest.mark.parametrize("other", ["b", "../outside"])
@pytest.mark.parametrize("script", ["echo new >> a", "sed -i s/old/new/ a", "rm a"])
def test_both_names_see_the_old_content(project, other, script):
    project.write({"a": "old"})
    os.link(project / "a", project / other)
    turn(project, script)
    assert project.ws.rollback().exit_code == 0
    assert project.read(other) == "old" and os.path.samefile(project / "a", project / other)


def test_names_that_were_all_deleted_come_back_as_one_file(local):
    local.write({"d/a": "old"})
    os.link(local / "d/a", local / "b")
    turn(local, "rm -r d b")
    local.ws.rollback()
    assert local.read("b") == "old" and os.path.samefile(local / "d/a", local / "b")


def test_a_file_that_the_turn_linked_in_is_never_overwritten(local):
    local.write({"a": "old", "../theirs": "theirs"})
    turn(local, "ln -f ../theirs a")
    plan = local.ws.rewinder.plan(Rollback())
    assert "hard link" in plan.conflicts[0].conflict
    local.ws.rewinder.apply(plan, "force")
    assert (local.read("a"), local.read("../theirs")) == ("old", "theirs")


def test_a_writers_later_lines_do_not_vanish(local):
    local.write({"notes": "old\n"})
    turn(local, "echo new >> notes")
    with (local / "notes").open("a") as file:
        writer = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=file)
    plan = local.ws.rewinder.plan(Rollback())
    local.ws.rewinder.apply(plan, "force")
    writer.communicate(b"later\n")
    assert "open for writing" in plan.conflicts[0].conflict
    assert local.read("notes") == "old\nlater\n"


@pytest.mark.parametrize("edit", [b"", b"the user's"])
def test_an_interrupted_write_in_place_is_finished_unless_edited(local, monkeypatch, edit):
    old = random.randbytes(2_500_000)
    local.write({"a": old})
    os.link(local / "a", local / "../outside")
    turn(local, "head -c 3000000 /dev/zero > a")

    def half(file, pieces):
        file.write([next(pieces)])
        interrupt()

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(FileHandle, "overwrite", half)
        local.ws.rollback()
    with (local / "a").open("r+b") as file:
        file.write(edit)
    left = (local / "a").read_bytes()
    local.ws.save()
    assert (local / "../outside").read_bytes() == (left if edit else old)


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="gives a file away")
def test_an_owner_that_cannot_be_restored_is_named_and_widens_nothing(local, isolated):
    local.write({"a": "old"})
    os.chown(local / "a", 12, 34)
    (local / "a").chmod(0o4664)

    def body():
        local.turn("rm -f a")
        assert "only root" in local.cli("rollback", "--yes").out
        assert (local.read("a"), (local / "a").stat().st_mode & 0o7777) == ("old", 0o644)

    isolated(body, user=1000)


def test_rescued_data_keeps_its_attributes_and_its_other_names(project):
    project.cli("config", "data_budget_mb", "0")
    project.write({".gitignore": "data/\n", "data/a": "one", "data/b": "two", "tidy": "rm -r d*"})
    os.setxattr(project / "data/a", "user.note", b"kept")
    os.link(project / "data/a", project / "data/twin")
    os.link(project / "data/b", project / "../b")
    if os.geteuid() == 0:
        os.chown(project / "data/b", 12, 34)
    before = facts(project)
    turn(project, "cat tidy | rev | rev | sh")
    assert project.ws.rollback().exit_code == 0
    assert facts(project) == before
    assert (project / "data/a").samefile(project / "data/twin")
    assert (project / "data/b").samefile(project / "../b")
