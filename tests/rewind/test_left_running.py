"""What a turn's background command destroys is never called kept, with samples or without."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager

import psutil
import pytest
from harness.process import wait_until
from support import Agent, Project


@pytest.fixture(params=["watching", "scanning", "no service"])
def data(request, tmp_path, scratch_home, monkeypatch):
    monkeypatch.setenv("BACKTRAIL_SERVICE", "off" if request.param == "no service" else "on")
    with Project(tmp_path / "project") as project:
        project.write({".gitignore": "data/\n", "data/a": "1,2\n", "data/b": "3,4,5\n", "s": "s"})
        if request.param == "scanning":
            project.cli("config", "watch", "false")
        yield project


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def left_running(project, script, record=Project.turn):
    """The script waits until the body has run. On leaving, it has ended."""
    gate, pid = (project.root.with_name(name) for name in ("gate", "pid"))
    os.mkfifo(gate)
    record(project, f"touch own; (cat {gate}; {script}) >/dev/null 2>&1 & echo $! > {pid}")
    try:
        yield
    finally:
        gate.write_text("")
        wait_until(lambda: has_ended(int(pid.read_text())), str, 30)


NAMED, UNNAMED = "rm data/a", "echo ZGF0YS9h | base64 -d | sh -c 'read x; eval rm $x'"


@pytest.mark.parametrize("script", [NAMED, UNNAMED, f"{UNNAMED}; sleep 1.5", "rm -r data"])
def test_without_a_copy_it_is_lost(data, script):
    data.cli("config", "data_budget_mb", "0")
    with left_running(data, script):
        pass
    result = data.json("rollback", "--yes", "--on-conflict", "force", code=3)
    assert "data/a" in [note["path"] for note in result["lost"]]
    assert not any(note["path"].startswith("data") for note in result["kept"])


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("script", [NAMED, UNNAMED])
def test_also_when_it_outlives_the_service(data, script, end):
    data.cli("config", "data_budget_mb", "0")
    with left_running(data, script):
        if service := data.json("status")["service"]:
            os.kill(service, end)
            wait_until(lambda: has_ended(service), str, 30)
    result = data.json("rollback", "--yes", "--on-conflict", "force", code=3)
    assert [note["path"] for note in result["lost"]] == ["data/a"]


def test_with_a_copy_what_it_names_comes_back(data):
    before = data.tree()
    with left_running(data, "rm data/a s"):
        pass
    data.cli("rollback", "--yes")
    assert data.tree() == before


def test_and_the_rest_at_least_when_asked(data):
    before = data.tree()
    with left_running(data, UNNAMED):
        pass
    if data.cli("rollback", "--yes", code=None).returncode:
        data.cli("rollback", "--yes", "--on-conflict", "force")
    assert data.tree() == before


@pytest.mark.parametrize("first", ["touch own", "true"])
def test_an_orphan_of_a_hosts_shell_counts_too(data, first):
    def record(project, script):
        # With no change to weigh, nothing else has the processes sampled before the step ends.
        script = script.replace("touch own", first)
        agent = Agent(project, "default")
        agent.prompt()
        agent.begin(command=script, pid=os.getpid(), writer="children")
        subprocess.run(["sh", "-c", script], cwd=project.root, start_new_session=True, check=True)
        agent.end()
        agent.stop()

    data.cli("config", "data_budget_mb", "0")
    with left_running(data, UNNAMED, record):
        pass
    assert [note["path"] for note in data.json("rollback", "--yes", code=3)["lost"]] == ["data/a"]


def test_one_that_was_over_before_the_service_ended_is_not_suspected(data):
    with left_running(data, "true"):
        pass
    data.turn("true")
    data.cli("stop")
    time.sleep(0.3)
    (data / "data/b").unlink()
    kept = data.json("rollback", "--yes")["kept"]
    assert [note["path"] for note in kept] == ["data/b"]


def test_the_users_edits_meanwhile_and_deletions_afterwards_are_kept(data):
    with left_running(data, "true"):
        data.write({"s": "mine"})
        data.cli("save")
    data.cli("save")
    # A deletion in the sample that saw the command end could be the command's.
    time.sleep(0.3)
    (data / "data/b").unlink()
    kept = data.json("rollback", "--yes")["kept"]
    assert {note["path"] for note in kept} == {"s", "data/b"}
