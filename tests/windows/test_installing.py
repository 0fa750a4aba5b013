"""The other tests use pip's `backtrail.exe`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import support

FETCHED = Path(os.environ.get("BACKTRAIL_TEST_WINE", "."))
WHEELS = ["--no-index", r"--find-links=C:\wheel", f"--find-links={FETCHED / 'pip/wheels'}"]

pytestmark = pytest.mark.skipif(
    not (FETCHED / "pip/wheels").exists(), reason="`scripts/wine.py test` runs these"
)


def is_program(path):
    return Path(path).read_bytes().startswith(b"MZ")


def test_pip_made_a_program():
    assert is_program(f"{support.BACKTRAIL}.exe")


@pytest.mark.parametrize("installer", ["uv", "pipx"])
def test_the_installed_command_records_and_rolls_back(served, tmp_path, monkeypatch, installer):
    for name in ("UV_TOOL_BIN_DIR", "PIPX_BIN_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "bin"))
    for name in ("UV_TOOL_DIR", "UV_CACHE_DIR", "PIPX_HOME", "PIPX_MAN_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_NO_COMPILE", "0")
    monkeypatch.setenv("PIP_FIND_LINKS", f"C:/wheel {FETCHED / 'pip/wheels'}")
    uv = FETCHED / "pip/installed/bin/uv.exe"
    command = {
        "uv": [uv, "tool", "install", "--python", sys._base_executable, *WHEELS],
        "pipx": [sys.executable, "-m", "pipx", "install", "--backend=pip"],
    }
    subprocess.run([*command[installer], "backtrail"], check=True, cwd=tmp_path)
    # pipx puts a symbolic link on PATH, which Wine only pretends to make.
    folder = {"uv": "bin", "pipx": "PIPX_HOME/venvs/backtrail/Scripts"}[installer]
    monkeypatch.setattr(support, "BACKTRAIL", str(tmp_path / folder / "backtrail.exe"))
    assert is_program(support.BACKTRAIL)
    served.write({"a.txt": "old"})
    served.cli("run", "--", "cmd", "/c", "del a.txt")
    served.cli("rollback", "--yes")
    assert served.read("a.txt") == "old"
