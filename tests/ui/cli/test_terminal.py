"""The command on a real pseudo-terminal."""

import os
import pty
import select
import signal
import subprocess
from contextlib import contextmanager, suppress

import pytest
from support import BACKTRAIL, Agent, numbered

from backtrail.ui.cli import progress
from backtrail.ui.cli.terminal import Terminal

ESCAPE = "\x1b]0;title\x07"


class Screen:
    def __init__(self, pid, descriptor):
        self.pid, self.descriptor, self.text = pid, descriptor, ""

    def _read(self):
        assert select.select([self.descriptor], [], [], 30)[0], self.text
        with suppress(OSError):
            self.text += (data := os.read(self.descriptor, 65536)).decode(errors="replace")
            return data
        return b""

    def answer(self, prompt, keys):
        while prompt not in self.text:
            assert self._read(), self.text
        os.write(self.descriptor, keys.encode())

    def exit_code(self):
        while self._read():
            pass
        assert "Traceback" not in self.text
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


@contextmanager
def on_terminal(project, *arguments):
    pid, descriptor = pty.fork()
    if pid == 0:
        os.chdir(project.root)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execve(BACKTRAIL, [BACKTRAIL, *arguments], os.environ | {"TERM": "xterm"})
    try:
        yield Screen(pid, descriptor)
    finally:
        os.close(descriptor)


def shown_by(project, *arguments):
    with on_terminal(project, *arguments) as screen:
        assert screen.exit_code() == 0, screen.text
        return screen.text


@pytest.fixture
def changed(project):
    project.write({"a": "old\n", "b": "old\n"})
    Agent(project).turn({"a": "agent\n", "b": "agent\n"})
    return project


def test_going_back_asks_first(changed):
    for keys, code, content in (
        ("\n", 1, "agent\n"),
        ("\x04", 1, "agent\n"),
        ("\x03", 130, "agent\n"),
        ("y\n", 0, "old\n"),
    ):
        with on_terminal(changed, "rollback") as screen:
            screen.answer("Go ahead?", keys)
            assert screen.exit_code() in (code, 128 - code)
        assert changed.read("a") == content


def test_a_conflict_is_cancelled_skipped_or_forced(changed):
    changed.write({"b": "user\n"})
    for keys, code, contents in (
        ("\n", 3, ("agent\n", "user\n")),
        ("k\n", 3, ("old\n", "user\n")),
        ("s\n", 3, ("old\n", "user\n")),
        ("f\n", 0, ("old\n", "old\n")),
    ):
        with on_terminal(changed, "rollback", "1") as screen:
            screen.answer("[f]orce", keys)
            assert screen.exit_code() == code
        assert (changed.read("a"), changed.read("b")) == contents


def test_an_edit_made_while_it_asks_is_not_overwritten(changed):
    with on_terminal(changed, "rollback") as screen:
        screen.answer("Go ahead?", "")
        changed.write({"b": "user\n"})
        screen.answer("Go ahead?", "y\n")
        assert screen.exit_code() == 3
    assert "changed since the preview" in screen.text
    assert (changed.read("a"), changed.read("b")) == ("agent\n", "user\n")


def test_it_asks_which_of_several_live_sessions(changed):
    Agent(changed, "other").turn({"c": "other\n"})
    with on_terminal(changed, "rollback", "--yes") as screen:
        screen.answer("Roll back which?", "2\n")
        assert screen.exit_code() == 0
    assert (changed.read("a"), changed.read("c")) == ("old\n", "other\n")


def test_run_hands_over_the_terminal(project):
    script = "test -t 0 -a -t 1 -a -t 2 && echo ready && read x && echo $x > a; exit 7"
    with on_terminal(project, "run", "--", "sh", "-c", script) as screen:
        screen.answer("ready", "typed\n")
        assert screen.exit_code() == 7
    assert project.read("a") == "typed\n"
    assert "Recorded turn 1: 1 file" in screen.text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_run_dies_of_the_commands_signal_and_still_records(project, number):
    with on_terminal(project, "run", "sh", "-c", "touch a; echo ready; exec sleep 60") as screen:
        screen.answer("ready", "\x03" if number == signal.SIGINT else "")
        if number == signal.SIGTERM:
            os.kill(screen.pid, number)
        assert screen.exit_code() == -number
    project.ws.rollback()
    assert project.tree() == {}


