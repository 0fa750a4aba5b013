import shutil
import subprocess
import time

import pytest
import zstandard
from store_support import home, keeper, record, sql
from support import Agent, Project

from backtrail.errors import NotFoundError, UsageError

SECRET = "zq7wvkx0hunter2pjm4"


def traces():
    """Where the secret is: in a file of the state folder, or inside a pack."""
    found = []
    for path in filter(lambda path: path.is_file(), home().rglob("*")):
        # In another process: closing a descriptor here would drop this one's locks on the store.
        raw = subprocess.run(["cat", path], capture_output=True).stdout
        found += [path.name] * (SECRET.encode() in raw)
    for (data,) in sql("SELECT data FROM packs"):
        found += ["pack"] * (SECRET.encode() in zstandard.decompress(data))
    return found


def test_purge_removes_every_trace(project):
    project.write({"neighbour": "shares a pack", "conf/key": f"first {SECRET}\n"})
    agent = Agent(project)
    first = agent.turn(f"echo token={SECRET} > conf/key; echo 1 > other")
    agent.prompt(f"use {SECRET} for this")
    agent.begin(command="cat conf/*")
    agent.end(output=f"token={SECRET}", status=0)
    agent.stop()
    project.ws.memory.write(f"Goal: rotate {SECRET} soon", session="agent")
    assert project.ws.memory.recall(SECRET) and traces()
    assert "--yes" in project.cli("purge", "conf/key", code=2).err
    assert project.json("purge", "conf/key", "--dry-run")["versions"] == 2 and traces()
    project.cli("purge", "key", "--yes", cwd=project / "conf")
    assert traces() == []
    assert keeper().verify().ok
    agent.turn({"conf/key": f"later {SECRET}"})
    project.ws.rollback(first)
    assert traces() == []
    assert project.read("conf/key") == f"later {SECRET}"
    assert not (project / "other").exists()
    assert project.ws.show(first, "neighbour") == b"shares a pack"


def test_a_purged_file_is_not_captured_and_never_absent(local):
    empty = local.ws.save()
    turn = record(local, {"key": SECRET})
    keeper().purge(local.root, "key")
    with pytest.raises(NotFoundError, match="not covered"):
        local.ws.show(turn, "key")
    local.ws.rollback(turn)
    local.ws.restore(empty)
    assert local.read("key") == SECRET
    keeper().unpurge(local.root, "key")
    local.write({"key": "harmless now"})
    local.ws.restore(turn)
    assert local.ws.show(local.ws.save(), "key") == b"harmless now"


def test_a_folder_and_a_large_file_among_many(local):
    files = {f"many/{n}": f"{n}" for n in range(300)}
    large = (SECRET * 100_000).encode()
    turn = record(local, {**files, "many/large": large, "keys/deep/a": f"a {SECRET}"})
    keeper().purge(local.root, "many/large")
    keeper().purge(local.root, "keys/")
    assert traces() == []
    assert local.ws.save() == turn + 1, "nothing seems to have changed"
    assert local.ws.show(turn, "many/299") == b"299"


def test_earlier_names_and_private_copies_go_but_the_template_stays(local):
    local.write({".env.example": "TOKEN=fill-me-in\n"})
    first = record(local, {"draft": "TOKEN=fill-me-in\n"})
    record(local, {".env": "TOKEN=fill-me-in\n", "draft": SECRET})
    record(local, {".env": SECRET, "draft": None})
    record(local, {"backup": SECRET})
    done = keeper().purge(local.root, ".env")
    assert [copy.path for copy in done.copies] == ["backup", "draft"]
    assert ".env.example" in [copy.path for copy in done.remaining]
    assert local.ws.show(first, ".env.example") == b"TOKEN=fill-me-in\n"
    local.ws.save()
    assert traces() == []


def test_other_workspaces_copies_are_named_and_go_only_on_request(local, tmp_path):
    record(local, {"key": SECRET})
    with Project(tmp_path / "worktree") as other:
        turn = record(other, {"theirs": SECRET})
        assert str(other / "theirs") in local.cli("purge", "key", "--dry-run").err
        keeper().purge(local.root, "key", copies=True)
        other.ws.save()
        assert traces() == []
        record(local, {"second": f"{SECRET} 2"})
        turn = record(other, {"second": f"{SECRET} 2"})
        assert keeper().purge(local.root, "second").remaining
        assert other.ws.show(turn, "second") == f"{SECRET} 2".encode()


def test_leftovers_of_a_killed_merge_go_too(local):
    record(local, {"key": SECRET})
    (local.ws.places.scratch / "merge").mkdir()
    (local.ws.places.scratch / "merge" / "blob").write_text(SECRET)
    keeper().purge(local.root, "key")
    assert traces() == []


@pytest.mark.parametrize(
    ("path", "error"),
    [("typo", NotFoundError), (".", UsageError), ("../x", UsageError), ("a\0", UsageError)],
)
def test_a_wrong_path_is_refused(local, path, error):
    local.ws.save()
    with pytest.raises(error):
        keeper().purge(local.root, path)


