"""The scripts of package.json are shell lines too. Nothing here is run."""

import json
import os

import pytest

from backtrail.shell.effects import effects_of

SCRIPTS = {
    "preclean": "rm ../before",
    "clean": "rimraf ../out",
    "test": "npm run clean && jest",
    "remove": "rm -rf",
    "configured": "rm -rf $npm_config_out/*",
    "again": "npm run again",
}
REMOVALS = {
    "npm run clean": "before out",
    "npm run -s clean": "before out",
    "npm test": "before out",
    "cd src; pnpm clean": "before out",
    "cd ..; yarn --cwd p run clean": "before out",
    "npm run remove -- ../other": "other",
    "npm clean": "",
    "npm run": "",
    "npm run missing": "",
    "npm run clean --workspace web": "",
    "npm run configured": "",
    "npm run again": "",
}


def removed(top, manifest, line):
    (top / "p/src").mkdir(parents=True)
    (top / "p/package.json").write_text(manifest, encoding="utf-8")
    effects = effects_of(line, str(top / "p"), str(top))
    return " ".join(sorted(os.path.relpath(path, top) for path in effects.removed))


@pytest.mark.parametrize(("line", "paths"), REMOVALS.items())
def test_what_a_script_removes(tmp_path, line, paths):
    assert removed(tmp_path.resolve(), "\ufeff" + json.dumps({"scripts": SCRIPTS}), line) == paths


@pytest.mark.parametrize("manifest", ["", "[]", "{}", '{"scripts": {"clean": 1}}', "[" * 9000])
def test_a_broken_manifest_has_no_scripts(tmp_path, manifest):
    assert removed(tmp_path.resolve(), manifest, "npm run clean; rm ../x") == "x"


def test_a_folder_outside_comes_back(project, scratch_home):
    (scratch_home / "site").mkdir()
    (scratch_home / "site/page").write_text("mine")
    project.write({"package.json": json.dumps({"scripts": {"clean": "rm -r ~/site"}})})
    project.cli("run", "--", "npm", "run", "clean")
    assert not (scratch_home / "site").exists()
    project.cli("rollback", "--yes")
    assert (scratch_home / "site/page").read_text() == "mine"
