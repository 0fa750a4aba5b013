"""What is particular to files on Windows."""

import ctypes
import os
import stat
import struct
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import pywintypes
import win32api
import win32file
import win32security
import winerror
from support import Agent, changes_in, numbered

from backtrail import os_path
from backtrail.platform import failures
from backtrail.platform.attributes import ORDINARY
from backtrail.platform.folders import FolderCursor, open_folder
from backtrail.platform.programs import program_on
from backtrail.platform.stamps import read_stamp, stamp_at
from backtrail.platform.windows import calls, folders, links, security, status

not_under_wine = pytest.mark.skipif(
    hasattr(ctypes.CDLL("ntdll"), "wine_get_version"), reason="Wine has no such thing"
)


def exactly(path):
    """Python's own calls then reach it, whatever its name and length."""
    return Path(os_path.native(path))


def in_use(path):
    """As a virus scanner has a file: nobody else may open it."""
    how = win32file.OPEN_EXISTING, win32file.FILE_FLAG_BACKUP_SEMANTICS
    handle = win32file.CreateFile(str(path), win32file.GENERIC_READ, 0, None, *how, None)
    return closing(handle)


@contextmanager
def meanwhile(action):
    timer = threading.Timer(0.05, action)
    timer.start()
    yield
    timer.join()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "old").write_bytes(b"old")
    (tmp_path / "new").write_bytes(b"new")
    return open_folder(os_path.to_bytes(tmp_path))


@pytest.fixture
def answer(monkeypatch):
    """Changes what Windows says of every open file, at the level of its own structures."""

    def change(tag=0, changed=None, **in_stat):
        def fstat(descriptor):
            info = os.fstat(descriptor)
            fields = {name: getattr(info, name) for name in dir(info) if name.startswith("st_")}
            fields["st_file_attributes"] |= stat.FILE_ATTRIBUTE_REPARSE_POINT if tag else 0
            return SimpleNamespace(**fields | in_stat)

        def get(handle, kind, buffer, size):
            is_done = original(handle, kind, buffer, size)
            if kind == win32file.FileAttributeTagInfo:
                struct.pack_into("<I", buffer, 4, tag)
            elif changed is not None:
                struct.pack_into("<q", buffer, 24, changed)
            return is_done

        monkeypatch.setattr(status, "os", SimpleNamespace(fstat=fstat))
        monkeypatch.setattr(status, "_get", get)

    original = status._get
    return change


def test_a_cmd_line_is_undone_around_the_users_edit_with_its_line_ends(project):
    text = numbered().replace("\n", "\r\n")
    project.write({"src/a.txt": text, "文档/b.txt": "\x1a\n\r\n", "gone.txt": "x"})
    project.cli("run", "--", "cmd", "/c", r"echo 13>>src\a.txt& rd /s /q 文档& del gone.txt")
    project.write({"src/a.txt": project.read("src/a.txt").replace("2\r\n3", "mine\r\n3")})
    after = project.tree()
    assert "文档/b.txt" in project.cli("log").out
    assert "+13" in project.cli("diff", "--", r"src\a.txt").out

    project.cli("rollback", "--yes")

    assert project.read("src/a.txt") == text.replace("2\r\n3", "mine\r\n3")
    assert (project.read("文档/b.txt"), project.read("gone.txt")) == ("\x1a\n\r\n", "x")
    project.cli("redo", "--yes")
    assert project.tree() == after


@pytest.mark.parametrize(
    "path", ["/".join(["folder-" * 8] * 8) + "/a.txt", "NUL", "aux.c", "con/x", "dot.", "space "]
)
def test_long_paths_and_reserved_names_come_back(local, path):
    file = exactly(f"{local.root}/{path}")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(b"content")
    with local.ws.turn("remove") as turn:
        file.unlink()
    assert changes_in(local.ws.history.entry(turn))[path] == "deleted"
    local.ws.rollback()
    assert file.read_bytes() == b"content"


def test_read_only_files_are_replaced_and_removed_and_stay_read_only(local):
    local.write({"kept": "old"})
    (local / "kept").chmod(stat.S_IREAD)
    before = local.tree()
    with local.ws.turn("edit"):
        (local / "kept").chmod(stat.S_IWRITE)
        local.write({"kept": "new", "made": "x"})
        for name in ("kept", "made"):
            (local / name).chmod(stat.S_IREAD)
    after = local.tree()
    local.ws.rollback()
    assert local.tree() == before
    local.ws.redo()
    assert local.tree() == after