def test_changes_are_still_recorded_after_a_purge(project):
    record(project, {"key": SECRET, "a": "old"})
    keeper().purge(project.root, "key")
    project.write({"a": "the user's"})
    project.ws.save()
    assert [file.path for file in project.ws.log()[1].files] == ["a"]
    assert project.ws.overview.notices() == []


@pytest.mark.parametrize("snapshot_between", [False, True])
def test_the_stat_cache_survives_without_the_content(local, snapshot_between):
    local.write({"keys/a": SECRET, "other": "other"})
    time.sleep(0.1)
    local.cli("save")
    keeper().purge(local.root, "keys")
    assert sql("SELECT 1 FROM caches") and traces() == []
    if snapshot_between:
        local.cli("save")
        assert traces() == []
    local.cli("purge", "--lift", "keys")
    assert local.ws.show(local.ws.save(), "keys/a") == SECRET.encode()


@pytest.mark.parametrize("through_a_link", [False, True])
def test_the_recorded_path_is_meant_although_its_folder_is_a_link_now(local, through_a_link):
    local.write({"conf/k": SECRET, "real/k": "another file"})
    first = local.ws.save()
    shutil.rmtree(local / "conf")
    (local / "conf").symlink_to("real")
    local.ws.save()
    alias = local.root.with_name("alias")
    alias.symlink_to(local.root)
    path = str(alias / "conf/k") if through_a_link else "conf/k"
    assert local.cli("show", first, path).out == SECRET
    assert local.json("purge", path, "--yes")["path"] == "conf/k"
    assert traces() == [] and local.ws.show(first, "real/k") == b"another file"
    assert local.json("purge", path, "--yes")["path"] == "conf/k"
    local.cli("purge", "--lift", path)


def test_a_path_that_was_never_recorded_goes_through_the_link(local):
    (local / "conf").symlink_to("real")
    turn = local.turn("mkdir real; echo first > real/k")
    assert local.cli("show", turn, "conf/k").out == "first\n"
    assert [entry.id for entry in local.ws.log("conf/k")] == [turn]
    assert keeper().purge(local.root, "conf/k").path == "real/k"


def test_the_names_inside_a_purged_folder_go(local):
    local.write({".gitignore": "*.local\n", "keys/other": "1"})
    turn = Agent(local).turn({f"keys/{SECRET}.local": "1", f"keys/{SECRET}/a": "1"})
    keeper().purge(local.root, "keys")
    assert [file.path for file in local.ws.history.entry(turn).uncovered] == ["keys"]
    assert traces() == []


def test_a_file_that_only_contains_the_secret_goes_on_request(local):
    local.write({".env": f"A={SECRET}\n"})
    local.turn("{ echo '#'; cat .env; } > notes")
    assert [c.path for c in keeper().purge(local.root, ".env", copies=True).copies] == ["notes"]
    assert traces() == []


def test_a_short_value_goes_from_prompts_and_notes(local):
    Agent(local).prompt("try otter here")
    local.ws.memory.write("Goal: ask about otter", session="agent")
    record(local, {".env": "PASSWORD=otter\n".encode("utf-16")})
    (local / ".env").unlink()
    keeper().purge(local.root, ".env")
    assert "otter" not in repr([sql(f"SELECT * FROM {t}") for t in ("entries", "ledger", "notes")])


@pytest.mark.parametrize("top", ["data", "data/deep", "data/deep/key"])
@pytest.mark.parametrize("script", ["echo 1 >> data/deep/key", "cp -r data bk", "rm -r data/deep"])
def test_copies_of_data_go(project, top, script):
    project.write({".gitignore": "data/\nbk/\n", "data/deep/key": SECRET, "data/other": "1"})
    project.turn(script)
    assert traces() and keeper().purge(project.root, top).versions
    assert traces() == []
    project.turn("touch more")
    assert traces() == [] and keeper().verify().ok
    project.cli("rollback", 1, "--yes", code=None)
    assert script.startswith("rm") or SECRET in project.read("data/deep/key")


def test_moved_data_goes_under_both_names_and_stays_on_the_disk(local):
    local.write({".gitignore": "data/\n", "data/a": SECRET})
    local.turn("mv data/a data/b")
    keeper().purge(local.root, "data/b")
    local.cli("rollback", "--yes", code=None)
    assert traces() == [] and local.read("data/b") == SECRET


def test_a_file_outside_the_workspace_goes(local, scratch_home):
    outside = scratch_home / "settings"
    outside.write_text(f"token={SECRET}\n")
    local.turn(f"echo more >> {outside}")
    assert traces() and keeper().purge(local.root, outside).path == str(outside)
    local.turn(f"echo again >> {outside}")
    assert traces() == []


def test_a_copy_of_settings_that_no_step_changed_goes(local, scratch_home):
    (scratch_home / ".npmrc").write_text(f"token={SECRET}\n")
    local.turn("true")
    assert traces()
    local.cli("purge", "--yes", scratch_home / ".npmrc")
    local.turn("true")
    assert traces() == []
