"""Builds a long history on a copy of a source tree, and times the ways of looking at it.

    python bench/history.py /path/to/linux [--work DIR]

With --work, the copy and its history are kept in DIR, and a later run only measures.
"""

import argparse
import fcntl
import os
import pty
import random
import select
import statistics
import struct
import subprocess
import sysconfig
import tempfile
import termios
import time
from contextlib import closing
from pathlib import Path

from shapes import Tree

import backtrail
from backtrail import ToolCall

BACKTRAIL = str(Path(sysconfig.get_path("scripts"), "backtrail"))
BLAMED_EDITS = 200
WIDE_TURN_FILES = 5_000
DOWN, UP, END, HOME = b"\x1b[B", b"\x1b[A", b"\x1b[F", b"\x1b[H"


def sources_of(tree):
    found = sorted(path for path in tree.rglob("*.c") if not path.is_symlink())
    return found, next(path for path in found if path.stat().st_size > 250_000)


def edit(path, line, chance):
    lines = path.read_bytes().splitlines(keepends=True)
    lines.insert(chance.randint(0, len(lines)), f"/* {line} */\n".encode())
    path.write_bytes(b"".join(lines))


def build(tree, entries):
    chance, (sources, blamed) = random.Random(0), sources_of(tree)
    sources.remove(blamed)
    with backtrail.open(tree) as ws:
        ws.save("start")
        for number in range(2, entries - 2):
            files = chance.sample(sources, chance.randint(1, 3))
            files += [blamed] * (number % max((entries - 3) // BLAMED_EDITS, 1) == 0)
            session = f"session-{number // 100}"
            ws.recorder.begin_turn(f"Tidy {files[0].name}", session, "bench")
            ws.recorder.begin_step(ToolCall(tool="edit", paths=tuple(map(str, files))), session)
            for path in files:
                edit(path, f"mark{number}x", chance)
            ws.recorder.end_step("", session=session)
            ws.recorder.end_turn(session)
        with ws.turn("A wide turn"):
            for path in chance.sample(sources, min(WIDE_TURN_FILES, len(sources))):
                edit(path, "wide", chance)
        with ws.turn("A 50 MB diff"):
            for name, megabytes in (("a.txt", 3), ("b.txt", 15), ("c.txt", 32)):
                lines = (f"{chance.getrandbits(196):049x}\n" for _ in range(megabytes * 20_000))
                (tree / name).write_text("".join(lines))
        with ws.turn("The last turn"):
            edit(sources[0], "lastmark", chance)


class Browser:
    """The real command on a pseudo-terminal of 120x40."""

    def __init__(self, tree):
        self.screen, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
        self.started = time.perf_counter()
        environment = os.environ | {"TERM": "xterm-256color"}
        self.process = subprocess.Popen(
            [BACKTRAIL, "ui"], cwd=tree, env=environment, stdin=inner, stdout=inner, stderr=inner
        )
        os.close(inner)

    def time_to(self, text, keys=b""):
        """Seconds from pressing `keys`, or else from the start, until `text` is drawn."""
        started, seen = time.perf_counter() if keys else self.started, b""
        os.write(self.screen, keys)
        while text.encode() not in seen:
            if not select.select([self.screen], [], [], 30)[0]:
                raise SystemExit(f"{text!r} never appeared.")
            seen += os.read(self.screen, 1 << 16)
        return time.perf_counter() - started

    def rest(self, seconds):
        end = time.perf_counter() + seconds
        while select.select([self.screen], [], [], max(end - time.perf_counter(), 0))[0]:
            os.read(self.screen, 1 << 16)

    def close(self):
        os.write(self.screen, b"q")
        try:
            self.process.wait(5)
        except subprocess.TimeoutExpired:
            self.process.kill()
        os.close(self.screen)


def first_screen(tree):
    with closing(Browser(tree)) as browser:
        return browser.time_to("The last turn")


def command(tree, *arguments):
    started = time.perf_counter()
    subprocess.run([BACKTRAIL, *arguments], cwd=tree, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def report(name, seconds):
    median, most = statistics.median(seconds) * 1000, max(seconds) * 1000
    print(f"{name:<58} {median:6.0f} ms   (worst {most:.0f}, of {len(seconds)})", flush=True)


def measure_browsing(tree, latest):
    with closing(Browser(tree)) as browser:
        browser.time_to("since:")
        browser.rest(1)
        report("ui: select the 50 MB turn", [browser.time_to("c.txt", DOWN)])
        report("ui: select the 5,000-file turn", [browser.time_to("wide */", DOWN)])
        delays = []
        for number in range(latest - 3, latest - 43, -1):
            delays.append(browser.time_to(f"mark{number}x", DOWN))
            browser.rest(0.15)
        report("ui: select a turn, until its diff is drawn", delays)
        report("ui: jump to the oldest entry", [browser.time_to("Tidy", END)])
        browser.time_to("lastmark", HOME)
        for name in ("50 MB", "5,000-file"):
            os.write(browser.screen, DOWN)
            delays = []
            for _ in range(10):
                delays.append(browser.time_to("Keys", b"?"))
                os.write(browser.screen, b"?")
                browser.rest(0.1)
            report(f"ui: open the help while on the {name} turn", delays)


def measure(tree):
    blamed = str(sources_of(tree)[1].relative_to(tree))
    with backtrail.open(tree) as ws:
        latest, edits = ws.log(limit=1)[0].id, len(ws.history.ids(path=blamed))
    lines = len((tree / blamed).read_bytes().splitlines())
    print(f"{latest:,} entries; {blamed} has {lines:,} lines and {edits} edits")
    command(tree, "blame", blamed)
    report("log", [command(tree, "log") for _ in range(15)])
    report("log PATH", [command(tree, "log", blamed) for _ in range(15)])
    report("blame", [command(tree, "blame", blamed) for _ in range(15)])
    report("ui: first screen", [first_screen(tree) for _ in range(9)])
    measure_browsing(tree, latest)
    cold = []
    for _ in range(5):
        command(tree, "stop")
        cold.append(first_screen(tree))
    report("ui: first screen, when the service has to start", cold)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a tree of C sources, which is not changed")
    parser.add_argument("--work", type=Path, help="keep the copy and its history here")
    parser.add_argument("--entries", type=int, default=10_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.work or Path(temporary)).resolve()
        tree, state = work / "tree", work / "state"
        os.environ |= {"BACKTRAIL_HOME": str(state), "BACKTRAIL_SERVICE": "on"}
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        if not tree.exists():
            Tree("linux", tree, options.source)
        try:
            if not state.exists():
                build(tree, options.entries)
            measure(tree)
        finally:
            command(tree, "stop")


if __name__ == "__main__":
    main()
