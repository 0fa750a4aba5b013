"""Someone else acts at the worst moment of a capture or a rollback."""

import itertools
import os
import shutil
import threading
import time
from pathlib import Path

import pytest
from store_support import corrupt, interrupt, keeper, record
from support import Agent, tree_of

from backtrail import Rollback
from backtrail.errors import NotFoundError


def test_a_file_that_changes_while_read_is_never_stored_torn(local):
    size, done = 3_000_000, threading.Event()
    local.write({"busy": bytes(size)})

    def rewrite():
        # The two ends are written in turn, so on disk they never differ by more than one.
        with (local / "busy").open("r+b", buffering=0) as file:
            for count in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
                for at in (0, size - 8):
                    os.pwrite(file.fileno(), count.to_bytes(8), at)

    (writer := threading.Thread(target=rewrite)).start()
    try:
        saves = [local.ws.save() for _ in range(3)]
    finally:
        done.set()
        writer.join()
    for save in saves:
        try:
            content = local.ws.show(save, "busy")
        except NotFoundError as error:
            assert "kept changing" in str(error)
        else:
            assert int.from_bytes(content[:8]) - int.from_bytes(content[-8:]) in (0, 1)
    assert local.ws.show(local.ws.save(), "busy") == (local / "busy").read_bytes()


def test_an_edit_between_preview_and_apply_is_kept_even_when_forcing(project):
    project.write({"a": "old"})
    record(project, {"a": "new"})
    plan = project.ws.rewinder.plan(Rollback())
    project.write({"a": "the user's"})
    result = project.ws.rewinder.apply(plan, "force")
    assert [note.reason for note in result.skipped] == ["changed since the preview"]
    assert project.read("a") == "the user's"


@pytest.mark.parametrize("path", ["changed", "added", "deleted"])
def test_an_edit_after_the_safety_snapshot_is_kept(local, just_before, path):
    local.write({"changed": "old", "deleted": "old"})
    record(local, {"changed": "new", "added": "new", "deleted": None})
    just_before("_remove", lambda: local.write({path: "usr"}))
    assert [note.path for note in local.ws.rollback().skipped] == [path]
    assert local.read(path) == "usr"


@pytest.mark.parametrize("moment", ["_stage", "_remove", "_place", "_set_folder_modes"])
def test_a_parent_swapped_for_a_link_is_not_followed(local, tmp_path, just_before, moment):
    local.write({"folder/changed": "old", "folder/deleted/a": "old"})
    record(local, {"folder/changed": "new", "folder/added": "new", "folder/deleted/a": None})
    outside = shutil.copytree(local / "folder", tmp_path / "outside")
    before = tree_of(outside)

    def swap():
        (local / "folder").rename(local / "aside")
        (local / "folder").symlink_to(outside)

    just_before(moment, swap)
    result = local.ws.rollback()
    assert tree_of(outside) == before
    assert result.exit_code == (0 if moment == "_set_folder_modes" else 3)


@pytest.mark.parametrize(
    "moment", ["_stage", "_remove", "_place", "_set_folder_modes", "_sync_folders"]
)
def test_the_next_command_finishes_an_interrupted_rollback(local, just_before, moment):
    local.write({"was-folder/a": "old", "was-file": "old", "merged": "1\n2\n3\n4\n5\n"})
    before = local.tree()
    with local.ws.turn("work"):
        shutil.rmtree(local / "was-folder")
        (local / "was-file").unlink()
        local.write({"was-folder": "new", "was-file/a": "new", "merged": "x\n2\n3\n4\n5\n"})
    local.write({"merged": "x\n2\n3\n4\ny\n"})

    just_before(moment, interrupt)
    with pytest.raises(KeyboardInterrupt):
        local.ws.rollback(1)
    keeper().collect()
    [notice] = local.ws.overview.notices()
    assert notice == "An interrupted rollback has now been finished, as entry 3."
    assert local.tree() == before | {"merged": (*before["merged"][:2], b"1\n2\n3\n4\ny\n")}


@pytest.mark.parametrize("moment", ["_remove", "_sync_folders"])
def test_an_interrupted_rollback_is_finished_outside_the_workspace(local, just_before, moment):
    home = Path.home()
    (home / "edited").write_text("old")
    Agent(local).turn({str(home / "edited"): "new", str(home / "added"): "new"})
    just_before(moment, interrupt)
    with pytest.raises(KeyboardInterrupt):
        local.ws.rollback()
    local.ws.save()
    assert len(local.ws.overview.notices()) == 1
    assert (home / "edited").read_text() == "old" and not (home / "added").exists()


def test_an_edit_just_after_a_file_went_back_is_recorded(local, just_before):
    local.write({"edited": "old", "left": "old"})
    record(local, {"edited": "new", "left": "new"})
    just_before("_place", lambda: time.sleep(0.02))
    just_before("_sync_folders", lambda: (local.write({"edited": "usr"}), time.sleep(0.1)))
    entry = local.ws.rollback().entry
    assert [local.ws.show(entry, path) for path in ("edited", "left")] == [b"usr", b"old"]


def test_each_of_many_files_is_checked_against_the_plan_and_the_store(local, just_before):
    names = [f"folder{n % 7}/file{n}" for n in range(400)]
    local.write({name: f"old {name}" for name in names[:300]})
    before = local.tree()
    new = {name: os.urandom(200) for name in names}
    record(local, new)
    corrupt(new[names[5]])
    corrupt(new[names[205]])
    edited = {names[100]: bytes(200), names[350]: bytes(200)}
    just_before("_remove", lambda: local.write(edited))
    assert {note.path for note in local.ws.rollback().skipped} == edited.keys()
    assert {path for path, _ in local.tree().items() ^ before.items()} == edited.keys()
    local.ws.redo()
    assert {name: (local / name).read_bytes() for name in names} == new | edited


def test_an_edit_is_found_although_a_rollback_overflowed_the_watcher(resident, just_before):
    queue = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    resident.write({"a": "old", "other/b": "old"})
    record(resident, {"a": "new"})

    def flood():
        for n in range(queue):
            (resident / f"noise{n % 2}").touch()
        resident.write({"other/b": "the user's"})

    just_before("_sync_folders", flood)
    resident.ws.rollback()
    assert resident.ws.show(resident.ws.save(), "other/b") == b"the user's"
