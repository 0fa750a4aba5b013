"""Writes tests/store/fixtures/format-N*.db.zst, stores that later versions must keep reading.

Run it once for each new format version, and keep the older fixtures. tests/store/test_format.py
says what they hold.
"""

import os
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import zstandard

import backtrail
from backtrail.memory.conversation import AgentReply
from backtrail.store.database import FORMAT_VERSION, Database, store_path

FIXTURES = Path(__file__).resolve().parents[1] / "tests" / "store" / "fixtures"


def record(ws):
    root = ws.root
    (root / "crowded").mkdir()
    for number in range(200):
        (root / "crowded" / str(number)).write_text(f"{number}\n")
    (root / "empty").mkdir(0o750)
    (root / "link").symlink_to("main.py")
    (root / "large").write_text("".join(f"line {number}\n" for number in range(150_000)))
    (root / os.fsdecode(b"caf\xe9")).write_bytes(b"latin-1\r\n")
    (root / ".gitignore").write_text(".env\n")
    (root / ".env").write_text("MODE=test\n")
    (root / ".env").chmod(0o600)
    (root / "main.py").write_text("one\n")
    ws.save("start")
    with ws.turn("Rename the rate limiter", session="first", command="make rename"):
        (root / "main.py").write_text("two\n")
        (root / "crowded" / "7").unlink()
    ws.memory.write("Goal: ship the rate limiter", session="first", keywords=["上下文压缩"])
    with ws.turn("Try a token bucket", session="first"):
        (root / "main.py").write_text("three\n")
    ws.rollback(reason="too slow")
    (root / "mine.txt").write_text("the user's\n")
    ws.save("end")


def record_repository(ws):
    """What format 1 had no place for: git's state, data, replies and pins."""

    def run(line):
        subprocess.run(line, shell=True, cwd=ws.root, check=True)

    run("git init -qb main && git config user.name Test && git config user.email t@example.invalid")
    run("echo /data > .gitignore && echo one > main.py && git add . && git commit -qm one")
    run("git branch spare && echo stashed > main.py && git stash -q && mkdir data")
    (ws.root / "data" / "rows").write_text("".join(f"row {n}\n" for n in range(50_000)))
    (ws.root / "data" / "old").write_text("rescued\n")
    ws.save("start")
    line = "echo two > main.py && git commit -qam two && git branch -qD spare && git stash drop -q"
    line += " && rm data/old && echo added >> data/rows"
    with ws.turn("Tidy up", session="first", command=line):
        run(line)
    ws.memory.add("first", [AgentReply("The sliding window was too slow.")])
    ws.memory.remember("Never push to main.")
    with ws.turn("Look around", session="first", command="make"):
        pass


def write_fixture(name, recording):
    with tempfile.TemporaryDirectory() as scratch:
        home, root = Path(scratch, "state"), Path(scratch, "project")
        root.mkdir()
        os.environ.update(HOME=str(home), XDG_CONFIG_HOME=str(home))
        with backtrail.open(root, home=home, service=False) as ws:
            recording(ws)
        with closing(Database(home)) as store:
            store.execute("VACUUM")
        fixture = FIXTURES / f"{name}.db.zst"
        fixture.write_bytes(zstandard.compress(store_path(home).read_bytes(), 19))
    print(fixture)


def main():
    os.umask(0o022)
    write_fixture(f"format-{FORMAT_VERSION}", record)
    write_fixture(f"format-{FORMAT_VERSION}-repository", record_repository)


if __name__ == "__main__":
    main()
