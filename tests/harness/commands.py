"""A small project whose tests, build and code generator are the real programs."""

import sys

_GENERATOR = """\
import pathlib, sys, time, uuid
def work(seconds):
    end = time.time() + seconds
    while time.time() < end:
        sum(range(1000))
count, before, after = int(sys.argv[1]), *map(float, sys.argv[2:])
work(before)
for number in range(count):
    pathlib.Path(f"gen/model{number}.py").write_text(f"ID = {uuid.uuid4().hex!r}\\n")
work(after)
"""
_PYTHON_TESTS = """\
import os, time, pytest
@pytest.mark.parametrize("n", range(12))
def test_it(n, tmp_path):
    if n % 3 == 0:
        (tmp_path / "scratch").write_text("x" * 5000)
    sum(range(400_000))
    time.sleep(float(os.environ["SECONDS_OF_WORK"]) / 12)
"""
_NODE_TESTS = """\
const { test } = require("node:test");
const pause = () => new Promise((done) => setTimeout(done, process.env.SECONDS_OF_WORK * 125));
for (let n = 0; n < 8; n++) test(`case ${n}`, pause);
"""
_MAKEFILE = """\
all:
\t@mkdir -p out; for n in 1 2 3; do sleep $(STEP); cat src/*.py | gzip > out/$$n.gz; done
\tdate +%s%N > gen/version.txt
\t@for n in 4 5 6; do sleep $(STEP); cat src/*.py | gzip > out/$$n.gz; done
"""
FILES = {
    ".gitignore": "__pycache__/\n.pytest_cache/\nout/\n",
    "generate.py": _GENERATOR,
    "tests/test_it.py": _PYTHON_TESTS,
    "it.test.js": _NODE_TESTS,
    "package.json": '{"scripts": {"test": "node --test it.test.js"}}\n',
    "Makefile": _MAKEFILE,
    "gen/version.txt": "0\n",
    **{f"src/module{n}.py": f"# module {n}\n" for n in range(8)},
}
COMMANDS = ("pytest", "npm", "make", "generator")


def command_line(name, seconds, files=5, share_before=0.5):
    """It takes `seconds` beyond its start-up. Its own changes to source are all below gen/."""
    before = seconds * share_before
    return {
        "pytest": f"SECONDS_OF_WORK={seconds} {sys.executable} -m pytest -q tests",
        "npm": f"SECONDS_OF_WORK={seconds} npm_config_update_notifier=false npm test",
        "make": f"make STEP={seconds / 6:.2f}",
        "generator": f"{sys.executable} generate.py {files} {before:.2f} {seconds - before:.2f}",
    }[name]
