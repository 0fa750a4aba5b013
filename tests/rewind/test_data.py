"""Data comes back whatever destroyed it, and what cannot is reported as lost."""

import os
import random
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import apsw
import psutil
import pytest
from harness.process import wait_until
from support import BACKTRAIL, Agent, Project, changes_in, check_undo_and_redo

from backtrail.capture import limits

WIPE = """#include <stdio.h>
int main(void) { return remove("data/a.csv") || !fopen("data/deep/b.csv", "w"); }
"""


@pytest.fixture
def data(project):
    project.write({".gitignore": "data/\n.env\n*.db*\n*.log\nvideos/\n", "src/a": "a\n"})
    project.write({"data/a.csv": "1,2\n", "data/deep/b.csv": "3,4\n", ".env": "KEY=old\n"})
    return project


def lost(result):
    return {note["path"]: note["reason"] for note in result["lost"]}


def holding_process():
    """The one that this test's step started, known by its socket in this test's own folder."""
    [address] = Path(os.environ["BACKTRAIL_HOME"]).glob("run/data-*.hold")
    processes = psutil.process_iter(["cmdline"])
    [found] = [p for p in processes if str(address) in (p.info["cmdline"] or ())]
    return found.pid


def holders_of(root):
    found = []
    for process in psutil.process_iter():
        try:
            found += [f.path for f in process.open_files() if f.path.startswith(f"{root}/")]
        except psutil.Error:
            continue
    return found


@pytest.mark.parametrize(
    "script",
    [
        "make -s clean",
        "find -name '*.csv' -delete",
        "ls data/*.csv | xargs rm",
        'rm -rf "$(pwd)/data"',
        "echo x > link",
        f"{sys.executable} wipe.py",
        "./wipe",
    ],
)
def test_ignored_data_comes_back(data, script):
    data.write({"Makefile": "clean:\n\trm -rf data\n", "wipe.c": WIPE})
    data.write({"wipe.py": "import shutil\nshutil.rmtree('data')\nopen('.env', 'w').write('x')\n"})
    (data / "link").symlink_to("data/a.csv")
    if script == "./wipe":
        subprocess.run(["cc", "-o", "wipe", "wipe.c"], cwd=data.root, check=True)
    check_undo_and_redo(data, lambda: data.turn(script))


@pytest.mark.parametrize("knows_modes", [True, False], ids=["Linux", "macOS"])
def test_a_database_that_backtrail_is_still_copying_is_not_in_use(local, monkeypatch, knows_modes):
    def as_on_macos(process, listed=psutil.Process.open_files):
        return [SimpleNamespace(path=file.path, fd=file.fd) for file in listed(process)]

    if not knows_modes:
        monkeypatch.setattr(psutil.Process, "open_files", as_on_macos)
    local.write({".gitignore": "*.db\n", "dev.db": b"SQLite format 3\0old"})
    local.turn("echo new >> dev.db")
    with (local / "dev.db").open("r+b"):
        assert local.ws.rollback(dry_run=True).plan.conflicts
    with (local / "dev.db").open("rb"):
        local.ws.rollback()
    assert local.read("dev.db").endswith("old")


def test_a_migration_of_an_ignored_database_goes_back(data):
    with closing(sqlite3.connect(data / "dev.db")) as database, database:
        database.execute("CREATE TABLE users (x)")
        database.executemany("INSERT INTO users VALUES (?)", [(os.urandom(4000),)] * 2000)
    data.write(
        {"migrate.py": "import sqlite3\nsqlite3.connect('dev.db').execute('DROP TABLE users')"}
    )
    before = data.tree()
    data.turn(f"{sys.executable} migrate.py")
    data.cli("rollback", "--yes")
    assert data.tree() == before


def test_large_files_beyond_the_budget_are_held_and_rescued(data):
    data.cli("config", "data_budget_mb", "1")
    block = random.Random(0).randbytes(1_000_000)
    data.write({"videos/one.mp4": block * 120, "big.bin": block[1:] * 102, "tidy": "rm -r v* big*"})
    before = data.tree()
    data.turn("cat tidy | sh")
    assert holders_of(data.root) == []
    data.cli("rollback", "--yes")
    assert data.tree() == before


