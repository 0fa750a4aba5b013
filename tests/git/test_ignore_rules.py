"""What counts as ignored is checked against git itself."""

import codecs
import os
import random
import subprocess

import pytest

from backtrail.capture.coverage import Coverage, Verdict
from backtrail.git.ignore import rules_from
from backtrail.service.environment import find_places
from backtrail.settings import Settings

ROUNDS = int(os.environ.get("BACKTRAIL_TEST_ROUNDS", "1"))
FOLDERS = ["", "a/", "b/", "a/b/", "a/b/a/", "b/x.d/", "A/", "a b/"]
NAMES = ["x", "x.c", "y.c", "X.C", "ab", "#h", "!n", "t ", "[z]", "é.c", "q\\r", "n\nl", "{a,b}"]
PIECES = ["a", "b", "x", "*", "**", "*.c", "x.*", "?", "[ab]", "[!x]*", "x.d", "a*", "A", "*.C"]
ODD = [
    *("\\#h", "#h", "\\!n", "t\\ ", "t ", "x  ", " x", "\\[z]", "[z]", "[[]z]", "[z-a]", "[a-"),
    *("[[:upper:]]*", "[[:nope:]]", "{a,b}", "q\\\\r", "x\\", "é.*", "?.c", "??.c", "n?l", "n*"),
    *("/", "!", "//", "a//b", "/*", "/**", "**/", "a/**/", "***", "a/***/x", "a**", "**b/x"),
    *("a/**b", "./x", "a[/]b", "a\\/b", "!!n", "x\t", "a b", "a/b//", "[^x].c", "\\x", "*\\"),
]


@pytest.fixture
def tree(local):
    local.write({folder + name: "" for folder in FOLDERS for name in NAMES})
    local.git("init", "-q")
    return local


def not_ignored(root):
    coverage = Coverage(bytes(root), find_places(), Settings(), frozenset())

    def walk(outer, folder):
        names = os.listdir(os.path.join(bytes(root), folder))
        scope = coverage.enter(outer, folder, Verdict.COVERED, names)
        for name in names:
            path = os.path.join(folder, name)
            is_folder = os.path.isdir(os.path.join(bytes(root), path))
            if coverage.judge(scope, path, name, is_folder) is Verdict.COVERED:
                yield from walk(scope, path) if is_folder else [path]

    return set(walk(coverage.outermost, b""))


def disagreements(root):
    listed = subprocess.check_output(["git", "ls-files", "-oz", "--exclude-standard"], cwd=root)
    return not_ignored(root) ^ set(listed.split(b"\0")[:-1])


def random_rule(rng):
    if rng.random() < 0.1:
        return rng.choice(ODD)
    body = "/".join(rng.choices(PIECES, k=rng.choice([1, 1, 2, 3])))
    return rng.choice(["", "", "!"]) + rng.choice(["", "", "/"]) + body + rng.choice(["", "", "/"])


@pytest.mark.parametrize("ignore_case", ["false", "true"])
def test_random_nested_rules(tree, ignore_case):
    tree.git("config", "core.ignorecase", ignore_case)
    files = [".git/info/exclude", ".gitignore", "a/.gitignore", "a/b/.gitignore"]
    for seed in range(40 * ROUNDS):
        rng = random.Random(seed)
        rules = {f: "\n".join(random_rule(rng) for _ in range(rng.randrange(5))) for f in files}
        tree.write(rules)
        assert not disagreements(tree.root), rules


def test_odd_patterns(tree):
    wrong = []
    for rules in [*ODD, *(f"*\n!*/\n!{pattern}" for pattern in ODD)]:
        tree.write({".gitignore": rules + "\n"})
        wrong += [rules] if disagreements(tree.root) else []
    assert not wrong


@pytest.mark.parametrize("file", [".gitignore", ".git/info/exclude"])
@pytest.mark.parametrize(
    "text", [codecs.BOM_UTF8 + b"x\r\n*.c \r\n!y.c\r\nb/", b"x\n\xe9\n*.c\r", b"x\n\ry.c\rab\n"]
)
def test_rule_files_as_editors_save_them(tree, file, text):
    tree.write({file: text})
    assert b"x" not in not_ignored(tree.root)
    assert not disagreements(tree.root)


@pytest.mark.parametrize("text", [b"x\rab\r", b"*.c\r", b"#\rx\r", b"x\r\r"])
def test_a_carriage_return_alone_ends_no_line(tree, text):
    tree.write({".gitignore": text, "x\rab": "", "x\r": ""})
    assert not disagreements(tree.root)


def test_global_rules_and_a_worktrees_shared_rules(tree, scratch_home, tmp_path):
    (scratch_home / "rules").write_text("ab\n")
    (scratch_home / "more").write_text("[core]\nexcludesFile = ~/rules\n")
    (scratch_home / ".gitconfig").write_text("[include]\npath = more\n")
    tree.write({".git/info/exclude": "*.c\n"})
    tree.git("commit", "-qm", "start", "--allow-empty")
    tree.git("worktree", "add", "-q", str(tmp_path / "other"))
    for name in ("ab", "x.c", "kept"):
        (tmp_path / "other" / name).touch()
    assert not disagreements(tree.root)
    assert not_ignored(tmp_path / "other") == {b"kept"}


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("*a" * 30 + "*b", "a" * 250),
        ("*[a]?" * 30 + "b", "a" * 250),
        ("**/a/" * 30 + "b", "a/" * 200 + "a"),
        ("**/*a*a*/" * 20 + "b", "aaaaaaaa/" * 100 + "a"),
        ("*a*a*/" * 30 + "b", "aaaaaaaa/" * 30 + "a"),
        ("x" + " " * 2_000_000, "a"),
        ("[" + "[:" * 100_000 + "]x", "a"),
    ],
    ids=range(7),
)
def test_no_pattern_stalls_a_scan(pattern, path):
    name = path.rpartition("/")[2]
    assert rules_from(pattern.encode()).decide(path.encode(), name.encode(), False) is None
