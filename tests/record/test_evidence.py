"""What changes while a command runs is its own only by evidence."""

import os
import shlex
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress

import psutil
import pytest
from harness.commands import FILES, command_line
from harness.editors import EDITORS, Person
from harness.process import wait_until
from msgspec.structs import replace
from support import BACKTRAIL, GIT, Agent, changes_in, numbered

from backtrail.platform.process_activity import can_sample

needs_samples = pytest.mark.skipif(not can_sample(), reason="needs /proc/PID/io")
MIDDLE = 0.7
"""Seconds that put a moment well inside a step."""


class Gate:
    """Holds a script, which meanwhile does nothing at all."""

    def __init__(self, folder, name="gate"):
        self._path = folder / name
        os.mkfifo(self._path)
        # Spelled so that the command does not name it.
        self.wait = f"read _ < $(echo {self._path}) || true"

    @contextmanager
    def held(self):
        with self._path.open("w"):
            time.sleep(MIDDLE)
            yield
            time.sleep(MIDDLE)


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)


@contextmanager
def running(project, script):
    command = [BACKTRAIL, "run", "--", "sh", "-ec", script]
    with subprocess.Popen(command, cwd=project.root, stdout=subprocess.DEVNULL) as process:
        yield
    assert process.returncode == 0


def asked(plan):
    return {file.path for file in plan.files if file.conflict or file.unnamed}


def latest_turn(project):
    return next(entry for entry in project.ws.log() if entry.kind == "turn")


@needs_samples
@pytest.mark.parametrize(
    ("editor", "command"),
    [*zip(EDITORS, ["pytest", "make", "npm", "generator", "make"], strict=True)],
)
def test_a_save_during_a_real_command_stays(served, scratch_home, gate, editor, command):
    served.write(FILES)
    line = command_line(command, 0.3)
    with Person(served.root, scratch_home) as person:
        person.open(editor, "src/module1.py")
        with running(served, f"{line}; {gate.wait}; echo own > own"), gate.held():
            person.save("# mine")
        person.close()
    assert not any("module1" in path for path in changes_in(latest_turn(served)))
    assert "src/module1.py" not in asked(served.ws.rollback(on_conflict="force").plan)
    assert "# mine" in served.read("src/module1.py") and served.read("gen/version.txt") == "0\n"
    assert not (served / "own").exists() and not (served / "gen/model0.py").exists()


@needs_samples
@pytest.mark.parametrize("is_last", [True, False])
def test_a_commit_during_a_command_that_runs_git_stays(served, scratch_home, gate, is_last):
    commit = f"{shlex.join(GIT)} commit -q --allow-empty -m"
    served.git("init", "-q")
    served.git("commit", "-q", "--allow-empty", "-m", "start")
    script = f"git branch own; {gate.wait}; {'true' if is_last else commit + ' own'}"
    with Person(served.root, scratch_home) as person, running(served, script), gate.held():
        # The service looks at git twice a second.
        time.sleep(1.5)
        person.type(f"{commit} mine; echo $((6 * 7))")
        person.wait_for("42")
        time.sleep(1.5)
    served.ws.rollback()
    assert served.git("log", "--format=%s").split() == ["mine", "start"]
    assert "own" not in served.git("branch")


@needs_samples
def test_edits_new_files_and_deletions_stay_even_where_the_command_names_them(project, gate):
    project.write({"src/edited": "a\n", "doomed/x": "x\n", "shared": numbered()})
    with running(project, f"wc src/*; {gate.wait}; echo own > $(echo own)"), gate.held():
        project.write({"src/edited": "mine\n", "new/deep/file": "mine\n"})
    plan = project.ws.rollback().plan
    assert [file.path for file in plan.files] == ["own"] and not asked(plan)
    assert (project.read("src/edited"), project.read("new/deep/file")) == ("mine\n", "mine\n")
    with running(project, f"{gate.wait}; echo own > own"), gate.held():
        (project / "doomed/x").unlink()
    project.ws.rollback(on_conflict="skip")
    assert not (project / "doomed/x").exists() and not (project / "own").exists()


