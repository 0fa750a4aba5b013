"""The watcher only saves time."""

import shutil
import stat

import pytest
import win32api

from backtrail.errors import NotFoundError
from backtrail.platform.windows import watcher


@pytest.fixture
def ws(local, resident):
    local.write({"Deep/er/Name.txt": "0", "other": "0"})
    local.ws.save()
    assert watcher_of(local.ws)
    return local.ws


def watcher_of(ws):
    snapshotter = ws.door._workspace.snapshotter
    return snapshotter.watching and snapshotter.watcher


def seen(ws, path):
    return ws.show(ws.save(), path).decode()


def test_a_write_just_before_a_look_is_never_missed(local, ws):
    for number in range(100):
        local.write({"Deep/er/Name.txt": str(number)})
        assert watcher_of(ws).drain() == {b"Deep/er": {b"Name.txt"}}
    assert sorted(local.tree()) == ["Deep", "Deep/er", "Deep/er/Name.txt", "other"]


def test_new_and_moved_folders_are_followed(local, ws):
    (local / "Deep").rename(local / "moved")
    local.write({"new/inner/file": "1"})
    assert (seen(ws, "moved/er/Name.txt"), seen(ws, "new/inner/file")) == ("0", "1")
    local.write({"new/inner/file": "2"})
    assert seen(ws, "new/inner/file") == "2"


def test_a_folder_is_reported_for_its_own_flags_and_not_for_its_names(local, ws):
    """Wine reports no change of flags, so the event is made up."""
    watcher_of(ws)._note(watcher._MODIFIED, "Deep/er")
    assert watcher_of(ws).drain() == {}
    win32api.SetFileAttributes(str(local / "Deep/er"), stat.FILE_ATTRIBUTE_HIDDEN)
    watcher_of(ws)._note(watcher._MODIFIED, "Deep/er")
    assert watcher_of(ws).drain() == {b"Deep": {b"er"}}


def test_an_overflow_means_a_scan(local, ws, monkeypatch):
    monkeypatch.setattr(watcher, "_BUFFER_BYTES", 256)
    ws.door._workspace.snapshotter.reset()
    ws.save()
    local.write({"x" * 200: "too long to report"})
    assert watcher_of(ws).drain() is None
    local.write({"y" * 200: "and again"})
    assert seen(ws, "y" * 200) == "and again"
    assert watcher_of(ws)


@pytest.mark.parametrize("spelling", ["DEEP/ER/NAME.TXT", "Deep/er/NAME~1.TXT", "DEEP~1/er/x"])
def test_a_name_may_be_reported_as_its_writer_spelled_it(local, ws, monkeypatch, spelling):
    """Wine reports the true name, so it is exchanged for what Windows may say."""
    note = watcher_of(ws)._note

    def misspelled(action, path):
        note(action, spelling if path.endswith("Name.txt") else path)

    monkeypatch.setattr(watcher_of(ws), "_note", misspelled)
    local.write({"Deep/er/Name.txt": "1"})
    assert seen(ws, "Deep/er/Name.txt") == "1"
    (local / "Deep/er/Name.txt").unlink()
    with pytest.raises(NotFoundError):
        seen(ws, "Deep/er/Name.txt")


def test_a_watched_project_can_be_deleted_and_recovered(served, tmp_path):
    served.write({"src/a.txt": "a"})
    served.cli("save")
    shutil.rmtree(served.root)
    served.cli("recover", served.root, "--yes", cwd=tmp_path)
    assert served.read("src/a.txt") == "a"