@pytest.mark.parametrize(
    "script", ["echo x > data/a.csv", "cp src/a data/a.csv", {"data/a.csv": "x"}]
)
def test_a_named_overwrite_is_copied_first_whatever_the_budget(data, script):
    data.cli("config", "data_budget_mb", "0")
    Agent(data).turn(script)
    assert data.ws.rollback().exit_code == 0
    assert data.read("data/a.csv") == "1,2\n"


def test_data_that_will_come_back_is_not_called_uncovered(data):
    data.cli("config", "data_budget_mb", "0")
    data.turn("echo x > data/a.csv")
    preview = data.cli("rollback", "--dry-run").out
    assert "data/a.csv  data" in preview and "not covered" not in preview
    assert "no copy to compare, modified: data/a.csv" in data.cli("diff", "--private").out


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(data):
    data.turn("touch -r data/a.csv t; echo 5,6 > data/a.csv; touch -r t data/a.csv")
    data.cli("rollback", "--yes")
    assert data.read("data/a.csv") == "1,2\n"


def test_later_edits_to_data_are_kept(data):
    data.write({"data/a.csv": "1\n2\n3\n4\n5\n"})
    data.turn("sed -i s/1/agent/ data/a.csv")
    data.write({"data/a.csv": "agent\n2\n3\n4\nuser\n"})
    data.cli("rollback", "--yes")
    assert data.read("data/a.csv") == "1\n2\n3\n4\nuser\n"


def test_a_folder_that_the_turn_began_to_ignore_goes_back(project):
    project.write({"notes/n.md": "mine\n", "notes/other.md": "other\n"})
    before, agent = project.tree(), Agent(project)
    turn = agent.turn({".gitignore": "notes/\n"}, "echo new > $(echo bm90ZXMvbi5tZA== | base64 -d)")
    assert set(changes_in(project.ws.history.entry(turn))) == {".gitignore", "notes/n.md"}
    project.ws.rollback()
    assert project.tree() == before


def test_a_folder_that_the_turn_excluded_is_mentioned(local):
    local.write({"notes/n.md": "mine\n"})
    Agent(local).turn({".backtrailignore": "notes/\n"})
    assert "notes became excluded" in local.ws.rollback().plan.remarks[0]


def test_a_rule_that_excludes_everything_goes_back(local):
    local.write({"notes/n.md": "mine\n"})
    before = local.tree()
    Agent(local).turn({".backtrailignore": "*\n"})
    local.ws.rollback()
    assert local.tree() == before


def test_what_a_turn_does_behind_its_own_exclusion_is_not_passed_over(project):
    project.write({f"notes/{name}": "mine\n" for name in ("changed", "deleted", "untouched")})
    project.turn("echo notes/ > .backtrailignore; echo new > notes/changed; rm notes/deleted")
    assert "notes/changed  it is excluded now" in project.cli("rollback", "--yes", code=3).out
    assert (project.read("notes/changed"), project.read("notes/deleted")) == ("new\n", "mine\n")
    project.cli("rollback", "1", "--yes", "--on-conflict", "force")
    assert project.read("notes/changed") == project.read("notes/untouched") == "mine\n"


def test_the_service_copies_data_in_the_background(served):
    served.write({".gitignore": "data/\n"} | {f"data/{n}": str(n) for n in range(450)})
    entry = served.ws.save()
    wait_until(lambda: served.cli("show", entry, "data/449", "--private", code=None).out, str, 30)
    assert served.ws.show(entry, "data/449", private=True) == b"449"