@needs_samples
def test_what_a_command_does_in_its_middle_is_its_own(served):
    served.write({"appended": "a\n", "deleted": "x\n", "moved": "m\n", "mode": "m\n"})
    acts = ["echo b >> appended", "rm deleted", "mv moved there", "chmod +x mode", ": > empty"]
    served.write({"work.sh": "".join(f"sleep 0.4; {act}\n" for act in acts) + "sleep 0.4\n"})
    before = served.tree()
    served.turn("eval sh $(echo work).sh")
    assert len(changes_in(latest_turn(served))) == 6
    served.ws.rollback(on_conflict="force")
    assert served.tree() == before


@needs_samples
def test_a_file_that_both_wrote_is_merged_or_asked_about(served, gate):
    served.write({"a": numbered()})
    with running(served, f"{gate.wait}; sed -i s/^9/own/ a"), gate.held():
        served.write({"a": numbered(l1="mine")})
    plan = served.ws.rollback(on_conflict="skip").plan
    assert served.read("a") == numbered(l1="mine", **({"l9": "own"} if asked(plan) else {}))


@needs_samples
def test_the_users_own_settings_stay(served, scratch_home, gate):
    (scratch_home / ".bashrc").write_text("old\n")
    with running(served, f"{gate.wait}; touch own"), gate.held():
        (scratch_home / ".bashrc").write_text("mine\n")
    served.ws.rollback()
    assert (scratch_home / ".bashrc").read_text() == "mine\n"


class TestWithoutSamples:
    @pytest.fixture(autouse=True)
    def as_on_macos(self, local):
        local.cli("config", "watch", "off")
        local.write({"a": "a\n"})

    def test_a_lone_change_in_the_middle_is_asked_about(self, local, gate):
        script = f"{gate.wait}; for n in $(seq 4); do echo $n > gen$n; done"
        with running(local, script), gate.held():
            local.write({"a": "whose\n"})
        assert asked(local.ws.rollback(on_conflict="skip").plan) == {"a"}
        assert set(local.tree()) == {"a"} and local.read("a") == "whose\n"

    @pytest.mark.parametrize("editor", ["vim", "vscode"])
    def test_an_editors_traces_are_enough(self, local, scratch_home, gate, editor):
        with Person(local.root, scratch_home) as person:
            with running(local, f"{gate.wait}; touch own"), gate.held():
                person.open(editor, "a")
                person.save("mine")
            assert changes_in(latest_turn(local)) == {"own": "added"}


