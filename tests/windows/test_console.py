"""Commands on a console of their own, whose code page has no Chinese."""

import subprocess
import sys

from support import BACKTRAIL

# Starts a command, types once the screen shows a text, and prints the screen and the exit code.
AT_THE_CONSOLE = """
import os, subprocess, sys, time
import win32console as console, win32file

def device(name):
    handle = win32file.CreateFile(name, 0xC0000000 - 2**32, 3, None, 3, 0, None)
    return console.PyConsoleScreenBufferType(handle)

def screen():
    output = device("CONOUT$")
    size = output.GetConsoleScreenBufferInfo()["Size"]
    return output.ReadConsoleOutputCharacter(size.X * size.Y, console.PyCOORDType(0, 0))

def press(letter):
    key = console.PyINPUT_RECORDType(console.KEY_EVENT)
    key.Char, key.KeyDown, key.RepeatCount = letter, True, 1
    key.VirtualKeyCode = ord(letter.upper())
    device("CONIN$").WriteConsoleInput([key])

awaited, keys, *command = sys.argv[1:]
console.SetConsoleOutputCP(437)
# Wine prints escape codes as text, which would scroll the awaited words out of a short buffer.
width = device("CONOUT$").GetConsoleScreenBufferInfo()["Size"].X
device("CONOUT$").SetConsoleScreenBufferSize(console.PyCOORDType(width, 3000))
keyboard, output = (os.open(name, os.O_RDWR) for name in ("CONIN$", "CONOUT$"))
child = subprocess.Popen(command, stdin=keyboard, stdout=output, stderr=output)
while awaited not in (shown := screen()) and child.poll() is None:
    time.sleep(0.02)
for letter in keys:
    press(letter)
sys.stdout.buffer.write(shown.encode(errors="replace"))
sys.exit(child.wait())
"""


def at_the_console(project, awaited, keys, *arguments):
    command = [sys.executable, "-c", AT_THE_CONSOLE, awaited, keys, BACKTRAIL, *arguments]
    hidden = subprocess.CREATE_NO_WINDOW
    done = subprocess.run(
        command, cwd=project.root, capture_output=True, creationflags=hidden, timeout=120
    )
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout.decode()


def remove_a_file(project):
    project.write({"论.txt": "years"})
    with project.ws.turn("tidy up"):
        (project / "论.txt").unlink()


def test_a_rollback_shows_its_plan_and_takes_an_answer(served):
    remove_a_file(served)
    assert "论" in at_the_console(served, "y/", "y\r", "rollback")
    assert served.read("论.txt") == "years"


def test_the_browser_shows_the_timeline_and_quits(served):
    remove_a_file(served)
    assert "tidy up" in at_the_console(served, "tidy up", "q", "ui")