class TestLosses:
    @pytest.fixture(autouse=True)
    def no_copies(self, data):
        data.cli("config", "data_budget_mb", "0")
        data.turn("echo good > src/a")

    def test_an_overwrite_in_place_is_lost_and_the_good_turn_stays(self, data):
        data.turn("echo x > $(echo ZGF0YS9hLmNzdg== | base64 -d)")
        done = data.cli("rollback", "--yes", code=3)
        assert done.out.startswith("Lost") and "data_budget_mb" in done.out
        assert (data.read("src/a"), data.read("data/a.csv")) == ("good\n", "x\n")
        data.cli("rollback", "--yes")
        assert data.read("src/a") == "a\n"

    def test_a_new_time_alone_is_not_called_a_loss(self, data):
        data.turn("touch data/a.csv")
        out = data.cli("rollback", "--yes", code=3).out
        assert out.startswith("Perhaps") and "may be as it was" in out and "Lost" not in out

    @pytest.mark.skipif(sys.platform == "win32" or os.geteuid(), reason="needs root")
    @pytest.mark.parametrize("then", ["true", "mv data/a.csv data/z", "rm data/a.csv"])
    def test_a_new_owner_goes_back(self, data, then):
        was = (data / "data/a.csv").stat()
        data.turn(f"chown 12:34 data/a.csv; {then}")
        data.cli("rollback", "--yes")
        now = (data / "data/a.csv").stat()
        assert (now.st_uid, now.st_gid, data.read("data/a.csv")) == (
            was.st_uid,
            was.st_gid,
            "1,2\n",
        )

    @pytest.mark.parametrize("then", ["true", "rm -r node_modules/*"])
    def test_what_is_moved_among_dependencies_comes_back_once(self, data, then):
        (data / "node_modules").mkdir()
        turn = data.turn("mv data node_modules/")
        data.turn(then)
        data.cli("rollback", "--yes", turn)
        assert sorted(data.root.rglob("*.csv")) == [data / "data/a.csv", data / "data/deep/b.csv"]

    def test_a_write_that_hides_its_time_is_not_passed_over(self, data):
        write = "p = 'da' + 'ta/a.csv'; s = os.stat(p); print(9, end='', file=open(p, 'r+'))"
        data.write({"tag.py": f"import os; {write}; os.utime(p, ns=(0, s.st_mtime_ns))"})
        data.turn(f"{sys.executable} tag.py")
        assert list(lost(data.json("rollback", "--yes", code=3))) == ["data/a.csv"]

    def test_what_changes_no_content_earns_no_word(self, data):
        turn = data.turn("chmod -R u+r data")
        data.turn("ln data/a.csv data/twin")
        data.turn("rm data/twin; echo new > src/a")
        data.cli("rollback", "--yes", turn)

    def test_two_names_of_one_file_come_back(self, data):
        os.link(data / "data/a.csv", data / "data/twin.csv")
        before = data.tree()
        data.turn("rm -r data")
        data.cli("rollback", "--yes")
        assert data.tree() == before

    def test_without_room_a_deletion_is_lost_and_a_copy_of_it_stays(self, data):
        data.cli("config", "rescue_disk_percent", "0")
        data.turn("cp data/a.csv copy; rm data/a.csv")
        result = data.json("rollback", "--yes", code=3)
        assert "disk space" in lost(result)["data/a.csv"]
        assert data.read("copy") == "1,2\n"

    def test_an_excluded_file_is_lost_and_not_called_left(self, data):
        data.write({".backtrailignore": "tape\n", "tape": "t"})
        data.turn("rm tape")
        done = data.cli("rollback", "--yes", code=3)
        assert "excluded" in done.out and "left as they are" not in done.out.lower()
        assert data.read("src/a") == "good\n"

    def test_a_kill_between_the_deletion_and_the_rescue_is_a_loss(self, data):
        agent = Agent(data, "default")
        agent.prompt()
        agent.begin(command="make")
        holder = psutil.Process(data.ws.status().service or holding_process())
        (data / "data/a.csv").unlink()
        holder.kill()
        wait_until(lambda: not holders_of(data.root), str, 30)
        agent.end()
        agent.stop()
        assert "not held" in lost(data.json("rollback", "--yes", code=3))["data/a.csv"]


def test_with_few_descriptors_files_are_held_elsewhere_or_copied(project):
    project.write({".gitignore": "data/\n"} | {f"data/{n}": str(n) for n in range(4200)})
    before = project.tree()
    subprocess.run(
        [BACKTRAIL, "run", "--", "sh", "-c", "test $(ulimit -n) = 256 && find data -delete"],
        cwd=project.root,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
        check=True,
    )
    project.cli("rollback", "--yes")
    assert project.tree() == before