class TestCallers:
    def test_a_block_owns_all_but_an_editors_own_files(self, project):
        with project.ws.turn() as turn:
            time.sleep(MIDDLE)
            project.write({"a": "x\n", ".b.swp": "x", ".#c": "x"})
            time.sleep(MIDDLE)
        assert changes_in(project.ws.history.entry(turn)) == {"a": "added"}

    @pytest.mark.parametrize("pid", [None, os.getpid()], ids=["no pid", "pid"])
    def test_a_caller_owns_what_it_writes_itself(self, project, pid):
        project.write({"old": "x\n", "gone": "x\n"})
        before, agent = project.tree(), Agent(project)
        agent.begin(command="make", pid=pid)
        time.sleep(MIDDLE)
        with (project / "old").open("a") as file:
            file.write("more\n")
        time.sleep(0.3)
        (project / "gone").unlink()
        time.sleep(MIDDLE)
        agent.end()
        project.ws.rollback()
        assert project.tree() == before

    def test_an_editors_files_that_a_command_deletes_come_back(self, local):
        local.write({"notes~": "draft\n", ".notes.swp": "unsaved\n"})
        before = local.tree()
        Agent(local).turn("find . -type f -delete")
        local.ws.rollback()
        assert local.tree() == before

    @pytest.mark.parametrize(
        ("given", "real"),
        [
            ("app.py", "src/app.py"),
            ("@src/app.py", "src/app.py"),
            ("@new/deep/b.py", "new/deep/b.py"),
            ("caf\u00e9 l'an.md", "cafe\u0301\u202fl\u2019an.md"),
            ("readme.md", "README.md"),
        ],
    )
    def test_an_edit_tool_owns_the_path_that_it_resolved(self, local, given, real):
        local.write({"other.py": "x\n"} | ({} if real.startswith("new") else {real: "old\n"}))
        before, agent = local.tree(), Agent(local)
        agent.begin(paths=(given,))
        local.write({real: "agent\n", "other.py": "mine\n"})
        agent.end()
        local.ws.rollback()
        assert local.tree() == before | {"other.py": local.tree()["other.py"]}
        assert local.read("other.py") == "mine\n"

    def test_hooks_own_what_changes_before_the_next_step_and_no_more(self, local):
        agent = Agent(local)
        turn = agent.begin(paths=("a", "b"), has_hooks=True).turn
        local.write({"a": "raw\n", "b": numbered()})
        agent.end()
        local.write({"a": "formatted\n", "other": "mine\n"})
        agent.begin(paths=("c",), has_hooks=True)
        local.write({"b": numbered(l1="mine"), "c": "x\n"})
        agent.end()
        local.ws.recorder.end_hooks(agent.session)
        others = {path for e in local.ws.log() if e.id != turn for path in changes_in(e)}
        assert others == {"other", "b"}

    def test_but_not_a_namesake_of_the_file_that_it_wrote(self, local):
        agent = Agent(local)
        turn = agent.begin(paths=("app.py",)).turn
        local.write({"app.py": "agent\n", "src/app.py": "mine\n"})
        agent.end()
        assert changes_in(local.ws.history.entry(turn)) == {"app.py": "added"}


