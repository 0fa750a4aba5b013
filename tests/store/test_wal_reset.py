"""SQLite before 3.51.3 loses commits if the WAL is reset just as a checkpoint starts.

A checkpoint reads the WAL's header, and only then looks at how much is left to copy. If a commit
starts the WAL again in between, it marks the new frames as copied, and they never are.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing

from backtrail.store.database import Database

# SQLite unmaps the database between those two moments, which gives the pause time to land.
CHECKPOINTER = """
import pathlib, sys
from backtrail.store.database import Database
database = Database(pathlib.Path(sys.argv[1]))
database.row("PRAGMA mmap_size = 1000000000")
while True:
    database.value("SELECT max(data) FROM ballast")
    print(flush=True)
    sys.stdin.readline()
    print(flush=True)
    database.checkpoint()
"""
ROUNDS = 60


def test_no_commit_is_lost_beside_a_paused_checkpoint(tmp_path):
    def commit(rows):
        with database.transaction():
            database.execute_many("INSERT INTO race VALUES (?)", [(os.urandom(5000),)] * rows)

    with closing(Database(tmp_path)) as database:
        database.execute("CREATE TABLE race (data BLOB)")
        database.execute("CREATE TABLE ballast (data BLOB)")
        with database.transaction():
            database.execute_many("INSERT INTO ballast VALUES (?)", [(bytes(5000),)] * 4000)
        database.checkpoint()
        command, pipe = [sys.executable, "-c", CHECKPOINTER, tmp_path], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as checkpointer:
            try:
                checkpointer.stdout.readline()
                for number in range(ROUNDS):
                    commit(12)
                    database.checkpoint()
                    checkpointer.stdin.write(b"\n")
                    checkpointer.stdout.readline()
                    time.sleep(number % 10 * 20e-6)
                    checkpointer.send_signal(signal.SIGSTOP)
                    os.waitpid(checkpointer.pid, os.WUNTRACED)
                    commit(1)
                    commit(1)
                    checkpointer.send_signal(signal.SIGCONT)
                    checkpointer.stdout.readline()
                    commit(30)
                    database.checkpoint()
                    commit(1)
            finally:
                checkpointer.kill()
    with closing(Database(tmp_path)) as database:
        assert database.value("SELECT count(*) FROM race") == 45 * ROUNDS
        assert database.value("PRAGMA integrity_check") == "ok"
