"""A person who saves files: real vim, nano and bash in tmux, and the write patterns of two IDEs."""

import json
import os
import shlex
import subprocess
import tempfile
import time
import uuid
from contextlib import AbstractContextManager

from harness import cache
from harness.process import wait_until

EDITORS = ("vim", "nano", "vscode", "jetbrains", "echo")
_PROGRAMS = {
    "vim": ["vim", "-u", "NONE", "-i", "NONE", "-N"],
    # Debian's nanorc turns the lock file on.
    "nano": ["nano", "--ignorercfiles", "--locking"],
}
_READY = {"vim": "~", "nano": "Exit"}


class Person(AbstractContextManager):
    """The IDEs' writes come from this process, which should not be working in the project."""

    def __init__(self, root, home):
        self._root, self._home = root, home
        self._folder = tempfile.TemporaryDirectory()
        folders = [cache.bin_dir("editors"), cache.bin_dir("tools"), "/usr/bin", "/bin"]
        path = os.pathsep.join(map(str, folders))
        self._env = {"HOME": str(home), "PATH": path, "LANG": "C.UTF-8", "PS1": "ready$ "}
        self._tmux("new-session", "-d", "-x120", "-y30", "-c", str(root), "bash", "--norc")
        self.wait_for("ready$")
        self._editor = self._path = None

    def __exit__(self, *_):
        self._tmux("kill-server")
        self._folder.cleanup()

    def _tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{self._folder.name}/tmux", *arguments]
        options = {"cwd": self._folder.name, "env": self._env, "text": True}
        return subprocess.check_output(command, **options)

    def wait_for(self, text):
        wait_until(lambda: text in self._tmux("capture-pane", "-p"), lambda: text, 30)

    def type(self, line):
        self._tmux("send-keys", line, "Enter")

    def open(self, editor, path):
        self._editor, self._path = editor, path
        if editor in _PROGRAMS:
            self.type(f"clear; {shlex.join([*_PROGRAMS[editor], path])}")
            self.wait_for(_READY[editor])

    def save(self, line):
        """Add a line to the open file, and return once it is on disk."""
        file = self._root / self._path
        text = (file.read_text() if file.exists() else "") + f"{line}\n"
        match self._editor:
            case "vim":
                self._tmux("send-keys", f"Go{line}", "Escape", ":w", "Enter")
            case "nano":
                self._tmux("send-keys", line, "Enter", "C-s")
            case "echo":
                self.type(f"echo {shlex.quote(line)} >> {self._path}")
            case "vscode":
                file.write_text(text)
                self._add_to_local_history(file, text)
            case "jetbrains":
                new, old = (file.with_name(f"{file.name}___jb_{x}___") for x in ("tmp", "old"))
                new.write_text(text)
                if file.exists():
                    file.rename(old)
                new.rename(file)
                old.unlink(missing_ok=True)
        wait_until(lambda: file.exists() and line in file.read_text(), lambda: line, 30)

    def _add_to_local_history(self, file, text):
        name = uuid.uuid5(uuid.NAMESPACE_URL, file.as_uri()).hex[:8]
        folder = self._home / ".config/Code/User/History" / name
        folder.mkdir(parents=True, exist_ok=True)
        entry = {"id": uuid.uuid4().hex[:4] + file.suffix, "timestamp": int(time.time() * 1000)}
        (folder / entry["id"]).write_text(text)
        index = {"version": 1, "resource": file.as_uri(), "entries": [entry]}
        (folder / "entries.json").write_text(json.dumps(index))

    def close(self):
        if self._editor in _PROGRAMS:
            self._tmux("send-keys", *{"vim": [":q", "Enter"], "nano": ["C-x"]}[self._editor])
            self.wait_for("ready$")
