"""What is covered, and what is private."""

import os
import shutil
import subprocess

import pytest
from support import BACKTRAIL, Agent, changes_in

from backtrail.errors import NotFoundError, RefusedError
from backtrail.service.environment import find_places

SECRET = "hunter2-hunter2\n"


def configure(text):
    find_places().home.mkdir(exist_ok=True, mode=0o700)
    find_places().settings.write_text(text)


def standing(project, path):
    # Data is copied before a shell step.
    Agent(project).turn("true")
    entry = project.ws.save()
    try:
        project.ws.show(entry, path)
    except RefusedError:
        return "private"
    except NotFoundError as error:
        assert "not covered" in error.message
        return "uncovered"
    return "covered"


def check(project, **expected):
    """Writes the files that are not there yet, and checks the standing of all."""
    wanted = {path: how for how, paths in expected.items() for path in paths.split()}
    project.write({path: path for path in wanted if not (project / path).exists()})
    assert {path: standing(project, path) for path in wanted} == wanted


@pytest.mark.parametrize("with_git", [False, True])
def test_the_defaults(project, with_git):
    if with_git:
        project.git("init", "-q")
    project.write({".gitignore": "out/\n*.local\n*.o\n*.pyc\n", "big.local": bytes(5_000_001)})
    project.write({"env/pyvenv.cfg": "", "target/CACHEDIR.TAG": ""})
    check(
        project,
        covered="build/a dist/a src/a .env.example src/key.py vendor/a",
        private="a.local src/b.local .env src/.env.production id_rsa tls.pem .npmrc"
        " out/a big.local",
        uncovered="a.o a.pyc node_modules/a src/__pycache__/a .venv/a env/lib/a"
        " target/a .hg/a sub/.git/config",
    )


def test_what_git_tracks_is_covered_whatever_ignores_it(project):
    project.write({".gitignore": "out/\n*.o\n"})
    tracked = "out/deep/kept a.o node_modules/patched/a"
    project.git("init", "-q")
    check(project, uncovered="a.o node_modules/patched/a")
    project.write({"out/deep/kept": ""})
    project.write({"fixture.pem": "public"})
    project.git("add", "-f", "fixture.pem", *tracked.split())
    check(
        project,
        covered=f"{tracked} fixture.pem",
        private="out/deep/other",
        uncovered="node_modules/b/a",
    )
    project.git("rm", "-qr", "--cached", "out")
    check(project, private="out/deep/kept")


def test_a_nested_repository_follows_its_own_rules(local):
    local.write({".gitignore": "*.o\n", "sub/.gitignore": "out/\n", "sub/out/kept": ""})
    local.git("init", "-q", "sub")
    local.git("-C", "sub", "add", "-f", "out/kept")
    check(local, covered="sub/a.o sub/out/kept", private="sub/out/a", uncovered="a.o")


def test_the_users_own_rules_win(project):
    configure('exclude = ["*.iso"]')
    project.write({".gitignore": "gen/\n", "tracked": ""})
    project.write({".backtrailignore": "tracked\n.env\nbulk/\n!gen/\n!.cache/\n"})
    project.git("init", "-q")
    project.git("add", "tracked")
    check(project, covered=".cache/a", private="gen/a", uncovered="tracked .env bulk/a a.iso")
    turn = Agent(project).turn("rm .env; echo new > $(echo Z2VuL2E= | base64 -d)")
    entry = project.ws.history.entry(turn)
    assert changes_in(entry) == {"gen/a": "modified"}
    assert [(file.path, file.reason) for file in entry.uncovered] == [(".env", "excluded")]


def test_a_changed_global_rule_takes_effect(project, scratch_home):
    check(project, covered="out/a")
    (scratch_home / ".config/git").mkdir(parents=True)
    (scratch_home / ".config/git/ignore").write_text("out/\n")
    check(project, private="out/a")


def test_the_size_limit_is_a_setting(project):
    project.write({"big": bytes(2000)})
    configure("max_file_mb = 0.001\ndata_budget_mb = 0")
    check(project, uncovered="big")
    configure("max_file_mb = 0.002")
    check(project, covered="big")


def test_a_pipe_is_neither_read_nor_removed(local):
    Agent(local).turn("mkfifo pipe .gitignore; touch a")
    local.ws.rollback()
    assert set(local.tree()) == {"pipe", ".gitignore"}


