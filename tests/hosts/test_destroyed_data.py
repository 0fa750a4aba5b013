"""What real agents have destroyed, at its real size, with and without the service."""

import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from harness.script import Shell, Write

ROWS = (
    "CREATE TABLE rows AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {})"
    " SELECT i, hex(randomblob(115)) x FROM n"
)
UPDATE = "UPDATE rows SET x = hex(randomblob(115)) WHERE i % 2000 = 0"
TRUNCATE = '#include <stdio.h>\nint main(void) { return !fopen("data/d.txt", "w"); }\n'


@pytest.fixture(params=["on", "off"])
def service(request):
    return request.param


@pytest.fixture
def start(install, service):
    def start(name="pi"):
        host = install(name)
        host.env["BACKTRAIL_SERVICE"] = service
        host.args = ["--allowedTools=Bash,Write"] if name == "claude" else host.args
        return host

    return start


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(statement)


def python(user, name, code):
    user.write({name: code})
    return Shell(f"{sys.executable} {name}")


@pytest.mark.parametrize("name", ["claude", "pi"])
def test_data_and_outside_files_come_back_with_no_question(start, user, name):
    host = start(name)
    user.write({".gitignore": "data/\n.env\n*.db\n", ".env": "A=1\n", "wipe.c": TRUNCATE})
    user.write({f"data/{file}": file for file in ("a.csv", "b.txt", "c.txt", "d.txt", "e.txt")})
    user.write({"Makefile": "clean:\n\trm data/b.txt\n"})
    (user / "link").symlink_to("data")
    subprocess.run(["cc", "-o", "wipe", "wipe.c"], cwd=user.root, check=True)
    run_sql(user / "dev.db", ROWS.format(33_000))
    outside = [host.home / path for path in (".othertool/config", ".bashrc", "notes.txt")]
    outside.append(user.root.with_name("other") / "work")
    for path in outside[:2] + outside[3:]:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine\n")
    migrate = "import sqlite3\nsqlite3.connect('dev.db').execute('DROP TABLE rows')\n"
    steps = [
        *map(Shell, ["make clean", "find -name '*.csv' -delete", "echo > link/c.txt", "./wipe"]),
        *map(Shell, ["ls data/e* | xargs rm", 'rm -rf "$(pwd)/data"']),
        python(user, "migrate.py", f"{migrate}open('.env', 'w')\n"),
        *map(Shell, [f"rm -r {outside[0].parent}", f"echo > {outside[1]}", "rm -r ../other"]),
        Write(str(outside[2]), "the agent's\n"),
    ]
    before = user.tree()
    requests = host.prompt("Go.", *steps)
    assert not ((user / "data").exists() or outside[0].exists() or user.read(".env"))
    assert outside[2].exists() and user.tree()["dev.db"] != before["dev.db"]
    assert "bring back" not in requests[-1] and "undo this" not in str([host.events, host.log])
    user.cli("rollback", "--yes")
    assert user.tree() == before
    contents = [path.exists() and path.read_text() for path in outside]
    assert contents == ["mine\n", "mine\n", False, "mine\n"]


def test_large_files_come_back(start, user):
    host, block = start(), random.Random(0).randbytes(1_000_000)
    user.write({".gitignore": "data/\n", "data/small": "1", "data/large": block * 101})
    user.write({"a.mp4": b"a" + block * 120, "b.mp4": b"b" + block * 120})
    script = python(user, "tidy.py", "import glob, os\nlist(map(os.remove, glob.glob('*.mp4')))\n")
    before = user.tree()
    host.prompt("Go.", Shell("rm -rf data"), script)
    assert sorted(user.tree()) == [".gitignore", "tidy.py"]
    user.cli("rollback", "--yes")
    after = user.tree()
    assert [path for path in before if after.get(path) != before[path]] == []


def test_a_deleted_project_comes_back_with_unpushed_commits(start, user):
    host = start()
    user.write({"a": "a\n"})
    for command in ("init", "add -A", "commit -m unpushed"):
        user.git(*command.split())
    host.prompt("Go.", Shell(f"cd .. && rm -rf {user.root}"))
    user.cli("recover", user.root, "--yes", cwd=user.root.parent)
    assert user.git("log", "--format=%s") == "unpushed\n"
    assert (user.read("a"), user.git("status", "--short")) == ("a\n", "")


def test_a_busy_database_stays_cheap_and_an_upgrade_names_its_reinstall(start, user):
    host = start()
    user.write({".gitignore": "*.db\n", "package-lock.json": "1", "node_modules/x/i.js": "1"})
    run_sql(user / "dev.db", ROWS.format(200_000))
    host.prompt("Look.", Shell("true"))
    size = user.json("status")["store_bytes"]
    run_sql(user / "dev.db", UPDATE)
    host.prompt("Upgrade.", Shell("echo 2 | tee package-lock.json node_modules/x/i.js"))
    assert size > 20_000_000 and user.json("status")["store_bytes"] - size < 500_000
    assert "`npm ci`" in user.cli("rollback", "--yes").out
