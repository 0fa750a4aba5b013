"""A scan passes over a folder whose change times add up as before, and misses nothing by that."""

import time

import pytest
from support import Agent

from backtrail.platform.folders import FolderHandle

SETTLED = 0.06


@pytest.mark.parametrize(
    "script",
    [
        "echo bbb > d/new; touch -r d/a d/new d",
        "cp -p d/a t; echo ccc > d/a; touch -r t d/a; rm t",
        "mv d/a d/t; mv d/b d/a; mv d/t d/b",
        "rm d/a",
        "chmod 700 d/e",
        "mv d/e d/f; mkdir d/e",
    ],
)
def test_changes_that_keep_sizes_and_times_are_found(resident, monkeypatch, script):
    ws = resident.ws
    ws.places.settings.write_text("watch = false\n")
    resident.write({"d/a": "aaa\n", "d/b": "bbb\n", "d/e/c": "c\n"})
    time.sleep(SETTLED)
    first, before = ws.save(), resident.tree()
    with monkeypatch.context() as patch:
        patch.delattr(FolderHandle, "names")
        ws.save()
    Agent(resident).run(script)
    second, after = ws.save(), resident.tree()
    for entry, tree in ((first, before), (second, after)):
        ws.restore(entry)
        assert resident.tree() == tree