def test_unreadable_is_not_absent(local):
    # In a user namespace of its own, root too is bound by permissions.
    prefix = ["unshare", "--user"] if os.getuid() == 0 else []
    if prefix and not (shutil.which("unshare") and subprocess.call([*prefix, "true"]) == 0):
        pytest.skip("root reads everything")
    local.write({"file": "f\n", "folder/x": "x\n"})
    for arguments in (["run", "sh", "-c", "chmod 0 file folder; touch a"], ["rollback", "--yes"]):
        done = subprocess.run([*prefix, BACKTRAIL, *arguments], cwd=local.root, capture_output=True)
    assert done.returncode == 3
    assert b"file  it is unreadable now" in done.stdout
    assert (local / "folder").stat().st_mode & 0o700 == 0o700
    assert sorted(os.listdir(local.root)) == ["file", "folder"]
    (local / "folder").chmod(0o755)


class TestNamedIgnoredFiles:
    @pytest.fixture(autouse=True)
    def ignored(self, local):
        local.write({".gitignore": "data/\nout/\n", "data/a": "a", "data/deep/b": "b"})
        local.write({"data/year=2020/c": "c", "src/data/d": "d", "src/x": "x"})

    @pytest.mark.parametrize(
        "step",
        [
            "rm -rf data",
            "rm -r ./data/*",
            "rm -r src",
            "cd data && rm deep/b",
            "(cd src; ls); rm data/a",
            "echo x>data/a",
            "mkdir out; echo x > out/x",
            "mv data moved",
            "sh -c 'rm -r data'",
            "rm data/year=2020/c",
            "dd if=/dev/null of=data/a 2>/dev/null",
            'rm -r "$PWD/data"',
            "d=data; rm -r $d",
            'for f in data/a data/deep/b; do rm "$f"; done',
            "find data -type f | xargs rm",
            "find . -name b -delete",
            "git init -q; git add .; git clean -fdxq",
            "# Let's start afresh\nrm -r data # it's stale",
            "cat > data/a <<EOF\nit's new\nEOF\nrm data/deep/b",
            "cat >x <<'END-1'\n" + "it's << long\n\n" * 5000 + "END-1\nrm -r data",
            {"data/deep/b": "new", "out/new": "new"},
        ],
        ids=lambda step: repr(step)[:40],
    )
    def test_they_come_back(self, local, step):
        before = local.tree()
        Agent(local).turn(step)
        after = local.tree()
        local.ws.rollback()
        assert local.tree() == before
        local.ws.redo()
        assert local.tree() == after

    def test_a_write_into_dependencies_is_reported(self, local):
        local.write({"node_modules/a": "a"})
        turn = Agent(local).turn({"node_modules/a": "patched"})
        assert [file.path for file in local.ws.history.entry(turn).uncovered] == ["node_modules/a"]


class TestPrivacy:
    def test_content_is_printed_only_when_asked_for(self, served):
        served.write({".gitignore": "*.local\ndata/\n", "a.local": SECRET, "data/x": SECRET})
        served.turn("echo 1 >> a.local; rm -r data; cp a.local .env; mv a.local renamed")
        for command in (
            *("diff", "diff --json", "diff --stat --json", "diff 1 --now", "log --steps --json"),
            *("show 1 .env", "show 1 renamed --json", "show 1 data/x --before"),
            *("rollback --dry-run", "rollback --dry-run --json"),
        ):
            done = served.cli(*command.split(), code=1 if "show" in command else 0)
            assert "hunter2" not in done.out + done.err, command
        assert served.cli("diff", "--private").out.count(SECRET) == 4
        assert served.cli("show", 1, "data/x", "--before", "--private").out == SECRET

    def test_once_private_stays_so(self, project):
        project.write({".gitignore": "a.local\n"})
        check(project, private="a.local")
        project.write({".gitignore": "", "a.local": "changed"})
        project.git("init", "-q")
        project.git("add", ".")
        check(project, private="a.local")

    def test_becoming_ignored_hides_earlier_versions_too(self, local):
        local.write({"notes": SECRET})
        earlier = local.ws.save()
        local.write({".gitignore": "notes\n"})
        local.ws.save()
        with pytest.raises(RefusedError):
            local.ws.show(earlier, "notes")

    @pytest.mark.parametrize(
        "script",
        ["cp .env copy", "mv .env copy", "echo 1 >> .env; cp .env copy"],
    )
    def test_a_copy_of_a_private_file_is_private(self, local, script):
        local.write({".env": SECRET})
        Agent(local).turn(script)
        check(local, private="copy")

    def test_the_original_of_a_private_copy_is_not(self, local):
        local.write({".gitignore": "out/\n", ".env.example": "TOKEN=yours\n", "a": "source code\n"})
        agent = Agent(local)
        agent.turn("cp .env.example .env; mkdir out; cp a out/a", "touch a .env.example")
        agent.turn({"a": "changed"})
        local.ws.rollback()
        check(local, covered=".env.example a")
