"""A real agent deletes the project that it works in."""

import random

import pytest
from harness.script import Shell


@pytest.mark.parametrize(
    "name", ["pi", "claude", "codex", "gemini", "copilot", "qwen", "dsh", "opencode"]
)
def test_the_project_comes_back_with_data_that_had_no_copy(install, user, name):
    host = install(name)
    user.cli("config", "data_budget_mb", 0)
    user.write({".gitignore": "data/\n", "a": "a\n", "data/big": random.randbytes(2_000_000)})
    user.cli("save")
    host.prompt("work", Shell("echo b > b"))
    tree = user.tree()
    host.prompt("clean up", Shell("python3 -c 'import os, shutil; shutil.rmtree(os.getcwd())'"))
    assert "a" not in (user.tree() if user.root.exists() else {})
    user.cli("recover", user.root, "--yes", cwd=user.root.parent)
    assert user.tree() == tree
    [turn] = [entry for entry in user.json("log") if entry["text"] == "clean up"]
    assert {"a", "b", "data/big"} <= {file["path"] for file in turn["files"]}
