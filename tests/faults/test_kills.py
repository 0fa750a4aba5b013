import json
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

from store_support import keeper, sql, wait_for
from support import BACKTRAIL

SCRIPTS = Path(__file__).parents[2] / "scripts"


def run_script(name, *arguments):
    command = [sys.executable, SCRIPTS / name, *arguments]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def test_kills_at_random_moments(scratch_home):
    counts = run_script("kill_run.py", "--kills", "32", "--seed", "7")
    assert counts["capture"] == counts["rollback"] == counts["collection"] == counts["rescue"] == 8


def test_eight_sessions_in_two_workspaces_beside_collection(scratch_home):
    counts = run_script("load_run.py", "--steps", "400")
    assert (counts["steps"], counts["turns"]) == (400, 40)


def test_eight_snapshots_at_once_and_the_one_at_work_is_killed(local):
    content = random.randbytes(40_000_000)
    local.ws.save()
    local.write({"large": content})

    def start():
        return subprocess.Popen([BACKTRAIL, "save"], cwd=local.root, stdout=subprocess.DEVNULL)

    victim = start()
    wait_for(lambda: sql("SELECT 1 FROM packs"))
    victim.send_signal(signal.SIGSTOP)
    others = [start() for _ in range(7)]
    victim.kill()
    victim.wait()
    assert [process.wait() for process in others] == [0] * 7
    saves = [entry.id for entry in local.ws.log() if entry.kind == "save"]
    assert len(saves) >= 8 and local.ws.show(saves[0], "large") == content
    assert keeper().verify().ok


def test_a_file_replaced_just_before_a_killed_turn_is_not_taken_for_one_moved_in(local):
    local.write({"file": "first"})
    local.cli("save")
    saved = local.json("log")[0]["id"]
    local.write({"new": "second"})
    (local / "new").replace(local / "file")
    time.sleep(0.1)
    killed = """import backtrail, os, pathlib
with backtrail.open(".", service=False).turn():
    pathlib.Path("file").write_text("third")
    os._exit(0)"""
    subprocess.run([sys.executable, "-c", killed], cwd=local.root, check=True)
    assert local.ws.restore(saved).plan.kept == []
    assert local.read("file") == "first"