def test_run_passes_pipes_folder_and_environment_through(project):
    project.write({"sub/.keep": "", ".git/keep": ""})
    script = 'cat; echo "$GIVEN ${PWD##*/}"; echo err >&2'
    done = project.cli("-C", "sub", "run", "sh", "-c", script, input=b"\xff", env={"GIVEN": "x"})
    assert (done.stdout, done.err) == (b"\xffx sub\n", "err\n")
    assert "Cannot run" in project.cli("run", "no-such-program", code=127).err


def test_control_characters_and_markup_show_as_text(served):
    name = f"[bold]{ESCAPE}"
    served.cli("run", "-m", name, "--session", ESCAPE, "sh", "-c", 'echo "$0" > "$0"', name)
    for arguments in (["log", "--steps"], ["diff"], ["show", "1", name], ["rollback", "-y"]):
        text = shown_by(served, *arguments)
        assert "\x1b]" not in text and "\x07" not in text
        assert r"[bold]\x1b]0;title\x07" in text
    assert "\x1b" not in served.cli("show", 1, ESCAPE, code=1).err


def test_a_terminal_gets_colour_and_private_files(served):
    Agent(served).turn({".env": "TOKEN=1\n"})
    assert "\x1b[32m+TOKEN=1" in shown_by(served, "diff")
    assert shown_by(served, "show", "1", ".env") == "TOKEN=1\r\n"


def test_a_reader_that_leaves_early_is_no_error(project):
    Agent(project).turn({"a": "line\n" * 200_000})
    done = subprocess.run(
        f"{BACKTRAIL} diff | head -1", shell=True, cwd=project.root, capture_output=True
    )
    assert (done.stdout, done.stderr) == (b"diff --git a/a b/a\n", b"")


def test_a_long_snapshot_draws_a_bar_and_takes_it_away(project, monkeypatch):
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0)
    project.write({str(n): bytes([n]) * 3_000_000 for n in range(4)})
    drawn = []
    facts = {"cwd": b"/", "pid": 1, "environment": {}, "terminals": [True] * 3, "columns": 80}
    project.ws.progress = progress.ProgressBar(Terminal(facts, lambda _, data: drawn.append(data)))
    project.ws.save()
    text = b"".join(drawn).decode()
    assert "Taking a snapshot" in text and "6.0/12.0 MB" in text
    assert text.endswith("\x1b[2K")


def test_bash_completes_commands_options_and_settings(local):
    script = f"""PATH={os.path.dirname(BACKTRAIL)}:$PATH; eval "$(backtrail completion bash)"
        for line in 'roll' 'rollback --dr' 'config max'; do
            COMP_WORDS=(backtrail $line); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); COMPREPLY=()
            _backtrail_completion backtrail; echo "${{COMPREPLY[@]}}"
        done"""
    out = subprocess.check_output(["bash", "-c", script], cwd=local.root, text=True)
    assert out.split() == ["rollback", "--dry-run", "max_file_mb"]


def test_hunks_are_chosen_with_gits_keys(project):
    project.write({"a": numbered(30), "b": numbered(30), "c": "old\n"})
    work = {"a": numbered(30, l2="x", l4=ESCAPE, l20="z"), "b": numbered(30, l1="x", l30="y")}
    Agent(project).turn(work | {"c": "new\n"})
    assert "--except" in project.cli("rollback", "-p", "--yes", code=2).err
    with on_terminal(project, "rollback", "-p") as screen:
        screen.answer("(1/5) Undo this hunk [y,n,q,a,d,s,p,?]?", "?\nn\nn\nq\n")
        assert screen.exit_code() == 1
    assert "s - split" in screen.text and "turn 1: work" in screen.text
    assert ESCAPE not in screen.text
    with on_terminal(project, "rollback", "-p") as screen:
        screen.answer("Undo this hunk", "s\ny\nk\nn\ny\nd\na\nq\n")
        screen.answer("Go ahead?", "y\n")
        assert screen.exit_code() == 0
    assert "Rolled back part of turn 1" in screen.text
    assert [*map(project.read, "abc")] == [numbered(30, l2="x", l20="z"), numbered(30), "new\n"]
