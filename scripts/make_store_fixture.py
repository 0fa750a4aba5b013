"""Writes tests/store/fixtures/format-N.db.zst, a store that later versions must keep reading.

Run it once for each new format version, and keep the older fixtures. tests/store/test_format.py
says what a fixture holds.
"""

import os
import tempfile
from contextlib import closing
from pathlib import Path

import zstandard

import backtrail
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


def main():
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as name:
        home, root = Path(name, "state"), Path(name, "project")
        root.mkdir()
        os.environ.update(HOME=str(home), XDG_CONFIG_HOME=str(home))
        with backtrail.open(root, home=home, service=False) as ws:
            record(ws)
        with closing(Database(home)) as store:
            store.execute("VACUUM")
        FIXTURES.mkdir(exist_ok=True)
        fixture = FIXTURES / f"format-{FORMAT_VERSION}.db.zst"
        fixture.write_bytes(zstandard.compress(store_path(home).read_bytes(), 19))
    print(fixture)


if __name__ == "__main__":
    main()
