"""Upgrading a store that version 0.1 left in the middle of its work.

In the fixture, entry 1 is a save. Turn 2 changed `a` and `b`, made `new` and deleted `gone`, and
its rollback was killed once the journal was synced. Turn 3 has a step still open, which wrote `c`.
It also has a stat cache, notices, a remark and a host's fact.
"""

import itertools
import signal
import subprocess
import sys
import threading
from contextlib import closing

import apsw
import pytest
from store_support import home, install, keeper, sql

from backtrail.platform.identity import folder_identity
from backtrail.platform.locks import FileLock
from backtrail.store.database import FORMAT_VERSION, Database

KILLED_AT_STATEMENT = """
import itertools, os, pathlib, sys, apsw
from backtrail.store.database import Database
started = itertools.count()
def trace(event):
    if not event["trigger"] and next(started) == int(sys.argv[2]):
        os.kill(os.getpid(), 9)
def watch(connection):
    connection.trace_v2(apsw.SQLITE_TRACE_STMT, trace)
    # Uncommitted pages then reach the disk, as those of a large store do.
    connection.pragma("cache_spill", 1)
apsw.connection_hooks.append(watch)
Database(pathlib.Path(sys.argv[1]))
"""


@pytest.fixture
def interrupted(local):
    install("format-1-interrupted")
    local.write({"a": "a2\n", "b": "b2\n", "c": "c2\n", "new": "new\n"})
    for file in local.root.iterdir():
        file.chmod(0o644)
    root = bytes(local.root)
    identity = folder_identity(root)
    identity += "" if "@" in identity else f":{root.hex()}"
    sql("UPDATE workspaces SET path = ?, identity = ?", root, identity)
    return local


def texts(project):
    return {path: project.read(path) for path in project.tree()}


def dump():
    tables = sql("SELECT name, sql FROM sqlite_schema WHERE type = 'table'")
    return [(text, sql(f"SELECT * FROM {name}")) for name, text in tables]


def test_unfinished_work_is_finished(interrupted, monkeypatch):
    # The fixture's open step grows older with every run.
    monkeypatch.setattr("backtrail.record.observer._ABANDONED_AFTER", float("inf"))
    ws = interrupted.ws
    told = ws.overview.notices()
    assert {"An old notice about caf\udce9.", "Old trouble."} < set(told)
    assert texts(interrupted) == {"a": "a1\n", "b": "b1\n", "c": "c2\n", "gone": "gone\n"}
    assert "An old remark." in ws.history.entry(2).remarks
    assert ws.status().warning == "Old trouble."
    assert ws.history.entry(3).running
    ws.recorder.end_step("k", session="second")
    ws.recorder.end_turn("second")
    ws.redo()
    ws.rollback(3)
    assert texts(interrupted) == {"a": "a2\n", "b": "b2\n", "c": "c1\n", "new": "new\n"}
    assert keeper().verify().ok


def test_a_kill_leaves_the_old_store_whole(interrupted):
    before = dump()
    for statement in itertools.count(0, 3):
        command = [sys.executable, "-c", KILLED_AT_STATEMENT, home(), str(statement)]
        code = subprocess.run(command).returncode
        if sql("PRAGMA user_version") == [(FORMAT_VERSION,)]:
            break
        assert code == -signal.SIGKILL
        assert dump() == before
    assert statement > 15
    assert interrupted.ws.show(2, "gone", before=True) == b"gone\n"


@pytest.mark.parametrize("name", ["objects.lock", "upkeep.lock"])
def test_an_older_version_finishes_its_operation_and_can_begin_no_other(interrupted, name):
    (home() / "run").mkdir()
    openers = [threading.Thread(target=lambda: Database(home()).close()) for _ in range(3)]
    with closing(FileLock(home() / "run" / name)) as lock, lock.held(shared=True):
        for opener in openers:
            opener.start()
        openers[0].join(0.3)
        assert sql("PRAGMA user_version") == [(1,)]
    for opener in openers:
        opener.join()
    # The first queries that 0.1 makes once it has its locks.
    for query in ("SELECT state, head, epoch FROM workspaces", "SELECT id, size FROM packs"):
        with pytest.raises(apsw.SQLError, match="no such column"):
            sql(query)
    assert interrupted.ws.history.entry(2, steps=True).steps[0].text == "make"
