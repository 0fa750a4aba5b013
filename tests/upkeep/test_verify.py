import random

from store_support import corrupt, home, keeper, record, sql


def test_names_the_entries_and_the_next_snapshot_heals(project):
    content = random.randbytes(5000)
    record(project, {"other": "unaffected"})
    turn = record(project, {"folder/a": content})
    assert "intact" in project.cli("verify").out
    corrupt(content)
    assert f"entry {turn}: folder/a" in project.cli("verify", code=1).out
    assert [affected.entry for affected in keeper().verify().affected] == [turn]
    project.ws.save()
    assert keeper().verify().ok
    assert project.ws.show(turn, "folder/a") == content


def test_a_corrupt_object_is_skipped_and_its_file_kept(local):
    old = random.randbytes(5000)
    local.write({"a": old, "b": "old"})
    record(local, {"a": "new", "b": "new"})
    corrupt(old)
    done = local.cli("rollback", "--yes", code=3)
    assert "missing from the store" in done.out + done.err
    assert (local.read("a"), local.read("b")) == ("new", "old")


def test_a_file_whose_stored_copy_is_corrupt_is_stored_again_before_it_is_replaced(local):
    new = random.randbytes(5000)
    record(local, {"a": new})
    corrupt(new)
    local.ws.rollback()
    local.ws.redo()
    assert (local / "a").read_bytes() == new


def test_lost_packs_and_chunks_heal_too(local):
    content = random.randbytes(3_000_000)
    turn = record(local, {"large": content})
    sql("DELETE FROM packs WHERE id = 2")
    assert [affected.paths for affected in keeper().verify().affected] == [["large"]]
    sql("UPDATE packs SET data = 'not a frame'")
    assert [affected.paths for affected in keeper().verify().affected] == [["large", "."]]
    local.ws.save()
    assert keeper().collect().live and keeper().verify().ok
    assert local.ws.show(turn, "large") == content


def test_a_broken_database_is_explained(local):
    local.turn("echo a > a")
    [(page,)] = sql("SELECT rootpage FROM sqlite_schema WHERE name = 'objects'")
    with (home() / "store.db").open("r+b") as file:
        file.seek((page - 1) * 8192)
        file.write(b"\xff" * 4096)
    assert "backtrail verify" in local.cli("rollback", "--yes", code=1).err
    assert "move store.db" in local.cli("verify", code=1).out
    assert local.read("a") == "a\n"
