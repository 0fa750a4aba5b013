"""New versions of large files are stored as differences, which nothing else may notice."""

import itertools
import random
from contextlib import closing

import apsw
import pytest
from store_support import bytes_on_disk, corrupt, home, is_stored, keeper, sql

from backtrail.errors import DamagedObjectError
from backtrail.store.database import Database
from backtrail.store.deltas import MOST_READS
from backtrail.store.objects import Objects, digest_of


def stored():
    return sql("SELECT total(length(data)) FROM packs")[0][0]


def everything_readable():
    with closing(Database(home())) as database:
        objects = Objects(database)
        return b"".join(objects.unpack(pack) for (pack,) in sql("SELECT id FROM packs"))


def edited(content, chance, edits):
    """Overwrites, insertions and deletions, all over it."""
    for _ in range(edits):
        at = chance.randrange(len(content))
        content[at : at + chance.choice((0, 20, 300))] = chance.randbytes(chance.choice((0, 20)))
    return bytes(content)


def saved_versions(project, count, size=3_000_000, edits=30):
    chance = random.Random(1)
    content, versions = bytearray(chance.randbytes(size)), {}
    for _ in range(count):
        project.write({"large": (version := edited(content, chance, edits))})
        versions[project.ws.save()] = version
    return versions


@pytest.mark.parametrize("ignored", ["", "*.db"])
def test_row_updates_in_a_database_cost_about_what_changed(local, ignored):
    chance = random.Random(1)
    local.write({".gitignore": ignored})
    with closing(apsw.Connection(str(local / "app.db"))) as app, app:
        app.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, text)")
        rows = ((chance.randbytes(110).hex(),) for _ in range(210_000))
        app.executemany("INSERT INTO t (text) VALUES (?)", rows)
    sizes, versions = [], {}
    for _ in range(6):
        before = digest_of((local / "app.db").read_bytes())
        with local.ws.turn() as turn, closing(apsw.Connection(str(local / "app.db"))) as app, app:
            sizes.append(local.ws.status().store_bytes)
            rows = ((chance.randbytes(110).hex(), chance.randrange(210_000)) for _ in range(100))
            app.executemany("UPDATE t SET text = ? WHERE id = ?", rows)
        versions[turn] = before
    growth = [after - before for before, after in itertools.pairwise(sizes)]
    print("grew by", growth)
    assert (local / "app.db").stat().st_size > 48e6 and sizes[0] > 20e6
    assert max(growth) < 300_000
    for turn in list(versions)[::-2]:
        local.ws.rollback(turn)
        assert digest_of((local / "app.db").read_bytes()) == versions[turn]


@pytest.mark.parametrize("size", [350_000, 1_080_000, 3_000_000])
def test_chains_stay_short_and_every_version_comes_back(local, size):
    versions = saved_versions(local, 40, size)
    assert stored() < size + 40 * 15_000
    with closing(Database(home())) as database:
        for (digest,) in sql("SELECT digest FROM deltas"):
            assert len(Objects(database).bases_of([digest])) <= MOST_READS
    assert all(local.ws.show(save, "large") == content for save, content in versions.items())


def test_a_large_insertion_and_an_append_cost_their_own_size(local):
    chance = random.Random(2)
    content = bytearray(chance.randbytes(6_000_000))
    local.write({"large": content})
    local.ws.save()
    content[1_000_000:1_000_000] = chance.randbytes(700_000)
    local.write({"large": edited(content, chance, 10) + b"one more line\n"})
    local.ws.save()
    assert stored() < 6_700_000 + 600_000


@pytest.mark.parametrize("kept", [slice(-1, None), slice(1, None), slice(2, None, 3)])
def test_collection_frees_bases_without_growing_the_store(local, kept):
    versions = saved_versions(local, 12)
    staying = list(versions)[kept]
    for save in versions.keys() - staying:
        local.ws.recorder.delete_save(save)
    for thorough in (False, True):
        keeper().collect(thorough=thorough)
        assert all(local.ws.show(save, "large") == versions[save] for save in staying)
        assert stored() < 3_700_000
    assert keeper().verify().ok
    assert bytes_on_disk() < 4_300_000


@pytest.mark.parametrize("size", [300_000, 3_000_000])
def test_purged_bytes_do_not_survive_as_the_base_of_a_copy(local, size):
    secret, rest = b"the secret of the first version", random.Random(3).randbytes(size)
    local.write({"dump": rest[:1000] + secret + rest[1000:]})
    local.ws.save()
    for line in (b"", b"second", b"third"):
        local.write({"dump": line + rest})
        local.ws.save()
    local.write({"public": b"third" + rest})
    save = local.ws.save()
    assert sql("SELECT 1 FROM deltas") and secret in everything_readable()
    keeper().purge(local.root, "dump")
    assert secret not in everything_readable()
    assert all(secret not in file.read_bytes() for file in home().glob("store.db*"))
    assert local.ws.show(save, "public") == b"third" + rest


def test_a_damaged_base_is_reported_for_every_version_and_heals(local):
    versions = saved_versions(local, 3, size=300_000)
    first, _, last = versions.values()
    corrupt(first)
    found = keeper().verify()
    assert versions.keys() <= {one.entry for one in found.affected}
    assert not is_stored(last)
    assert local.ws.show(local.ws.save(), "large") == last


def test_nothing_is_built_on_a_damaged_version(local):
    [first] = saved_versions(local, 1, size=300_000).values()
    corrupt(first)
    local.write({"large": first + b"more"})
    assert local.ws.show(local.ws.save(), "large") == first + b"more"


def test_a_cycle_of_deltas_is_damage(local):
    last = max(saved_versions(local, 2, size=300_000))
    sql("UPDATE deltas SET bases = digest")
    with pytest.raises(DamagedObjectError):
        local.ws.show(last, "large")
    keeper().collect()
    assert not keeper().verify().ok
