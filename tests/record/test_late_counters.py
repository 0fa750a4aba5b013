"""A step's write may show in its counters only after the file has changed."""

import os
import subprocess
import sys
import time

import psutil
import pytest
from harness.process import wait_until
from support import Agent

from backtrail.platform import process_activity
from backtrail.platform.process_activity import Level, ProcessSampler, can_sample

pytestmark = pytest.mark.skipif(not can_sample(), reason="needs /proc/PID/io")


def test_a_child_that_ends_during_a_sample_has_its_last_write_in_it(tmp_path, monkeypatch):
    script = "sh -c 'read _; echo x > file'; read _"
    with subprocess.Popen(["sh", "-c", script], cwd=tmp_path, stdin=subprocess.PIPE) as parent:
        wait_until(psutil.Process(parent.pid).children)
        child = psutil.Process(parent.pid).children()[0].pid
        sampler, read_clock = ProcessSampler(bytes(tmp_path), ()), process_activity._cpu
        sampler.add_agent(parent.pid)
        time.sleep(0.2)
        sampler.sample(time.time())

        def end_child_first(pid):
            if pid == child:
                os.write(parent.stdin.fileno(), b"\n")
                wait_until(lambda: not psutil.pid_exists(child))
            return read_clock(pid)

        monkeypatch.setattr(process_activity, "_cpu", end_child_first)
        levels = {activity.process.pid: activity.level for activity in sampler.sample(time.time())}
    assert levels[child] >= Level.CALLED_WRITE


PARENT = """
import os, signal, subprocess
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
subprocess.call(["sh", "-c", "for n in 1 2 3 4; do echo x > $n; done; touch ready; read _"])
os.read(0, 1)
os.write(os.open("last", os.O_CREAT | os.O_WRONLY), b"x")
open("done", "w")
os.read(0, 1)
"""


def test_counters_that_a_parent_never_gains_do_not_hide_its_next_write(tmp_path):
    command = [sys.executable, "-c", PARENT]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE) as parent:
        sampler = ProcessSampler(bytes(tmp_path), ())
        sampler.add_agent(parent.pid)
        wait_until((tmp_path / "ready").exists)
        sampler.sample(time.time())
        os.write(parent.stdin.fileno(), b"\n")
        wait_until(lambda: not psutil.Process(parent.pid).children())
        sampler.sample(time.time())
        os.write(parent.stdin.fileno(), b"\n")
        wait_until((tmp_path / "done").exists)
        time.sleep(0.05)
        levels = {activity.process.pid: activity.level for activity in sampler.sample(time.time())}
    assert levels[parent.pid] >= Level.CALLED_WRITE


def test_a_write_that_waits_for_the_disk_is_not_left_in_silence(local, monkeypatch):
    """The kernel dates the file before it waits for the journal, and counts the write after."""
    file, seen, read_counters = local / "made", {}, process_activity._counters

    def lagging(pid):
        counters = read_counters(pid)
        if not file.exists() or time.time() - file.stat().st_mtime > 0.1:
            seen[pid] = counters
        return seen.get(pid)

    monkeypatch.setattr(process_activity, "_counters", lagging)
    work = "end=$((SECONDS + 2)); while ((SECONDS < end)); do :; done"
    agent = Agent(local)
    agent.prompt()
    agent.begin(command="make", pid=os.getpid(), writer="children")
    subprocess.run(["bash", "-c", f"{work}; echo x > made; {work}"], cwd=local.root, check=True)
    agent.end()
    agent.stop()
    assert [file.path for file in local.ws.rollback(on_conflict="skip").plan.files] == ["made"]
