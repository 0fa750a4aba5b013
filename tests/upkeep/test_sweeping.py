"""The collector is stopped between marking and deleting, while a writer does its worst."""

import random
import time

import pytest
from store_support import is_stored, keeper, record, sql
from support import Agent

from backtrail.store.objects import digest_of
from backtrail.upkeep import sweep as sweeping


@pytest.fixture
def before_the_lock(monkeypatch):
    def arrange(action):
        lock, actions = sweeping.Database.excluding_users, [action]

        def excluding_users(database):
            while actions:
                actions.pop()()
            return lock(database)

        monkeypatch.setattr(sweeping.Database, "excluding_users", excluding_users)

    return arrange


def orphan(project, files):
    record(project, files, "gone")
    record(project, dict.fromkeys(files), "gone")
    sql("DELETE FROM entries")


@pytest.mark.parametrize("size", [100, 3_000_000])
def test_an_orphan_that_is_reused_meanwhile_stays(local, before_the_lock, size):
    reused, turns = random.randbytes(size), []
    orphan(local, {"a": reused, "b": "never reused"})
    before_the_lock(lambda: turns.append(record(local, {"again": reused})))
    keeper().collect()
    assert local.ws.show(turns[0], "again") == reused
    assert not is_stored(b"never reused")
    assert keeper().verify().ok


def test_a_tree_that_is_healed_meanwhile_keeps_its_files(local, before_the_lock):
    local.write({"folder/a": "inside"})
    save = local.ws.save()
    sql("DELETE FROM objects WHERE digest != ?", digest_of(b"inside"))
    assert not keeper().verify().ok
    before_the_lock(local.ws.save)
    keeper().collect()
    assert local.ws.show(save, "folder/a") == b"inside"


def test_a_file_with_the_bytes_of_a_tree_does_not_hide_that_tree(local):
    local.write({"folder/a": "inside"})
    save = local.ws.save()
    for (digest,) in sql("SELECT digest FROM objects WHERE digest != ?", digest_of(b"inside")):
        local.write({digest.hex(): local.ws.history.chunk(digest)})
    (local / "folder/a").unlink()
    local.ws.save()
    sql("DELETE FROM entries WHERE kind = 'outside'")
    keeper().collect()
    assert local.ws.show(save, "folder/a") == b"inside"


def test_a_crowded_folder_and_named_ignored_files_survive(local):
    local.write({".gitignore": "data/\n", "data/x": "ignored but named"})
    local.write({f"many/{n}": f"content {n}" for n in range(400)})
    before = local.tree()
    local.turn("rm -r data many")
    local.ws.save()
    keeper().collect()
    local.ws.rollback()
    assert local.tree() == before


def test_a_snapshot_taken_during_a_step_stays_for_the_entry_that_it_may_become(local):
    agent = Agent(local)
    agent.prompt()
    agent.begin(command="waits for permission")
    local.write({"mine": "the user's"})
    local.ws.log()
    time.sleep(0.1)
    started = time.time()
    local.write({"theirs": "the agent's"})
    local.ws.log()
    keeper().collect()
    agent.end(started=started)
    [outside] = [entry.id for entry in local.ws.log() if entry.kind == "outside"]
    assert local.ws.show(outside, "mine") == b"the user's"
