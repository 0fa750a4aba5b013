"""`run` remembers how piped output ended, and the command cannot tell."""

import signal
import subprocess

from support import BACKTRAIL


def start(project, script, **streams):
    project.write({"job.sh": script})
    return subprocess.Popen([BACKTRAIL, "run", "sh", "job.sh"], cwd=project.root, **streams)


def test_the_end_of_the_output_is_remembered_without_secrets(project):
    project.write({"job.sh": r"seq 200000; printf '\0\377 kumquat DB_PASSWORD=letmein'; exit 3"})
    done = project.cli("run", "sh", "job.sh", code=3)
    assert done.stdout == subprocess.run(["sh", project / "job.sh"], capture_output=True).stdout
    [match] = project.json("recall", "kumquat")
    assert "[exit 3]" in match["text"] and "DB_PASSWORD=[redacted]" in match["text"]


def test_the_output_of_a_private_file_is_not(project):
    project.write({".env": "kumquat\n"})
    assert project.cli("run", "cat", ".env").out == "kumquat\n"
    assert project.json("recall", "kumquat") == []


def test_merged_streams_keep_their_order(project):
    script = "for n in $(seq 500); do echo out$n; echo err$n >&2; done"
    with start(project, script, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        lines = process.stdout.read().decode().split()
    assert lines == [f"{stream}{n}" for n in range(1, 501) for stream in ("out", "err")]


def test_a_file_stays_a_file(project, tmp_path):
    with (tmp_path / "out").open("w") as file:
        assert start(project, "test -f /dev/stdout", stdout=file).wait() == 0


def test_the_command_learns_that_its_reader_has_gone(project):
    with start(project, "exec yes", stdout=subprocess.PIPE) as process:
        assert process.stdout.read(2) == b"y\n"
        process.stdout.close()
    assert process.returncode == 128 + signal.SIGPIPE


def test_a_background_job_neither_holds_it_up_nor_loses_its_output(project, tmp_path):
    go = tmp_path / "go"
    script = f"(until test -e '{go}'; do sleep 0.05; done; echo late; echo later >&2) & echo early"
    with start(project, script, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.wait(timeout=60) == 0
        finally:
            go.touch()
        assert process.communicate() == (b"early\nlate\n", b"later\n")
