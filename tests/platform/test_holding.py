"""Git's files and data are held under one limit on descriptors."""

import resource
import subprocess
import sys

from support import BACKTRAIL

AT_ONCE = """
import os, sys, threading
from backtrail.platform.holding import Holder
from backtrail.platform.posix.open_files import OpenFiles

root, run = map(os.fsencode, sys.argv[1:])
files, refused = {name: name for name in os.listdir(root)}, []
holders = [Holder(root, run, run + name, lasts=True) for name in (b"/git", b"/data")]
both_have_asked, hold = threading.Barrier(2, timeout=30), OpenFiles.hold
OpenFiles.hold = lambda *given: (both_have_asked.wait(), hold(*given))[1]
threads = [threading.Thread(target=lambda h=h: refused.extend(h.hold(files))) for h in holders]
try:
    for act in (threading.Thread.start, threading.Thread.join):
        list(map(act, threads))
    spare = [open(os.devnull) for _ in range(100)]
finally:
    OpenFiles.hold = hold
    for holder in holders:
        holder.hold({})
assert not refused
"""


def run_limited(*command, cwd=None):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    subprocess.run(command, cwd=cwd, preexec_fn=limit, check=True, stdout=subprocess.DEVNULL)


def test_two_holders_that_begin_at_once_leave_descriptors_spare(local, tmp_path_factory):
    local.write({str(n): "" for n in range(200)})
    run_limited(sys.executable, "-c", AT_ONCE, local.root, tmp_path_factory.mktemp("run"))


def test_a_repository_and_data_without_copies_both_come_back(project):
    project.write({".gitignore": "data/\n"} | {f"s/{n}": f"s{n}" for n in range(300)})
    project.write({f"data/{n % 7}/{n}": str(n) for n in range(500)})
    for command in ("init -q", "add .", "commit -qm start"):
        project.git(*command.split())
    before = project.tree()
    run_limited(BACKTRAIL, "config", "data_budget_mb", "0", cwd=project.root)
    wipe = "eval rm -r $(echo data .git s | cat)"
    run_limited(BACKTRAIL, "run", "--", "sh", "-c", wipe, cwd=project.root)
    run_limited(BACKTRAIL, "rollback", "--yes", cwd=project.root)
    assert project.tree() == before and not project.git("fsck")
