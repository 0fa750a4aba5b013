"""What the drivers of all hosts share."""

import json
import os
import subprocess
import sys
from pathlib import Path

from harness import cache
from harness.process import TIMEOUT, Process
from harness.script import Tool


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2) + "\n")


class Host:
    """A pinned host with a scratch home, talking to the scripted model.

    It starts at the first prompt, so change `env`, `args` and its config before that, or call
    `stop()`: the next prompt restarts it in the same session.
    """

    name = ""
    needs = ("node", "tools")
    summary_tag = "summary"

    def __init__(self, model, network, home, project, env):
        self.model, self.network, self.home, self.project = model, network, home, project
        self.url = model.url_for(self)
        self.session_id = None
        self.args = []  # Added to the host's command line.
        self.events = []  # Everything that the host printed as JSON.
        self.log = []  # Its other output.
        self.on_permission = lambda tool: True  # Plays the user, where the host asks.
        self._process = None
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        folders = [*map(cache.bin_dir, self.needs), cache.bin_dir(self.name)]
        # Scripts beside this Python come last, so that `backtrail` is found and nothing shadowed.
        folders += ["/usr/bin", "/bin", Path(sys.executable).parent]
        self.env = {
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "PATH": os.pathsep.join(map(str, folders)),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "DO_NOT_TRACK": "1",
            **self.configure(),
            **env,
        }

    def prompt(self, text, *actions):
        """Run a turn in which the model plays `actions`. Return the turn's main requests."""
        since = len(self.model.requests)
        self.begin(text, *actions)
        self.wait()
        assert not self.model.script, f"Not played: {self.model.script}\n{self.process.report()}"
        return self.model.of_kind("main", since)

    def begin(self, text, *actions):
        """Start a turn. End it with `wait()` or `abort()`."""
        self.model.queue(*actions)
        self.send_prompt(text)

    def compact(self):
        """Make the host compact the session, as `/compact` does."""
        since = len(self.model.requests)
        self.request_compaction()
        assert self.model.of_kind("compaction", since), f"No summary: {self.process.report()}"

    def run(self, *command, check=True, input=""):
        """Run any command, such as `backtrail install`, in the host's environment and project."""
        done = subprocess.run(
            [*self.network.prefix, *command],
            cwd=self.project,
            env=self.env,
            input=input,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        assert not (check and done.returncode), f"{command} failed:\n{done.stdout}{done.stderr}"
        return done

    @property
    def process(self):
        if not self._process:
            self.start()
        return self._process

    def spawn(self, *arguments):
        program = cache.bin_dir(self.name) / self.name
        command = [*self.network.prefix, program, *arguments, *self.args]
        self._process = Process(command, self.project, self.env, self.events, self.log, self.react)

    def react(self, event):
        """Sees each event as it arrives, on the reading thread."""

    def stop(self):
        if self._process:
            self._process.close()
            self._process = None

    def classify(self, request):
        if self.is_compaction(request):
            return "compaction"
        return "main" if request.body.get("tools") else "side"

    def tool_call(self, action):
        call = action if isinstance(action, Tool) else self.translate(action)
        assert call, f"{self.name} has no tool for {action}"
        return call

    def configure(self):
        """Point the host at the model; return its environment variables."""
        raise NotImplementedError

    def start(self):
        """Spawn the host, resuming `session_id` if there is one."""
        raise NotImplementedError

    def send_prompt(self, text):
        raise NotImplementedError

    def wait(self):
        """Wait for the running turn to end."""
        raise NotImplementedError

    def abort(self):
        """Interrupt the running turn, as Esc does, and wait for it to end."""
        raise NotImplementedError

    def new_session(self):
        """Make the next prompt the first of another session."""
        raise NotImplementedError

    def request_compaction(self):
        raise NotImplementedError

    def is_compaction(self, request):
        raise NotImplementedError

    def translate(self, action):
        """Return the `Tool` that does a host-neutral action."""
        raise NotImplementedError
