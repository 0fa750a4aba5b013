import subprocess
from contextlib import closing

import pytest

from backtrail import Outcome, ToolCall
from backtrail.store.database import Database


@pytest.fixture
def memory(local):
    return local.ws.memory


@pytest.fixture
def note():
    return (
        "## Goal\nAdd a rate limiter to the login route.\n\n"
        "## Decisions\n- A token bucket, refilled at 0.75 a second.\n\n"
        "## Rejected\n- Redis: the user wants no new service.\n\n"
        "## To do\n- [ ] Document the header.\n\n"
        "## Evidence\n- pytest: 12 passed.\n"
    )


@pytest.fixture
def shell(local):
    """Reports a shell step as a host would."""

    def step(command, output="", status=0, session="s"):
        local.ws.recorder.begin_step(ToolCall(tool="bash", command=command), session)
        local.ws.recorder.end_step("", Outcome(status=status, output=output), session)

    return step


@pytest.fixture
def age_notes(tmp_path):
    def age(seconds):
        with closing(Database(tmp_path / "state")) as store:
            for table in ("notes", "ledger", "briefs"):
                store.execute(f"UPDATE {table} SET time = time - ?", seconds)

    return age


@pytest.fixture
def stored_bytes(tmp_path):
    """All that the store holds on disk, once its log has been folded in."""

    def read():
        with closing(Database(tmp_path / "state")) as store:
            assert store.value("PRAGMA wal_checkpoint(TRUNCATE)") == 0
        # Closing a descriptor of ours would drop this process's locks on the store.
        return subprocess.run(["cat", tmp_path / "state" / "store.db"], capture_output=True).stdout

    return read
