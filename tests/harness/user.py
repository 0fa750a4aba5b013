"""Plays a user who edits a file while the host waits for their permission."""

import time

THINKING_SECONDS = 3.5
"""Longer than the margin by which a start that the host does not log is put early."""


def edit_and_think(user):
    user.write({"mine.txt": "mine\n"})
    time.sleep(THINKING_SECONDS)


def assert_only_the_agents_work_is_undone(user):
    user.cli("rollback", "--yes")
    assert "mine.txt" in user.tree() and "agent.txt" not in user.tree()