def test_a_vast_ignored_folder_is_left_unwatched_and_the_rest_is_recorded(local, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILES", 20)
    local.write({".gitignore": "data/\n", "a": "a"} | {f"data/d/{n}": "old" for n in range(30)})
    agent = Agent(local)
    agent.turn("echo new > a")
    assert (local.ws.rollback().exit_code, local.read("a")) == (0, "a")
    status = local.ws.status()
    assert status.unprotected_files == 0 and "Nothing in data has a copy" in status.data_problem
    agent.turn("echo new > data/d/1")
    assert (local.ws.rollback().exit_code, local.read("data/d/1")) == (0, "old")
    agent.turn("ls | grep data | xargs rm -r")
    assert [note.path for note in local.ws.rollback().plan.lost] == ["data"]


def test_holding_does_not_get_in_a_commands_way(data):
    data.cli("config", "data_budget_mb", "0")
    data.write({"data/tool": "#!/bin/sh\n"})
    before = data.tree()
    data.turn("gzip data/a.csv; chmod +x data/tool; data/tool; rm -r data/deep")
    data.cli("rollback", "--yes")
    assert data.tree() == before


def test_a_dev_servers_database_and_log_are_not_rolled_back(data):
    server = (
        "import sqlite3, sys\n"
        "db = sqlite3.connect('dev.db', isolation_level=None)\n"
        "db.executescript('PRAGMA journal_mode=WAL; CREATE TABLE hits (x)')\n"
        "out = open('data/out.txt', 'w')\n"
        "for line in sys.stdin:\n"
        "    db.execute('INSERT INTO hits VALUES (1)')\n"
        "    print('hit', file=out, flush=True)\n"
        "    with open('server.log', 'a') as log: log.write('hit\\n')\n"
        "    print(flush=True)\n"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", server], cwd=data.root, **pipes) as process:

        def hit():
            process.stdin.write(b"\n")
            process.stdout.readline()

        hit()
        agent = Agent(data)
        turn = agent.prompt()
        agent.begin(command="npm test")
        hit()
        data.write({"src/a": "agent\n", "data/a.csv": "agent\n"})
        agent.end()
        agent.stop()
        assert set(changes_in(data.ws.history.entry(turn))) == {"src/a", "data/a.csv"}
        assert data.ws.rollback().exit_code == 0
    assert data.read("server.log") == data.read("data/out.txt") == "hit\nhit\n"


class TestRebuildable:
    @pytest.fixture(autouse=True)
    def node(self, local):
        local.write({".gitignore": "dist/\nnode_modules/\nvenv/\n", "package.json": "{}", "a": "a"})
        local.write({"package-lock.json": "1", "node_modules/x/i.js": "1", "dist/app.js": "1"})

    def test_an_upgrade_names_the_command_that_reinstalls(self, local):
        local.turn(
            "echo 2 > package-lock.json; echo 2 > node_modules/x/i.js; mkdir -p n/__pycache__"
        )
        out = local.cli("rollback", "--yes").out
        assert "`npm ci`" in out and out.count("pycache") == 1 and "Kept" not in out

    @pytest.mark.parametrize(("path", "advice"), [("node_modules", "npm ci"), ("dist", "Build it")])
    def test_deleting_it_is_a_turn_of_its_own(self, local, path, advice):
        local.turn("echo good > a")
        local.turn(f"rm -r {path}")
        assert advice in local.cli("rollback", "--yes").out
        assert local.read("a") == "good\n"

    def test_turns_that_did_nothing_are_passed_over_and_not_shown(self, local):
        local.turn("echo bad > a")
        local.turn("mkdir __pycache__ venv; touch venv/pyvenv.cfg")
        local.turn("true")
        assert [subject.id for subject in local.ws.rollback().plan.subjects] == [1]
        assert local.read("a") == "a"


@pytest.mark.parametrize("path", ["data/a.csv", "../app.db"])
@pytest.mark.parametrize("script", ["echo x >> {}", "./migrate {}"])
def test_a_named_file_that_may_be_changed_in_place_is_copied_first(local, path, script):
    local.cli("config", "data_budget_mb", "0")
    content = bytes(20_000_000)
    local.write({".gitignore": "data/\n", path: content})
    shutil.copy(shutil.which("tee"), local / "migrate")
    local.turn(script.format(path) + " < /dev/null")
    assert (local / path).read_bytes() != content
    local.cli("rollback", "--yes")
    assert (local / path).read_bytes() == content


def test_a_sparse_file_comes_back_sparse(local):
    local.write({".gitignore": "data/\n", "data/disk.img": "start"})
    os.truncate(local / "data/disk.img", 40_000_000)
    before = local.tree()
    local.turn("rm data/disk.img")
    local.cli("rollback", "--yes")
    assert local.tree() == before
    assert (local / "data/disk.img").stat().st_blocks * 512 < 4_000_000


@pytest.mark.parametrize("path", ["run.log", "logs/results.csv"])
def test_a_log_that_a_program_overwrites_with_more_goes_back(project, path):
    project.write({".gitignore": "*.log\nlogs/\n", path: "a week of results\n"})
    project.write({"Makefile": f"again:\n\tseq 100 > {path}\n"})
    project.turn("make -s again")
    project.cli("rollback", "--yes")
    assert project.read(path) == "a week of results\n"


@pytest.mark.parametrize("folder", ["app", "data/app", "../app"])
def test_own_work_inside_a_virtual_environment_comes_back(local, folder):
    own = {f"{folder}/main.py": "mine", f"{folder}/pkg/lib/util.py": "mine too"}
    local.write({".gitignore": "data/\n", f"{folder}/pyvenv.cfg": "", f"{folder}/lib/dep.py": ""})
    local.write(own)
    local.turn(f"rm -r {folder}")
    local.cli("rollback", "--yes")
    assert {path: local.read(path) for path in own} == own
    assert not (local / folder / "lib").exists()


TAG = "echo 'Signature: 8a477f597d28d172789f06886806bc55' > {0}/CACHEDIR.TAG"


@pytest.mark.parametrize(
    ("folder", "script"),
    [
        *((folder, TAG) for folder in ("data", "notes", "../photos")),
        *((folder, "mkdir {0}/conda-meta") for folder in ("data", "../photos")),
        *((folder, "touch {0}/pyvenv.cfg") for folder in ("data", "notes")),
        ("dist", "echo {{}} > package.json; chmod 750 dist"),
    ],
)
def test_a_marker_that_comes_later_does_not_end_protection(project, folder, script):
    project.write({".gitignore": "data/\ndist/\n", f"{folder}/lib/a": "a"})
    project.turn("sleep 0.05; " + script.format(folder))
    project.write({f"{folder}/lib/b": "b"})
    for _ in range(2):
        project.turn(f"rm -r {folder}")
        project.cli("rollback", "--yes")
        assert [project.read(f"{folder}/lib/{name}") for name in "ab"] == ["a", "b"]
        project.cli("stop")


def test_data_that_was_tagged_for_backup_tools_long_ago_is_protected(data):
    Agent(data).run("sleep 0.05; " + TAG.format("data"))
    data.turn("rm -r data")
    data.cli("rollback", "--yes")
    assert data.read("data/a.csv") == "1,2\n"


def test_a_repository_in_an_ignored_folder_comes_back_with_its_history(data):
    Agent(data).run("cd data; git init -q .; git add .; git commit -qm unpushed")
    data.turn("ls | grep data | xargs rm -rf")
    data.cli("rollback", "--yes")
    assert "unpushed" in data.git("-C", "data", "log")
    assert data.git("-C", "data", "status", "--short") == ""


def test_a_database_that_was_moved_on_does_not_come_back_as_a_second_copy(data):
    data.write({"a.db": "rows"})
    turn = data.turn("mv a.db b.db")
    data.turn("mv b.db c.db")
    assert "moved to c.db" in data.cli("rollback", "--yes", "--only", turn, code=3).out
    assert not (data / "a.db").exists()


def test_each_lost_file_is_named_and_the_work_grows_with_their_number(local, monkeypatch):
    ticks = []

    def count_instructions(connection):
        connection.set_progress_handler(lambda: bool(ticks.append(1)), 100)

    def work_for(count):
        with Project(local.root.parent / str(count)) as project:
            files = {f"data/{size}": "x" * size for size in range(1, count + 1)}
            # Backwards, so that no parser can tell which files to copy first.
            script = "for name in data/*; do : > $name; done"[::-1]
            project.write(files | {".gitignore": "data/\n", "empty": script})
            project.turn("rev empty | sh")
            ticks.clear()
            plan = project.ws.rollback(dry_run=True).plan
            assert {note.path for note in plan.lost} == set(files)
            return len(ticks)

    monkeypatch.setattr(apsw, "connection_hooks", [count_instructions])
    local.cli("config", "data_budget_mb", "0")
    assert 0 < work_for(800) < 6 * work_for(200)
