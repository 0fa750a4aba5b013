import random
import shutil

import pytest
from store_support import bytes_on_disk, configure, home, ids, is_stored, keeper, record
from support import Project

from backtrail.errors import NotFoundError, PausedError, RefusedError, UsageError


def test_list_shows_sessions_and_size(local, tmp_path):
    record(local, {"a": random.randbytes(300_000)}, "one")
    record(local, {"b": "b"}, "two")
    with Project(tmp_path / "only looked at") as other:
        other.ws.log()
    [listed] = local.json("workspace list")
    assert (listed["path"], listed["sessions"], listed["entries"]) == (str(local.root), 2, 2)
    assert 300_000 < listed["size"] < 310_000
    assert str(local.root) in local.cli("workspace", "list").out


def test_pause_keeps_history_and_enable_resumes(project):
    turn = record(project, {"a": "agent"})
    project.cli("workspace", "pause")
    with pytest.raises(PausedError):
        project.ws.save()
    project.write({"b": "while paused"})
    assert ids(project) == [turn]
    project.cli("workspace", "enable")
    record(project, {"c": "again"})
    project.ws.rollback(turn)
    assert set(project.tree()) == {"b"}


def test_recording_can_be_opt_in(local):
    configure(auto_enable=False)
    with pytest.raises(PausedError):
        local.ws.save()
    assert keeper().enable(local.root).recording
    assert local.ws.save() == 1


def test_remove_asks_first_and_deletes_only_its_own_data(project, tmp_path):
    own, shared = random.randbytes(2_000_000), b"in both workspaces"
    record(project, {"own": own, "shared": shared})
    project.ws.memory.write("Goal: remember the zebra")
    with Project(tmp_path / "other") as other:
        turn = record(other, {"shared": shared})
        assert "--yes" in project.cli("workspace", "remove", code=2).err
        project.cli("workspace", "remove", "--yes")
        assert other.ws.show(turn, "shared") == shared
    assert bytes_on_disk() < len(own) / 2
    assert [info.path for info in keeper().workspaces()] == [str(other.root)]
    assert (project / "own").read_bytes() == own
    assert project.ws.log() == [] == project.ws.memory.recall("zebra")
    assert project.ws.show(project.ws.save(), "own") == own


def test_remove_can_keep_the_data(local):
    configure(delete_data_on_remove=False)
    turn = record(local, {"a": "kept"})
    assert not keeper().remove(local.root)
    assert keeper().workspaces() == []
    keeper().enable(local.root)
    assert local.ws.show(turn, "a") == b"kept"


def test_a_deleted_folder_is_removed_by_its_old_path(local, tmp_path):
    with Project(tmp_path / "gone") as gone:
        record(gone, {"a": "gone for good"})
    shutil.rmtree(gone.root)
    assert [info.missing for info in keeper().workspaces()] == [True]
    local.cli("workspace", "remove", "--yes", "../gone")
    assert not is_stored(b"gone for good")


@pytest.mark.parametrize("which", [99, 2**70, "/no/such/folder", "."])
def test_removing_what_was_never_recorded_says_so(local, which):
    with pytest.raises(NotFoundError):
        keeper().remove(local.root if which == "." else which)


@pytest.mark.parametrize("which", ["inner", "1"])
def test_remove_does_not_guess(local, which):
    turn = record(local, {"inner/a": "a", "1/a": "a"})
    local.cli("workspace", "remove", which, "--yes", code=2)
    assert ids(local) == [turn]


def test_clear_empties_one_session(project):
    record(project, {"a": "first version"}, "mine")
    record(project, {"a": "second version"}, "mine")
    project.ws.memory.write("Goal: zebra", session="mine")
    kept = [record(project, {"b": "theirs"}, "other"), project.ws.save()]
    with pytest.raises(UsageError):
        keeper().session(project.root)
    project.cli("clear", "--session", "mine", code=2)
    assert project.json("clear", "--session", "mi", "--yes") == {"session": "mine", "entries": 2}
    assert ids(project) == kept
    assert not is_stored(b"first version")
    assert project.ws.memory.recall("zebra") == []
    project.ws.rollback()
    assert set(project.tree()) == {"a"}


def test_clear_all_leaves_a_workspace_that_still_records(project):
    record(project, {"a": "some content"})
    project.ws.save()
    assert keeper().clear_all(project.root) == 2
    assert not is_stored(b"some content")
    record(project, {"a": None})
    project.ws.rollback()
    assert project.read("a") == "some content"


@pytest.mark.parametrize("link_left_behind", [False, True])
def test_history_follows_a_rename(project, tmp_path, link_left_behind):
    project.write({"a": "old"})
    record(project, {"a": "new"})
    project.root.rename(tmp_path / "renamed")
    if link_left_behind:
        project.root.symlink_to("renamed")
    with Project(tmp_path / "renamed") as renamed:
        renamed.ws.rollback()
        assert renamed.read("a") == "old"
        assert set(renamed.tree()) == {"a"}
    assert [info.path for info in keeper().workspaces()] == [str(renamed.root)]


def test_a_copy_gets_no_history(local, tmp_path):
    record(local, {"a": "new"})
    shutil.copytree(local.root, tmp_path / "copy")
    with Project(tmp_path / "copy") as copy:
        assert copy.ws.log() == []
        with pytest.raises(RefusedError):
            keeper().relink(copy.root, local.root)
    assert ids(local) == [1]


def test_a_new_folder_at_an_old_path_gets_history_only_by_relink(project):
    record(project, {"a": "new"})
    shutil.rmtree(project.root)
    with Project(project.root) as anew:
        anew.write({"a": "new"})
        with pytest.raises(NotFoundError):
            anew.ws.rollback()
        anew.cli("workspace", "relink")
        anew.ws.rollback()
        assert anew.tree() == {}


def test_relink_keeps_what_was_recorded_meanwhile(local, tmp_path):
    turn = record(local, {"a": "new"}, "before the move")
    shutil.copytree(local.root, tmp_path / "moved")
    shutil.rmtree(local.root)
    with Project(tmp_path / "moved") as moved:
        record(moved, {"b": "meanwhile"}, "after the move")
        moved.cli("workspace", "relink", local.root, code=2)
        assert len(moved.ws.log()) == 1
        moved.cli("workspace", "relink", local.root, "--yes")
        moved.ws.rollback(turn)
        assert set(moved.tree()) == {"b"}
        [displaced] = [info for info in keeper().workspaces() if info.missing]
        keeper().relink(moved.root, displaced.id)
        assert [entry.session for entry in moved.ws.log()] == ["after the move"]


def test_erase_deletes_only_what_is_backtrails(local):
    local.turn("touch a")
    (home() / "run" / "mine.txt").write_text("mine")
    keeper().erase()
    assert [path.name for path in home().rglob("*")] == ["run", "mine.txt"]


def test_a_turn_that_deletes_the_whole_project_says_how_to_get_it_back(project):
    project.write({"a": "only copy\n"})
    assert "backtrail recover" in project.cli("run", "--", "rm", "-r", project.root).err
    project.root.mkdir()
    assert "backtrail recover" in project.cli("rollback", "--yes", code=1).err
    project.cli("workspace", "relink")
    project.cli("restore", 1, "--before", "--yes")
    assert project.read("a") == "only copy\n"
