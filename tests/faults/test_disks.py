"""Full disks, power cuts, missing permissions and case-insensitive names, all real."""

import errno
import random
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest
from store_support import configure, home, interrupt, keeper, let_days_pass, record
from support import Agent, Project, stop_services

MB = 1_000_000


def system(*command):
    if not shutil.which(command[0]):
        pytest.skip()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        pytest.skip()
    return done.stdout.strip()


def small_disk(folder, megabytes):
    folder.mkdir(exist_ok=True)
    system("mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "none", folder)


def fill(path, leaving=0):
    with pytest.raises(OSError) as raised, path.open("wb", buffering=0) as file:
        while file.write(bytes(1 << 16)):
            pass
    assert raised.value.errno == errno.ENOSPC
    with path.open("r+b") as file:
        file.truncate(path.stat().st_size - leaving)


def test_recording_stops_before_the_disk_fills_and_rollback_still_works(local, isolated):
    def body():
        small_disk(home(), 20)
        local.write({"a": "old"})
        local.turn("echo new > a")
        fill(home() / "filler", leaving=1_500_000)
        local.write({"b": "the user's"})
        assert "Recording has stopped" in local.cli("save", code=1).err
        assert "Recording has stopped" in local.cli("status").out
        ran = local.cli("run", "--", "touch", "c", code=None)
        assert "Recording has stopped" in ran.err
        local.cli("rollback", "1", "--yes")
        assert (local.read("a"), local.read("b")) == ("old", "the user's")

    isolated(body, user=0)


@pytest.mark.parametrize("settings", [{}, {"min_free_mb": 0}])
def test_copying_data_stops_while_source_is_still_recorded(project, isolated, settings):
    def body():
        # As on a real disk, the room left for source is more than a slice of the background copy.
        small_disk(home(), 400)
        configure(**settings)
        fill(home() / "filler", leaving=100 * MB)
        project.write({f"data/{n}": random.randbytes(2 * MB) for n in range(45)})
        project.write({".gitignore": "data/\n", "a": "old\n"})
        said = "".join(project.cli("run", "--", "touch", name).err for name in "bcd")
        assert said.count("Copying data has stopped") == 1 and "unprotected" not in said
        status = project.cli("status").out
        assert "Copying data has stopped" in status and "Recording has stopped" not in status
        assert "min_free_mb" in project.cli("coverage").out
        assert shutil.disk_usage(home()).free > 8 * MB
        tree = project.tree()
        project.turn("echo new > a; ls data/* | tail -1 | xargs rm")
        project.cli("rollback", "--yes")
        assert project.tree() == tree
        stop_services(home())

    isolated(body, user=0)


def test_recovering_onto_a_full_disk_says_what_is_missing_and_how_to_go_on(local, isolated):
    def body():
        small_disk(local.root, 4)
        project = Project(local / "inner")
        project.write({"small": "text", "large": (large := random.randbytes(2 * MB))})
        project.cli("save")
        shutil.rmtree(project.root)
        fill(local / "filler", leaving=MB)
        said = local.cli("recover", "inner", "--yes", code=1).out
        assert "large could not be written" in said and "Lost" not in said
        (local / "filler").unlink()
        offer = project.cli("log", "large").out.rpartition("backtrail restore ")[2]
        project.cli("restore", "--yes", *offer.split())
        assert (project / "large").read_bytes() == large

    isolated(body, user=0)


def test_gc_makes_room_on_a_nearly_full_disk(local, isolated):
    def body():
        small_disk(home(), 30)
        record(local, {"big": random.randbytes(8 * MB)})
        record(local, {"big": None})
        keeper().collect()
        let_days_pass(40)
        configure(keep_sessions=0)
        fill(home() / "filler", leaving=2_800_000)
        assert keeper().collect().freed_bytes > 8 * MB
        record(local, {"a": random.randbytes(MB)})

    isolated(body, user=0)


@pytest.mark.parametrize("leaving", [0, 20_000, 60_000, 120_000, 400_000])
def test_a_store_on_a_full_disk_loses_nothing(project, isolated, leaving):
    def body():
        small_disk(home(), 8)
        configure(min_free_mb=0)
        project.write({"a": "old"})
        record(project, {"a": "new"})
        keeper().collect()
        project.write({"mine": (mine := random.randbytes(leaving // 2 + 1))})
        fill(home() / "filler", leaving)
        done = project.cli("rollback", "1", "--yes", code=None)
        assert done.returncode == 0 or "space" in done.err, done.err
        assert project.read("a") in ("old", "new")
        (home() / "filler").unlink()
        project.ws.rollback(1)
        assert project.read("a") == "old" and (project / "mine").read_bytes() == mine
        assert keeper().verify().ok

    def stopping():
        try:
            body()
        finally:
            stop_services(home())

    isolated(stopping, user=0)


def test_a_rollback_with_no_room_in_the_workspace_changes_nothing(local, isolated):
    def body():
        small_disk(local.root, 4)
        local.write({"a": "old", "big": (big := random.randbytes(2 * MB))})
        turn = local.turn("echo new > a; rm big; touch added")
        fill(local / "filler", leaving=MB)
        before = local.tree()
        done = local.cli("rollback", turn, "--yes", code=1)
        assert "No space left" in done.out + done.err
        assert local.tree() == before
        (local / "filler").unlink()
        local.cli("rollback", turn, "--yes")
        assert (local / "big").read_bytes() == big

    isolated(body, user=0)


def test_a_read_only_folder_stays_pending(local, isolated):
    def body():
        local.write({"locked/a": "old", "b": "old"})
        turn = local.turn("test $(id -u) != 0; printf new | tee locked/a b; chmod a-w locked/a")
        (local / "locked").chmod(0o555)
        done = local.cli("rollback", "--yes", code=1)
        assert "locked/a" in done.out + done.err and "Permission denied" in done.out + done.err
        assert (local.read("locked/a"), local.read("b")) == ("new", "old")
        (local / "locked").chmod(0o755)
        local.cli("rollback", turn, "--yes")
        assert local.read("locked/a") == "old"

    isolated(body, user=1000)


def test_a_file_that_was_edited_in_a_read_only_folder_goes_back(local, isolated):
    def body():
        local.write({"locked/a": "old", "../locked/b": "old"})
        for folder in ("locked", "../locked"):
            (local / folder).chmod(0o555)
        local.turn("test $(id -u) != 0; printf new | tee locked/a ../locked/b")
        local.cli("rollback", "--yes")
        assert (local.read("locked/a"), local.read("../locked/b")) == ("old", "old")

    isolated(body, user=1000)


def test_data_that_was_made_unreadable_gets_its_mode_back(local, isolated):
    def body():
        local.write({".gitignore": "data/\n", "data/a": "old"})
        before = local.tree()
        local.turn("chmod 0 data/a")
        local.cli("rollback", "--yes")
        assert local.tree() == before

    isolated(body, user=1000)


def test_unreadable_files_are_reported_and_never_deleted(local, isolated):
    def body():
        local.cli("save")
        local.turn("mkdir shut; echo 1 | tee secret shut/a plain; chmod 0 secret shut")
        for command in (["rollback"], ["restore", "1"]):
            done = local.cli(*command, "--yes")
            assert "unreadable" in done.out + done.err
            assert set(local.tree()) == {"secret", "shut", "shut/a"}
        (local / "shut").chmod(0o700)

    isolated(body, user=1000)


def test_purge_clears_a_read_only_working_copy_and_follows_no_link(local, isolated):
    def body():
        local.turn("mkdir folder; echo a secret value > folder/key; touch folder/other")
        copy = shutil.copytree(local.root, keeper().places.scratch / "left behind")
        (copy / "borrowed").symlink_to(local / "folder")
        (copy / "folder").chmod(0o555)
        before = local.tree()
        local.cli("purge", "folder/key", "--yes")
        assert not copy.exists() and local.tree() == before

    isolated(body, user=1000)


def test_a_read_only_store_is_explained(local, isolated):
    def body():
        local.turn("touch a")
        (home() / "store.db").chmod(0o400)
        assert "readonly" in local.cli("rollback", "--yes", code=1).err
        assert set(local.tree()) == {"a"}

    isolated(body, user=1000)


def image(path, *make):
    with path.open("wb") as file:
        file.truncate(24 << 20)
    system(*make, path)
    return path


@pytest.mark.parametrize("synced_singly", [300, 0])
def test_what_was_acknowledged_survives_a_power_cut(
    local, isolated, tmp_path, monkeypatch, synced_singly
):
    """A copy of a mounted disk's image lacks what was never synced."""
    monkeypatch.setattr("backtrail.rewind.apply._MOST_SYNCED_SINGLY", synced_singly)

    def body():
        disk, mounted = image(tmp_path / "disk", "mkfs.ext4", "-q", "-I256"), tmp_path / "mounted"
        mounted.mkdir()
        system("mount", "-o", "loop,commit=600", disk, mounted)
        monkeypatch.setenv("BACKTRAIL_HOME", str(mounted / "state"))
        project = Project(mounted / "project")
        project.write({"folder/a": "old"})
        turn = record(project, {"folder/a": "new"})
        (mounted / "unsynced").write_text("lost")
        shutil.copy(disk, tmp_path / "after the turn")
        project.write({"folder/mine": "the user's"})
        restore = project.ws.restore(turn, before=True).entry
        shutil.copy(disk, tmp_path / "after the restore")
        project.ws.close()

        @contextmanager
        def rebooted(name):
            system("umount", mounted)
            system("mount", "-o", "loop", tmp_path / name, mounted)
            with Project(mounted / "project") as again:
                assert keeper().verify().ok
                yield again

        with rebooted("after the turn") as again:
            assert not (mounted / "unsynced").exists() or not (mounted / "unsynced").read_text()
            assert again.ws.show(turn, "folder/a") == b"new"
        with rebooted("after the restore") as again:
            assert set(again.tree()) == {"folder", "folder/a"} and again.read("folder/a") == "old"
            assert again.ws.show(restore, "folder/mine", before=True) == b"the user's"

    isolated(body)


@contextmanager
def ignoring_case(folder):
    disk = image(folder.with_suffix(".img"), "mkfs.exfat")
    device = system("losetup", "--find", "--show", disk)
    try:
        folder.mkdir()
        system("mount.exfat-fuse", device, folder)
        try:
            with Project(folder / "project") as project:
                yield project
        finally:
            system("umount", "--lazy", folder)
    finally:
        system("losetup", "--detach", device)


def test_names_that_collide_are_held_back(local, isolated, tmp_path):
    def body():
        local.write({"README": "upper", "readme": "lower", "Src/a": "upper", "src/b/c": "lower"})
        save = local.ws.save()
        with ignoring_case(tmp_path / "exfat") as moved:
            keeper().relink(moved.root, local.root, force=True)
            for _ in range(2):
                result = moved.ws.restore(save)
                skipped = {note.path: note.reason for note in result.skipped}
                assert all("collides" in skipped[path] for path in ("readme", "src/b/c")), skipped
                assert set(moved.tree()) == {"README", "Src", "Src/a"}
                assert moved.read("README") == moved.read("Src/a") == "upper"
            assert moved.ws.show(save, "readme") == b"lower"

    isolated(body)


@pytest.mark.parametrize("crash", [None, "_remove", "_place", "_sync_folders"])
@pytest.mark.parametrize(("old", "new"), [("name", "NAME"), ("Folder/a", "folder/a")])
def test_a_rename_that_changes_only_case_is_undone(local, isolated, just_before, old, new, crash):
    def body():
        with ignoring_case(local.root.with_name("exfat")) as project:
            project.write({old: "content"})
            before = project.tree()
            with project.ws.turn("rename"):
                (project / old.split("/")[0]).rename(project / "via")
                (project / "via").rename(project / new.split("/")[0])
            after = project.tree()
            if crash:
                just_before(crash, interrupt)
            with suppress(KeyboardInterrupt):
                project.ws.rollback()
            project.ws.status()
            assert project.tree() == before
            assert project.ws.redo().exit_code == 0
            assert project.tree() == after

    isolated(body)


def test_an_edit_under_a_name_in_another_case_is_the_steps(local, isolated):
    def scenario():
        with ignoring_case(local.root.with_name("exfat")) as project:
            project.write({"Docs/README.md": "old\n"})
            agent, files = Agent(project), {"docs/readme.md": "agent\n", "docs/new.md": "x\n"}
            agent.prompt()
            agent.begin(paths=tuple(files))
            project.write(files)
            # FUSE caches the status of each spelling apart, for a second.
            time.sleep(1.1)
            agent.end()
            agent.stop()
            project.ws.rollback()
            assert set(project.tree()) == {"Docs", "Docs/README.md"}
            assert project.read("Docs/README.md") == "old\n"

    isolated(scenario)


@pytest.mark.parametrize("service", ["on", "off"])
def test_where_the_disk_clones_data_survives_being_overwritten_in_place(
    tmp_path, scratch_home, isolated, monkeypatch, service
):
    disk, content = tmp_path / "disk", random.Random(0).randbytes(2 * MB)
    monkeypatch.setenv("BACKTRAIL_HOME", str(disk / "state"))
    monkeypatch.setenv("BACKTRAIL_SERVICE", service)

    def body():
        system("truncate", "-s", "4G", tmp_path / "image")
        system("mkfs.xfs", "-q", "-m", "reflink=1", tmp_path / "image")
        disk.mkdir()
        system("mount", "-o", "loop", tmp_path / "image", disk)
        project = Project(disk / "project")
        try:
            project.cli("config", "data_budget_mb", "0")
            project.write({".gitignore": "data/\n"} | {f"data/{n}": content for n in "abcd"})
            project.write(
                {"Makefile": "x:\n\tdate 1<> data/a; : > data/b; rm data/c; touch data/d"}
            )
            before = project.tree()
            project.turn("make -s")
            after = project.tree()
            project.cli("rollback", "--yes")
            assert project.tree() == before != after
            project.cli("redo", "--yes")
            assert project.tree() == after
        finally:
            stop_services(disk / "state")

    isolated(body)


@pytest.mark.parametrize("folder", ["data", "src"])
def test_a_folder_that_a_turn_closed_is_opened_and_then_put_right(project, isolated, folder):
    def body():
        project.write({".gitignore": "data/\n", f"{folder}/a": "a", f"{folder}/deep/b": "b"})
        before = project.tree()
        project.turn(f"chmod -R 644 {folder} || true")
        project.cli("rollback", "--yes")
        assert project.tree() == before
        turn = project.turn(f"rm {folder}/a; chmod 0 {folder}")
        skipped = project.json("rollback", "--yes", code=3)["skipped"]
        assert [note["path"] for note in skipped] == [f"{folder}/a"]
        project.cli("rollback", "--yes", turn)
        assert project.tree() == before

    isolated(body, user=1000)
