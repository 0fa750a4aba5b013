"""What macOS does differently, as far as Linux can show it."""

import errno
import fcntl
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from unicodedata import normalize

import pytest
from store_support import keeper
from support import Agent, Project

from backtrail.platform import sockets
from backtrail.platform.folders import open_folder
from backtrail.platform.posix import folders, metadata, working_folder

TYPED, DECOMPOSED = (normalize(form, "résumé") for form in ("NFC", "NFD"))
DARWIN = SimpleNamespace(platform="darwin")

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Linux stands in for macOS")


@pytest.fixture(params=["APFS", "case-sensitive APFS", "HFS+"])
def mac(request, local, tmp_path, monkeypatch):
    backing, mount = tmp_path / "backing", tmp_path / "mount"
    backing.mkdir()
    mount.mkdir()
    script = Path(__file__).with_name("mac_disk.py")
    with subprocess.Popen([sys.executable, script, request.param, backing, mount]) as server:
        try:
            while not mount.is_mount():
                if server.poll() is not None:
                    pytest.skip("this machine has no FUSE")
                time.sleep(0.02)
            monkeypatch.setattr(folders, "sys", DARWIN)
            monkeypatch.setattr(folders, "_exclusive_rename", lambda: (None, 0))
            with Project(mount / "project") as project:
                project.kind = request.param
                yield project
        finally:
            server.terminate()


def test_an_edit_under_the_other_spelling_is_the_steps(mac):
    mac.write({f"{DECOMPOSED}/{DECOMPOSED}": "old\n"})
    before = mac.tree()
    Agent(mac).turn({f"{TYPED}/{TYPED}": "agent\n", f"{TYPED}/new": "x\n"})
    assert mac.ws.rollback().exit_code == 0
    assert mac.tree() == before


def test_a_file_that_is_made_again_under_the_other_spelling_comes_back(mac):
    mac.write({DECOMPOSED: "old\n"})
    before = mac.tree()
    Agent(mac).turn(f"rm {TYPED}; echo new > {TYPED}")
    after = mac.tree()
    assert mac.ws.rollback().exit_code == 0
    assert mac.tree() == before
    assert mac.ws.redo().exit_code == 0
    assert mac.tree() == after


def test_a_path_is_found_as_people_type_it(mac):
    mac.write({f"{DECOMPOSED}/{DECOMPOSED}": "old\n", "Notes": "old\n", "other": "old\n"})
    with mac.ws.turn("edit"):
        mac.write({"Notes": "new\n", "other": "new\n"})
        (mac / DECOMPOSED / DECOMPOSED).unlink()
    notes = "Notes" if mac.kind == "case-sensitive APFS" else "notes"
    mac.ws.rollback(paths=[f"{TYPED}/{TYPED}", notes])
    assert [mac.read(p) for p in (f"{TYPED}/{TYPED}", notes, "other")] == [
        "old\n",
        "old\n",
        "new\n",
    ]


def test_two_spellings_from_another_disk_do_not_overwrite_each_other(local, mac):
    local.write({DECOMPOSED: "decomposed", TYPED: "typed"})
    save = local.ws.save()
    keeper().relink(mac.root, local.root, force=True)
    result = mac.ws.restore(save)
    assert [note.path for note in result.skipped] == [TYPED] and result.exit_code
    assert mac.read(DECOMPOSED) == "decomposed"


def test_a_volume_that_refuses_a_full_sync_gets_a_plain_one(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(metadata, "sys", DARWIN)
    # Linux refuses that number, as SMB volumes do.
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(os, "fsync", synced.append)
    with open_folder(bytes(tmp_path)) as folder:
        with pytest.raises(OSError, check=lambda error: error.errno == errno.EINVAL):
            fcntl.fcntl(folder.descriptor, fcntl.F_FULLFSYNC)
        folder.sync()
        assert synced == [folder.descriptor]


def test_a_long_socket_address_is_reached_from_its_folder(tmp_path, monkeypatch):
    def change_folder(descriptor):
        os.chdir(tmp_path if descriptor == -1 else descriptor)

    library = SimpleNamespace(pthread_fchdir_np=change_folder)
    monkeypatch.setattr(working_folder.ctypes, "CDLL", lambda *_, **__: library)
    monkeypatch.setattr(sockets, "sys", DARWIN)
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / ("long" * 40)).mkdir()
    with closing(sockets.listen(address := bytes(folder / "a.sock"))) as listener:
        assert listener.getsockname() == "a.sock" and Path.cwd() == tmp_path
        sockets.connect(address).close()
