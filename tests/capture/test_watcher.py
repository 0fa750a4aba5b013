"""The watcher only saves time."""

import errno
import mmap
import os
import sys
from pathlib import Path

import pytest
from support import Agent, changes_in

from backtrail.errors import NotFoundError
from backtrail.platform.folders import FileHandle

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the watcher")


@pytest.fixture
def ws(local, resident):
    local.write({"d/deep/a": "aaaa", "b": "bbbb"})
    local.ws.save()
    assert is_watching(local.ws)
    return local.ws


def is_watching(ws):
    return ws.door._workspace.snapshotter.watching


def seen(ws, path):
    return ws.show(ws.save(), path).decode()


def test_lost_events_mean_a_scan(local, ws):
    queue = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if queue > 100_000:
        pytest.skip("this machine's queue takes too long to fill")
    for number in range(queue + 1):
        os.utime(local / ("b" if number % 2 else "d/deep/a"))
    local.write({"d/late/x": "after the overflow"})
    assert seen(ws, "d/late/x") == "after the overflow"
    local.write({"d/late/x": "watched"})
    assert seen(ws, "d/late/x") == "watched"
    assert is_watching(ws)


def test_moved_and_swapped_folders_stay_watched(local, ws, tmp_path):
    for script in (
        "mv d e; mkdir -p d/deep",
        "mv d t; mv e d; mv t e",
        f"mv d {tmp_path}/away; mkdir {tmp_path}/away/new; mv {tmp_path}/away d",
        "rm -r d; mkdir -p d/deep",
    ):
        Agent(local).run(script)
        ws.save()
        local.write({"d/deep/a": script, "e/deep/a": script[::-1]})
        assert (seen(ws, "d/deep/a"), seen(ws, "e/deep/a")) == (script, script[::-1])


def test_with_no_watches_left_it_scans(local, ws, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "no watches left")

    monkeypatch.setattr("inotify_simple.INotify.add_watch", refuse)
    for content in ("one", "two", "three"):
        local.write({"new/x": content})
        assert seen(ws, "new/x") == content
    assert not is_watching(ws)


@pytest.mark.parametrize("through", ["map", "link"])
def test_writes_that_raise_no_event_are_found_after_the_turn(local, ws, tmp_path, through):
    os.link(local / "b", tmp_path / "link")
    with (local / "d/deep/a").open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        with ws.turn():
            if through == "map":
                mapped[:] = b"cccc"
            else:
                (tmp_path / "link").write_text("cccc")
        ws.door.reconcile()
        assert changes_in(ws.log()[0]) == {"d/deep/a" if through == "map" else "b": "modified"}


def test_a_write_shows_under_each_of_a_files_names(local, ws):
    os.link(local / "b", local / "d/twin")
    ws.save()
    local.write({"b": "new"})
    assert seen(ws, "d/twin") == "new"


def test_a_rollback_does_not_overwrite_a_write_that_raised_no_event(local, ws, tmp_path):
    Agent(local).turn({"b": "agent"})
    os.link(local / "b", tmp_path / "link")
    (tmp_path / "link").write_text("user!")
    assert ws.rollback(on_conflict="skip").skipped
    assert local.read("b") == "user!"


def test_rapid_rewrites_of_the_same_size(project):
    for number in range(100):
        project.write({"a": f"{number:03}"})
        assert seen(project.ws, "a") == f"{number:03}"
    project.ws.restore(1)
    project.write({"a": "new"})
    assert seen(project.ws, "a") == "new"


def test_a_file_that_changes_during_every_read_is_not_passed_off_as_whole(local, ws, monkeypatch):
    def growing(handle, inspect=FileHandle.inspect):
        with (local / "b").open("a") as file:
            file.write("more")
        return inspect(handle)

    local.write({"b": "start"})
    with monkeypatch.context() as patch:
        patch.setattr(FileHandle, "inspect", growing)
        entry = ws.save()
    with pytest.raises(NotFoundError, match="kept changing"):
        ws.show(entry, "b")
    assert seen(ws, "b") == local.read("b")