def test_a_hidden_file_comes_back_hidden(local):
    local.write({"secret": "x"})
    win32api.SetFileAttributes(str(local / "secret"), stat.FILE_ATTRIBUTE_HIDDEN)
    with local.ws.turn("remove"):
        (local / "secret").unlink()
    local.ws.rollback()
    assert (local / "secret").stat().st_file_attributes & stat.FILE_ATTRIBUTE_HIDDEN


def test_an_edit_that_keeps_size_and_time_is_seen(local):
    local.write({"a": "one"})
    time.sleep(0.1)
    times = (local / "a").stat()
    with local.ws.turn("edit") as turn:
        local.write({"a": "two"})
        os.utime(local / "a", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert local.ws.show(turn, "a") == b"two"
    changed = read_stamp(stamp_at(bytes(local / "a"))).changed
    assert times.st_mtime_ns + 10**8 <= changed <= time.time_ns()


def test_a_file_in_use_for_a_moment_is_waited_for(folder, tmp_path):
    with in_use(tmp_path / "old") as scanner, meanwhile(scanner.close):
        folder.replace(b"new", folder, b"old")
    assert (tmp_path / "old").read_bytes() == b"new"
    with in_use(tmp_path / "old") as scanner, meanwhile(scanner.close):
        folder.remove(b"old")
    assert folder.names() == []


def test_a_folder_in_use_for_a_moment_is_waited_for(folder, tmp_path):
    with in_use(tmp_path) as scanner, meanwhile(scanner.close):
        folder.remove(b"old")
    assert folder.names() == [b"new"]


def test_a_copy_that_took_its_originals_change_time_changed_when_it_was_made(folder, answer):
    answer(changed=126_000_000_000_000_000)
    assert time.time() - 600 < folder.change_time(b"new") <= time.time()


def test_a_volumes_number_is_the_same_in_every_python(tmp_path, answer):
    answer(st_dev=0x1234_5678_9ABC_DEF0)
    assert status.lstat(tmp_path).st_dev == 0x9ABC_DEF0


@pytest.mark.parametrize(
    "code", [pytest.param(362, id="OneDrive is not running"), winerror.ERROR_BAD_NETPATH]
)
def test_a_folder_that_cannot_be_listed_is_neither_gone_nor_fatal(local, monkeypatch, code):
    def listdir(path, original=os.listdir):
        if os.fsdecode(path).endswith("remote"):
            raise ctypes.WinError(code)
        return original(path)

    local.write({"remote/file": "theirs", "a": "old"})
    with local.ws.turn("edit") as turn:
        local.write({"a": "new"})
        monkeypatch.setattr(os, "listdir", listdir)
    assert "deleted" not in changes_in(local.ws.history.entry(turn)).values()
    local.ws.rollback()
    assert (local.read("a"), local.read("remote/file")) == ("old", "theirs")


def test_a_failed_flush_is_reported_but_a_reader_has_nothing_to_flush(folder, monkeypatch):
    def fail(_):
        raise pywintypes.error(winerror.ERROR_HANDLE_DISK_FULL, "FlushFileBuffers", "Full")

    with folder.open_file(b"old") as file:
        file.sync()
    monkeypatch.setattr(win32file, "FlushFileBuffers", fail)
    with folder.open_for_writing(b"old") as file, pytest.raises(OSError) as failure:
        file.sync()
    assert failures.is_disk_full(failure.value)


def test_a_file_that_is_written_during_the_wait_is_left(folder, tmp_path):
    writer = (tmp_path / "old").open("ab")

    def finish():
        with writer:
            writer.write(b" and more")

    with meanwhile(finish), pytest.raises(FileExistsError):
        folder.replace(b"new", folder, b"old")
    assert (tmp_path / "old").read_bytes() == b"old and more"


def test_a_file_that_stays_open_is_reported_and_the_rest_goes_back(local):
    local.write({"open.txt": "old", "other.txt": "old"})
    with local.ws.turn("edit"):
        local.write({"open.txt": "new", "other.txt": "new"})
    with (local / "open.txt").open("rb"):
        done = local.cli("rollback", "--yes", code=None)
    assert done.returncode and "open.txt" in done.out + done.err
    assert {path: value[2] for path, value in local.tree().items()} == {
        "open.txt": b"new",
        "other.txt": b"old",
    }


def test_a_locked_file_is_not_taken_for_a_deleted_one(local):
    local.write({"locked": "old"})
    local.ws.save()
    local.write({"locked": "the user's"})
    with in_use(local / "locked"), local.ws.turn("edit"):
        local.write({"made": "x"})
    local.ws.rollback()
    assert local.read("locked") == "the user's" and not (local / "made").exists()


def hazards_of(project, line):
    agent = Agent(project)
    agent.prompt()
    return [hazard.path for hazard in agent.begin(command=line).hazards]


@pytest.mark.parametrize("path", ["cloud.txt", "data/cloud.txt"])
def test_a_placeholder_is_never_opened_and_reaches_the_guard(local, monkeypatch, path):
    """Wine has none, so only the flag is made up."""
    local.write({".gitignore": "data/\n", path: "remote", "plain.txt": "here"})
    opened = []

    def lstat(path):
        info = status.lstat(path)
        is_remote = os.fsdecode(path).endswith("cloud.txt")
        return info._replace(flags=info.flags | 0x400000) if is_remote else info

    def open_descriptor(path, *how, original=folders.open_descriptor, **more):
        opened.append(os.path.basename(path))
        return original(path, *how, **more)

    monkeypatch.setattr(folders, "lstat", lstat)
    monkeypatch.setattr(folders, "open_descriptor", open_descriptor)
    assert hazards_of(local, f"rm plain.txt {path}") == [path]
    assert "plain.txt" in opened and "cloud.txt" not in opened


def test_nothing_stays_open_while_a_step_runs_and_lost_data_is_named(served):
    served.write({".gitignore": "data/\n", "data/deep/rows.csv": "1,2\n", "src/a.py": "a"})
    served.cli("config", "data_budget_mb", "0")
    agent = Agent(served)
    agent.prompt()
    agent.begin(command="python clean.py")
    for path in ("data/deep/rows.csv", "data/deep", "data", "src/a.py", "src"):
        with in_use(served / path):
            pass
    (served / "data/deep/rows.csv").unlink()
    agent.end(status=0)
    agent.stop()
    done = served.cli("rollback", "--yes", code=None)
    assert done.returncode and "data/deep/rows.csv" in done.out + done.err


def test_data_that_a_command_names_is_copied_first_or_reaches_the_guard(local):
    local.write({".gitignore": "data/\n", "data/rows.csv": "1,2\n", "data/more.csv": "3\n"})
    local.cli("config", "data_budget_mb", "0")
    Agent(local).turn("rm data/rows.csv")
    local.ws.rollback()
    assert local.read("data/rows.csv") == "1,2\n"
    local.cli("config", "rescue_disk_percent", "0")
    assert hazards_of(local, "rm data/more.csv") == ["data/more.csv"]


@pytest.mark.parametrize("name", [b"old:stream", rb"..\escaped", b"C:x", b".."])
def test_a_name_is_never_a_stream_or_a_path(folder, name):
    with pytest.raises(FileNotFoundError):
        folder.create_file(name, [b"x"], 0o644)
    assert sorted(folder.names()) == [b"new", b"old"]


def test_nothing_is_changed_in_a_folder_that_took_anothers_place(tmp_path):
    for name in ("mine", "theirs"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text(name)
    with FolderCursor(os_path.to_bytes(tmp_path)) as cursor:
        mine = cursor.at(b"mine")
        (tmp_path / "mine").rename(tmp_path / "aside")
        (tmp_path / "theirs").rename(tmp_path / "mine")
        with pytest.raises(FileNotFoundError):
            mine.remove(b"file")
    assert (tmp_path / "mine/file").read_text() == "theirs"


@pytest.mark.parametrize(
    ("tag", "is_kind"),
    [
        (stat.IO_REPARSE_TAG_MOUNT_POINT, stat.S_ISLNK),
        (stat.IO_REPARSE_TAG_SYMLINK, stat.S_ISLNK),
        pytest.param(0xA000001D, stat.S_ISFIFO, id="a link of WSL"),
        pytest.param(0x9000601A, stat.S_ISDIR, id="a folder of OneDrive"),
    ],
)
def test_only_a_reparse_point_that_leads_nowhere_else_is_entered(tag, is_kind):
    flags = stat.FILE_ATTRIBUTE_DIRECTORY | stat.FILE_ATTRIBUTE_REPARSE_POINT
    assert is_kind(status.mode_of(flags, tag))


def test_a_junction_is_told_from_a_symbolic_link(folder, tmp_path, answer, monkeypatch):
    (tmp_path / "link").mkdir()
    monkeypatch.setattr(os, "readlink", lambda _: "target")
    answer(tag=stat.IO_REPARSE_TAG_MOUNT_POINT)
    assert folder.read_link(b"link") == b"<JUNCTION> target"
    answer(tag=stat.IO_REPARSE_TAG_SYMLINK)
    assert folder.read_link(b"link") == b"<SYMLINKD> target"
    assert folder.read_link(b"old") == b"target"


def test_a_deduplicated_file_is_read_through_its_filter(folder, answer, monkeypatch):
    def open_descriptor(path, access, flags):
        used.append(flags)
        return calls.open_descriptor(path, access, flags)

    used = []
    answer(tag=0x80000013)
    monkeypatch.setattr(folders, "open_descriptor", open_descriptor)
    with folder.open_file(b"old") as file:
        assert read_stamp(file.own_stamp()).attributes == ORDINARY
    assert used == [calls.FOLLOW]


@pytest.mark.parametrize(("content", "is_folder"), [(b".", 0), (b"<SYMLINKD> .", 1)])
def test_a_symbolic_link_keeps_its_kind_whatever_its_target_is(
    folder, monkeypatch, content, is_folder
):
    made = []
    monkeypatch.setattr(win32file, "CreateSymbolicLink", lambda _, *how: made.append(how))
    folder.create_link(b"link", content)
    assert made == [(".", is_folder | win32file.SYMBOLIC_LINK_FLAG_ALLOW_UNPRIVILEGED_CREATE)]


def test_a_junctions_data_has_the_documented_layout():
    data = links.junction_data("\\\\?\\C:\\数据")
    tag, length, _, *spans = struct.unpack_from("<IHH4H", data)
    names = [data[16 + at :][:size].decode("utf-16-le") for at, size in (spans[:2], spans[2:])]
    assert (tag, length, names) == (0xA0000003, len(data) - 8, ["\\??\\C:\\数据", "C:\\数据"])


@not_under_wine
def test_a_junction_is_recorded_as_a_link_and_never_entered(local, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "file").write_text("theirs")
    local.write({"folder/file": "mine"})
    with local.ws.turn("swap"):
        (local / "folder/file").unlink()
        (local / "folder").rmdir()
        links.create(str(local / "folder"), b"<JUNCTION> " + bytes(outside))
    local.ws.rollback()
    assert (local.read("folder/file"), (outside / "file").read_text()) == ("mine", "theirs")
    local.ws.redo()
    assert os_path.islink(local / "folder") and local.read("folder/file") == "theirs"


@not_under_wine
def test_a_replaced_file_keeps_its_streams_and_its_access_list(local):
    local.write({"a": "old", "a:Zone.Identifier": "mark"})
    with calls.opened(str(local / "a"), calls.READ_CONTROL | calls.WRITE_DAC) as file:
        security.write(file, "D:P(A;;FA;;;OW)")
    with local.ws.turn("edit"):
        local.write({"a": "new"})
    local.ws.rollback()
    assert (local.read("a"), local.read("a:Zone.Identifier")) == ("old", "mark")
    with calls.opened(str(local / "a"), calls.READ_CONTROL) as file:
        assert security.read(file) == "D:P(A;;FA;;;OW)"


@pytest.mark.parametrize(
    ("given", "own"),
    [
        ("D:AI(A;ID;FA;;;SY)(A;ID;FA;;;BA)", ""),
        ("D:(A;;FA;;;SY)", ""),
        ("D:AI(D;;FW;;;WD)(A;ID;FA;;;SY)", "D:(D;;FW;;;WD)"),
        ("D:PAI(A;;FA;;;SY)", "D:P(A;;FA;;;SY)"),
    ],
)
def test_only_a_files_own_access_list_is_recorded(given, own):
    parsed = win32security.ConvertStringSecurityDescriptorToSecurityDescriptor(given, 1)
    assert security.own_entries(parsed) == own


@pytest.mark.parametrize(
    ("given", "text", "anchor"),
    [
        ("c:\\a\\b", "C:/a/b", b"C:/"),
        ("\\\\?\\C:\\a", "C:/a", b"C:/"),
        ("\\\\?\\UNC\\host\\share\\a", "//host/share/a", b"//host/share/"),
    ],
)
def test_absolute_paths_have_one_form(given, text, anchor):
    assert os_path.to_text(given) == os_path.to_text(os_path.native(text)) == text
    assert os_path.anchor(text.encode()) == anchor
    assert os_path.join(text.encode(), b"x/y") == f"{text}/x/y".encode()


def test_a_drive_that_does_not_exist_is_refused(local):
    assert "Q:" in local.cli("-C", r"Q:\nowhere", "log", code=None).err


def test_a_projects_own_git_is_never_run(local, monkeypatch):
    local.write({"git.exe": ""})
    monkeypatch.chdir(local.root)
    with pytest.raises(FileNotFoundError):
        program_on(".;;", "git")
    assert program_on(f'C:\\none;"{local.root}"', "git") == str(local / "git.exe")
