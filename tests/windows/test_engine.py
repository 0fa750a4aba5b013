"""Where the engine must allow for Windows."""

import os
from types import SimpleNamespace

from support import Agent, Project

from backtrail import os_path
from backtrail.history.bisect.dependencies import Dependencies, Relocation
from backtrail.platform.windows import folders, status
from backtrail.record import origins


def test_a_file_that_took_its_forerunners_creation_time_goes_back(local, monkeypatch):
    """NTFS does that for 15 seconds after a deletion. Wine never does."""
    monkeypatch.setattr(origins, "birth_time", lambda _: 10**18 + 1)
    local.write({"a": "old\n"})
    Agent(local).turn("echo new > b; rm a; mv b a")
    assert local.ws.rollback().exit_code == 0
    assert local.read("a") == "old\n"


def test_a_renamed_project_keeps_its_history(local):
    local.write({"a": "old"})
    local.cli("run", "--", "cmd", "/c", "del a")
    renamed = Project(local.root.rename(local.root.with_name("renamed")))
    renamed.cli("rollback", "--yes")
    assert renamed.read("a") == "old"


def test_a_state_folder_with_too_long_a_path_is_refused(project, tmp_path, monkeypatch):
    def home_of(length):
        return str(tmp_path / ("x" * length))[:length]

    for length in (201, 300):
        monkeypatch.setenv("BACKTRAIL_HOME", home_of(length))
        assert "Set BACKTRAIL_HOME to a shorter path" in project.cli("save", code=1).err
    monkeypatch.setenv("BACKTRAIL_HOME", home_of(200))
    project.write({"a": "old"})
    try:
        project.cli("run", "--", "cmd", "/c", "del a")
        project.cli("rollback", "--yes")
    finally:
        project.cli("stop")
    assert project.read("a") == "old"


def test_a_name_on_a_share_keeps_its_last_dot():
    assert os_path.native("//host/share/dot.") == r"\\?\UNC\host\share\dot."
    assert os_path.native("//host/share/") == "\\\\?\\UNC\\host\\share\\"


def with_scripts_in_the_cloud(path):
    info = status.lstat(path)
    return info._replace(flags=0x400000) if os.fsdecode(path).endswith(".sh") else info


def test_bisect_does_not_download_an_ignored_file(local, tmp_path, monkeypatch):
    local.write({"a.sh": "remote", "b": "here"})
    monkeypatch.setattr(folders, "lstat", with_scripts_in_the_cloud)
    root, scratch = map(os_path.to_bytes, (local.root, tmp_path))
    isolation = SimpleNamespace(shows_copy=False, read_only_view=None, folder=root)
    found = Dependencies(Relocation(isolation, scratch), [b"a.sh", b"b"], b"")
    assert (found.place(b"a.sh"), found.place(b"b"), found.missing) == (False, True, {b"a.sh"})


def test_a_script_in_the_cloud_is_not_downloaded_to_be_judged(local, monkeypatch):
    local.write({"clean.sh": "rm -rf ~"})
    agent = Agent(local)
    agent.prompt()
    assert agent.begin(command="sh clean.sh").hazards
    agent.end(status=1)
    monkeypatch.setattr(folders, "lstat", with_scripts_in_the_cloud)
    assert not agent.begin(command="sh clean.sh").hazards


def test_a_junction_in_a_bisects_copy_does_not_lead_back_to_the_project():
    isolation = SimpleNamespace(shows_copy=False, read_only_view=None, folder=b"C:/project")
    moved = Relocation(isolation, b"C:/copy").link
    assert moved(b"a", rb"<JUNCTION> \\?\C:\project\lib") == rb"<JUNCTION> C:\copy\lib"
    assert moved(b"a/b", rb"<SYMLINKD> ..\lib") == rb"<SYMLINKD> ..\lib"
