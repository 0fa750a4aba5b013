"""Installed outside the checkout, the main job works. Dependencies are borrowed, to be quick."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

import click
import pytest
import support

CHECKOUT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("source", "place"),
    [("wheel", "venv"), ("git", "my tools/venv"), ("wheel", "long" * 40 + "/" + "er" * 80)],
    ids=["wheel", "git under a space", "wheel under a long path"],
)
def test_the_installed_command_does_the_main_job(source, place, tmp_path, request, monkeypatch):
    copy, environment = tmp_path / "copy", tmp_path / place
    shutil.copytree(CHECKOUT / "src", copy / "src", ignore=shutil.ignore_patterns("*.pyc"))
    for file in filter(Path.is_file, CHECKOUT.iterdir()):
        if file.name != ".git":
            shutil.copy(file, copy)
    venv.create(environment, symlinks=True)
    python = environment / "bin/python"
    pip = [sys.executable, "-m", "pip", "-q", "--disable-pip-version-check"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, copy], check=True)
        [wanted] = tmp_path.glob("*.whl")
    else:
        for command in ("init -q", "add -A", "commit -qm start"):
            subprocess.run([*support.GIT, *command.split()], cwd=copy, check=True)
        wanted = f"git+file://{copy}"
    install = ["--python", python, "install", "--no-deps", "--no-compile", wanted]
    subprocess.run([*pip, *install], check=True)
    shutil.rmtree(copy)
    # The borrowed folder's own .pth files, which lead to the checkout, are not read.
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(str(Path(click.__file__).parents[1]))
    monkeypatch.setattr(support, "BACKTRAIL", str(environment / "bin/backtrail"))

    # Only now, as pip needs the real home folder's settings.
    project = request.getfixturevalue("served")
    project.write({"a": support.numbered(), "docs/x": "x\n"})
    project.turn("sed -i 1s/.*/agent/ a; rm -r docs")
    project.write({"a": support.numbered(l1="agent", l9="mine")})
    project.cli("rollback", "--yes")
    assert (project.read("a"), project.read("docs/x")) == (support.numbered(l9="mine"), "x\n")
    project.cli("redo", "--yes")
    assert not (project / "docs").exists()
    assert "import re" not in (environment / "bin/backtrail").read_text()
    where = [python, "-I", "-c", "import backtrail; print(backtrail.__file__)"]
    assert subprocess.check_output(where, text=True).startswith(str(environment))
