"""How long copies of data stay, and what goes first when the store is over its budget."""

import random
import subprocess
import time

import pytest
from store_support import configure, corrupt, is_stored, keeper, let_days_pass, sql
from support import Project

from backtrail.store import objects

noise = random.Random(1).randbytes


@pytest.fixture
def data(local):
    local.write({".gitignore": "data/\n*.db\n", "main.py": "pass\n"})
    return local


def settle():
    """A file that changed a moment ago gets a new fingerprint at every look."""
    time.sleep(0.06)


def step(project, script="true"):
    settle()
    with project.ws.turn(script, command=script) as turn:
        subprocess.run(["sh", "-ec", script], cwd=project.root, check=True)
        settle()
    return turn


def lost(project, command, *arguments):
    return project.cli(command, "--yes", *arguments, code=3).out


def test_a_copy_lives_as_long_as_its_turn(data):
    configure(keep_sessions=0)
    data.write({"data/old": (old := noise(5000)), "data/kept": (kept := noise(5000))})
    step(data, "rm data/old")
    let_days_pass(29)
    keeper().collect()
    assert is_stored(old)
    let_days_pass(2)
    with data.ws.turn(session="later"):
        pass
    keeper().collect()
    assert not is_stored(old) and is_stored(kept)


def test_a_save_keeps_its_data(data):
    configure(keep_sessions=0)
    data.write({"data/a": (first := noise(5000))})
    step(data)
    save = data.ws.save()
    step(data, "rm -r data")
    let_days_pass(40)
    keeper().collect()
    data.cli("restore", save, "--yes")
    assert (data / "data/a").read_bytes() == first


def test_content_that_was_copied_only_after_a_move_stays(data):
    configure(data_budget_mb=0)
    data.write({"data/a": (content := noise(5000))})
    first = step(data, "mv data/a data/b")
    step(data, "rm data/b")
    keeper().collect()
    data.cli("rollback", first, "--yes")
    assert (data / "data/a").read_bytes() == content


def test_rescued_content_is_beyond_the_budget_and_expires(project):
    configure(data_budget_mb=1, store_budget_mb=2)
    project.write({".gitignore": "data/\n", "data/video": noise(5_000_000)})
    settle()
    project.turn("find data -type f -delete")
    let_days_pass(2.9)
    assert project.json("gc")["problem"] is None
    assert project.json("status")["rescued_bytes"] == 5_000_000
    assert "5.0 MB" in project.cli("status").out.partition("Rescued")[2]
    project.cli("rollback", "--dry-run")
    let_days_pass(0.2)
    assert project.json("gc")["store_bytes"] < 1_000_000
    assert "Rescued" not in project.cli("status").out
    assert "rescue_days was 3" in lost(project, "rollback")


def test_rescued_content_stays_as_the_only_copy_of_what_a_rewind_removed(data):
    configure(data_budget_mb=0)
    step(data, "mkdir data; head -c 2000000 /dev/urandom > data/made")
    made = (data / "data/made").read_bytes()
    data.cli("rollback", "--yes")
    assert not (data / "data/made").exists()
    let_days_pass(20)
    configure(data_budget_mb=0, rescue_disk_percent=0)
    keeper().collect()
    data.cli("redo", "--yes")
    assert (data / "data/made").read_bytes() == made


def test_rescued_content_keeps_to_its_share_of_the_disk(data):
    configure(data_budget_mb=0)
    data.write({"data/a": noise(5000)})
    step(data, "rm data/a")
    configure(data_budget_mb=0, rescue_disk_percent=0)
    keeper().collect()
    assert "rescue_disk_percent" in lost(data, "rollback")


@pytest.mark.parametrize("path", ["dev.db", "data/server.bin"])
def test_a_busy_day_thins_what_no_turn_changed_and_keeps_the_turns(data, path):
    configure(store_budget_mb=5)
    data.write({"data/precious": (precious := noise(300_000))})
    for value in "12":
        data.write({".gitignore": "data/\n*.db\n.env\n", ".env": f"MODE={value}\n"})
        step(data)
    first = step(data, "rm data/precious")
    turns, versions = [], []
    for number in range(40):
        versions.append(noise(400_000))
        data.write({path: versions[-1]})
        turns.append(step(data, f"echo {number} >> main.py"))
    done = keeper().collect()
    assert done.problem is None and 3e6 < done.store_bytes <= 5e6
    assert not is_stored(versions[0]) and is_stored(versions[-1]) and is_stored(versions[-3])
    kinds = [entry.kind for entry in data.ws.log()]
    assert kinds.count("turn") == 43 and kinds.count("outside") < 20
    assert keeper().verify().ok and data.ws.show(1, ".env", private=True) == b"MODE=1\n"
    assert "store_budget_mb" in lost(data, "restore", turns[3], "--", path)
    assert (data / path).read_bytes() == versions[-1]
    data.cli("rollback", first, "--yes")
    assert (data / "data/precious").read_bytes() == precious and data.read("main.py") == "pass\n"


