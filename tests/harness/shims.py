"""Backtrail installed in a host that has a shim."""

import json
from pathlib import Path

import psutil

from harness.process import wait_until


def install(host):
    host.run("backtrail", "install", host.name, "--yes")
    return host


def log(host, *arguments):
    """Oldest first."""
    return json.loads(host.run("backtrail", "log", "--json", *arguments).stdout)[::-1]


def turns(host):
    """Each turn's prompt, with the paths that it changed."""
    found = (entry for entry in log(host) if entry["kind"] == "turn")
    return [(turn["text"], [file["path"] for file in turn["files"]]) for turn in found]


def id_of(host, prompt):
    return next(entry["id"] for entry in log(host) if entry["text"] == prompt)


def files(project):
    return {path.name: path.read_text() for path in project.iterdir() if path.is_file()}


def service(state):
    """The process of the one service that keeps its state there."""
    [pid] = Path(state).glob("run/*.pid")
    return psutil.Process(int(pid.read_text()))


def wait_until_gone(process):
    def is_gone():
        try:
            return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        except psutil.NoSuchProcess:
            return True

    wait_until(is_gone)


def say(host, line):
    """Run a command whose arguments answer every question, and return what the user is told."""
    shown = host.command(line)
    if host.name == "pi":
        return "\n".join(event["message"] for event in shown if event["method"] == "notify")
    return shown.get("text", "") if host.name == "dsh" else shown