SERVER = """
import http.server, os, sqlite3, sys, time
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        with sqlite3.connect(os.path.join(sys.argv[1], "dev.db")) as database:
            database.execute("INSERT INTO t VALUES (1)")
        database.close()
        name = ".env" if self.path == "/env" else "last-request.json"
        with open(os.path.join(sys.argv[1], name), "w") as file:
            file.write(str(time.time()))
        self.send_response(200)
        self.end_headers()
    def log_message(self, *_):
        pass
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""
CLIENT = "import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])"


class TestIgnoredFiles:
    @pytest.fixture(autouse=True)
    def ignored(self, project):
        project.write({".gitignore": "*.db*\n*.json\n.env\n", ".env": "A=1\n", "get.py": CLIENT})
        for name in ("dev.db", "other.db"):
            with closing(sqlite3.connect(project / name)) as database:
                database.execute("CREATE TABLE t (x)")
            os.utime(project / name, (0, 0))

    @contextmanager
    def server(self, project, cwd):
        command, env = [sys.executable, "-c", SERVER, project.root], {}
        with subprocess.Popen(command, cwd=cwd, env=env, stdout=subprocess.PIPE) as server:
            try:
                yield f"http://127.0.0.1:{int(server.stdout.readline())}"
            finally:
                server.kill()

    def rows(self, project, name):
        with closing(sqlite3.connect(project / name)) as database:
            return len(database.execute("SELECT * FROM t").fetchall())

    def test_a_servers_files_are_not_the_first_turns(self, project):
        with self.server(project, project.root) as url:
            get = f"{sys.executable} get.py {url}"
            project.turn(f"{get}; sleep 0.2; {get}; echo own > own; sleep 0.2; {get}")
            subprocess.run(get.split(), cwd=project.root, check=True)
            assert changes_in(latest_turn(project)) == {"own": "added"}
            project.ws.rollback()
        assert self.rows(project, "dev.db") == 4

    def test_a_scripts_changes_are_its_own_beside_a_server(self, project):
        script = (
            "import sqlite3; open('.env', 'a').write('B=2')\n"
            "with sqlite3.connect('dev.db') as db: db.execute('INSERT INTO t VALUES (1)')"
        )
        project.write({"migrate.py": script})
        with self.server(project, project.root):
            project.turn(f"{sys.executable} migrate.py")
            project.ws.rollback()
        assert (project.read(".env"), self.rows(project, "dev.db")) == ("A=1\n", 0)

    def test_and_so_are_those_that_it_has_a_daemon_make(self, project, tmp_path):
        with self.server(project, tmp_path) as url:
            project.turn(f"{sys.executable} get.py {url}/env")
        project.ws.rollback()
        assert (project.read(".env"), self.rows(project, "dev.db")) == ("A=1\n", 0)


@needs_samples
class TestBackground:
    def test_what_a_command_does_after_its_turn_is_the_turns(self, served, gate):
        served.write({"a": "a\n", "b": "b\n"})
        served.turn(f"({gate.wait}; rm a; echo late > $(echo late)) >/dev/null 2>&1 &")
        with gate.held():
            served.write({"b": "mine\n"})
        wait_until((served / "late").exists, str, 30)
        served.ws.rollback()
        assert set(served.tree()) == {"a", "b"} and served.read("b") == "mine\n"


class TestCommandsThatStillRun:
    @pytest.fixture
    def left(self, project):
        """Records a script that leaves a command running, and gives that command's process."""
        started = []

        def leave(script):
            project.write({"a": "a\n"})
            project.turn(f"(sleep 60; rm a) >/dev/null 2>&1 & {script}")
            [command] = project.json("rollback", "--dry-run")["running"]
            started.append(process := psutil.Process(command["pid"]))
            started.extend(wait_until(process.children, str, 30))
            return process

        yield leave
        for process in filter(is_alive, started):
            process.kill()

    def test_a_rollback_says_so_and_stops_nothing_unasked(self, project, left):
        process = left("touch own")
        assert "Still running" in project.cli("rollback", "--yes").out
        assert is_alive(process)

    def test_only_the_turns_own_are_stopped(self, project, left):
        with subprocess.Popen(["sleep", "60"], cwd=project.root) as mine:
            family = [process := left("true"), *process.children()]
            assert project.json("rollback", "--yes", "--stop-commands")["running"] == []
            assert mine.poll() is None
            mine.kill()
        assert not any(map(is_alive, family)) and project.read("a") == "a\n"

    def test_a_process_that_is_not_the_turns_is_never_stopped(self, project, left):
        left("true")
        [command] = project.ws.rollback(dry_run=True).plan.running
        with subprocess.Popen(["sleep", "60"], cwd=project.root) as mine:
            project.ws.recorder.stop_commands([replace(command, pid=mine.pid)])
            assert mine.poll() is None
            mine.kill()

    def test_a_terminal_is_asked(self, project, scratch_home, left):
        process = left("touch own")
        with Person(project.root, scratch_home) as person:
            home, service = (os.environ[f"BACKTRAIL_{name}"] for name in ("HOME", "SERVICE"))
            person.type(f"BACKTRAIL_HOME={home} BACKTRAIL_SERVICE={service} {BACKTRAIL} rollback")
            for question in ("Stop 1 command first?", "Go ahead?"):
                person.wait_for(question)
                person.type("y")
            person.wait_for("Rolled back")
        assert not is_alive(process) and set(project.tree()) == {"a"}


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_quick_step_owns_what_it_does_to_a_file_that_was_just_saved(served):
    agent = Agent(served)
    for act in ["mv a b", "rm a", "echo own >> a"] * 3:
        agent.prompt()
        served.write({"a": f"{time.time()}\n"})
        before = served.tree()
        agent.begin(command="work", pid=os.getpid(), writer="children")
        agent.run(f"sleep 0.03; {act}")
        agent.end()
        agent.stop()
        served.ws.rollback()
        assert served.tree() == before