def test_thinning_spares_a_save_and_the_last_version_of_a_deleted_file(data):
    configure(store_budget_mb=0.1)
    data.write({"dev.db": (saved := noise(50_000)), "data/a": (in_save := noise(50_000))})
    step(data)
    data.ws.save()
    for _ in range(3):
        data.write({"dev.db": (last := noise(50_000)), "data/a": (last_data := noise(50_000))})
        step(data)
    (data / "dev.db").unlink()
    (data / "data/a").unlink()
    step(data)
    keeper().collect()
    assert all(map(is_stored, (saved, in_save, last, last_data)))
    assert sql("SELECT count(*) FROM copies WHERE cause IS NOT NULL") == [(4,)]


def test_copies_beyond_a_lowered_data_budget_go_before_history_and_are_held_again(project):
    project.write({".gitignore": "data/\n", "data/large": (large := noise(4_000_000))})
    settle()
    turn = project.turn("touch a")
    let_days_pass(2)
    configure(data_budget_mb=1, store_budget_mb=2)
    assert project.json("gc")["store_bytes"] < 1_000_000
    assert turn in [entry["id"] for entry in project.json("log")]
    project.turn("find data -type f -delete")
    project.cli("rollback", "--yes")
    assert (project / "data/large").read_bytes() == large


def test_the_data_of_several_workspaces_leaves_room_for_history(local, tmp_path):
    configure(store_budget_mb=8)
    projects = [Project(tmp_path / name) for name in "abc"]
    for project in projects:
        project.write({".gitignore": "data/\n"} | {f"data/{n}": noise(500_000) for n in range(8)})
        step(project, "head -c 600000 /dev/urandom > source")
        step(project, "rm source")
    let_days_pass(2)
    for _ in range(2):
        for project in projects:
            step(project)
        done = keeper().collect()
        assert done.problem is None and done.dropped_entries == 0
    for project in projects:
        step(project)
        assert "store_budget_mb" in project.cli("coverage").out
    assert 6e6 < projects[0].ws.status().store_bytes <= 8e6
    configure(store_budget_mb=80)
    keeper().collect()
    for project in projects:
        with project:
            step(project)
            assert project.ws.status().unprotected_files == 0


def test_a_copy_of_an_outside_file_that_did_not_change_goes_within_a_day(data, scratch_home):
    (scratch_home / "notes").write_bytes(content := noise(5000))
    step(data, f"if grep -q x main.py; then echo x > {scratch_home}/notes; fi")
    assert is_stored(content)
    let_days_pass(1)
    keeper().collect()
    assert not is_stored(content)


def test_copying_stops_well_before_recording_does(data, monkeypatch):
    data.write({"data/large": noise(3_000_000)})
    # A fresh file would be looked at again, and so tried again, in any case.
    time.sleep(0.1)
    monkeypatch.setattr(objects, "disk_space", lambda home: (10**12, 400_000_000))
    turn = step(data, "echo more >> main.py")
    status = data.ws.status()
    assert status.problem is None and status.store_bytes < 1_000_000
    assert "Copying data has stopped" in status.data_problem
    assert ["Copying data has stopped" in n for n in data.ws.overview.notices()] == [True]
    assert data.ws.rollback(turn).exit_code == 0
    monkeypatch.setattr(objects, "disk_space", lambda home: (10**12, 10**11))
    step(data)
    assert data.ws.status().store_bytes > 3_000_000


def test_verify_finds_damaged_copies_and_has_present_data_copied_again(data):
    data.write({"data/gone": (gone := noise(200_000)), "data/here": (here := noise(200_000))})
    turn = step(data, "rm data/gone")
    corrupt(gone)
    corrupt(here)
    [affected] = [one for one in keeper().verify().affected if one.entry == turn]
    assert set(affected.paths) == {"data/gone", "data/here"}
    step(data, "find data -type f -delete")
    data.cli("rollback", "--yes")
    assert (data / "data/here").read_bytes() == here


def test_sizes_clearing_and_removal_include_copies(data):
    data.write({"data/gone": (gone := noise(900_000)), "data/here": (here := noise(900_000))})
    step(data, "rm data/gone")
    assert data.json("workspace list")[0]["size"] > 1_800_000
    data.ws.save()
    data.cli("clear", "--yes")
    assert not is_stored(gone) and is_stored(here)
    data.cli("workspace", "remove", "--yes")
    assert not is_stored(here) and not sql("SELECT 1 FROM copies")
