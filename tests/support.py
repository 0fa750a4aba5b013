"""A scratch project, driven through the installed command or the API."""

import json
import os
import stat
import subprocess
import sysconfig
from pathlib import Path

import backtrail
from backtrail import os_path
from backtrail.service import client

BACKTRAIL = str(Path(sysconfig.get_path("scripts"), "backtrail"))
GIT = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]


def stop_services(state):
    for pid_file in Path(state).glob("run/*.pid"):
        client.stop(bytes(pid_file.with_suffix(".sock")))


def tree_of(root, skip=(b".git",)):
    """Every path below `root` with its kind, mode and bytes."""
    found = {}
    for folder, folders, files in os.walk(bytes(root)):
        folders[:] = [name for name in folders if name not in skip]
        for name in folders + files:
            path = os.path.join(folder, name)
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                value = ("link", os.readlink(path))
            elif stat.S_ISREG(mode):
                value = ("file", stat.S_IMODE(mode), Path(os.fsdecode(path)).read_bytes())
            else:
                value = ("folder" if stat.S_ISDIR(mode) else "special", stat.S_IMODE(mode))
            found[os_path.to_text(os.path.relpath(path, bytes(root)))] = value
    return found


class Project:
    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        self._workspace = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._workspace:
            self._workspace.close()

    def __truediv__(self, path):
        return self.root / path

    @property
    def ws(self):
        self._workspace = self._workspace or backtrail.open(self.root)
        return self._workspace

    def write(self, files):
        for path, content in files.items():
            (self / path).parent.mkdir(parents=True, exist_ok=True)
            (self / path).write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, path):
        return (self / path).read_bytes().decode()

    def tree(self):
        return tree_of(self.root)

    def cli(self, *arguments, code=0, input=b"", env=None, cwd=None):
        """Run `backtrail`, and check its exit code unless `code` is None."""
        done = subprocess.run(
            [BACKTRAIL, *map(str, arguments)],
            cwd=cwd or self.root,
            input=input,
            env=os.environ | (env or {}),
            capture_output=True,
            timeout=120,
        )
        done.out = done.stdout.decode(errors="surrogateescape")
        done.err = done.stderr.decode(errors="surrogateescape")
        assert "Traceback" not in done.err and "has a bug" not in done.err, done.err
        assert code in (None, done.returncode), f"exit {done.returncode}\n{done.out}{done.err}"
        return done

    def json(self, command, *arguments, code=0):
        return json.loads(self.cli(*command.split(), "--json", *arguments, code=code).out)

    def turn(self, script, session="default"):
        """Record a shell script as one turn, and return the turn's id."""
        self.cli("run", "--session", session, "--", "sh", "-ec", script)
        return next(e["id"] for e in self.json("log", "--session", session) if e["kind"] == "turn")

    def git(self, *arguments):
        done = subprocess.run([*GIT, *arguments], cwd=self.root, capture_output=True, check=True)
        return done.stdout.decode(errors="surrogateescape")


LOST = "notes.db"


def check_undo_and_redo(project, turn):
    """`turn` is called to make the changes."""
    before = project.tree()
    turn()
    after = project.tree()
    assert after != before
    project.cli("rollback", "--yes")
    assert project.tree() == before
    project.cli("redo", "--yes")
    assert project.tree() == after


def loses_a_file(project):
    """A command that deletes `LOST`, which is never read and so has no copy."""
    project.write({".backtrailignore": f"{LOST}\n", LOST: "the only copy\n"})
    return f"rm {LOST}"


def numbered(count=12, **edits):
    """Lines "1" to `count`, with edits such as `l3="mine"`."""
    return "".join(f"{edits.get(f'l{n}', n)}\n" for n in range(1, count + 1))


def changes_in(entry):
    return {file.path: file.change for file in entry.files}


class Agent:
    """Reports turns and tool calls as a host does, and really runs the tools."""

    def __init__(self, project, session="agent"):
        self.project = project
        self.session = session
        self.recorder = project.ws.recorder

    def prompt(self, text="work"):
        return self.recorder.begin_turn(text, self.session)

    def stop(self, **how):
        self.recorder.end_turn(self.session, **how)

    def begin(self, key="call", **call):
        call = backtrail.ToolCall(tool="edit" if "paths" in call else "shell", key=key, **call)
        return self.recorder.begin_step(call, self.session)

    def end(self, key="call", **outcome):
        self.recorder.end_step(key, backtrail.Outcome(**outcome), self.session)

    def run(self, script):
        """Run a script without reporting it."""
        script = f'git() {{ command {" ".join(GIT)} "$@"; }}\n{script}'
        subprocess.run(["sh", "-ec", script], cwd=self.project.root, check=True)

    def shell(self, script):
        self.begin(command=script)
        self.run(script)
        self.end(status=0)

    def edit(self, files):
        self.begin(paths=tuple(files))
        self.project.write(files)
        self.end()

    def turn(self, *steps):
        """A whole turn. Each step is a shell script, or files to write with an edit tool."""
        turn = self.prompt()
        for step in steps:
            (self.shell if isinstance(step, str) else self.edit)(step)
        self.stop()
        return turn
