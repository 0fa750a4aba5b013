"""Child processes that speak JSON lines, and waiting for things."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

TIMEOUT = 90


def wait_until(check, explain=lambda: "", timeout=TIMEOUT):
    """Return the first true result of `check()`."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"Gave up after {timeout} s: {explain()}"
        time.sleep(0.01)
    return result


class Process:
    """Runs in a process group of its own. `events` and `log` receive its JSON and other lines."""

    def __init__(self, command, cwd, env, events, log, on_event):
        self.events, self.log, self._on_event = events, log, on_event
        self._cursor = len(events)
        self.popen = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
        self._stdout = threading.Thread(target=self._read, args=[self.popen.stdout], daemon=True)
        self._stdout.start()
        threading.Thread(target=self._read, args=[self.popen.stderr], daemon=True).start()

    def _read(self, stream):
        with stream:
            for line in stream:
                if line.startswith('{"') and stream is self.popen.stdout:
                    self.events.append(json.loads(line))
                    self._on_event(self.events[-1])
                else:
                    self.log.append(line)

    def send(self, **message):
        self.popen.stdin.write(json.dumps(message) + "\n")
        self.popen.stdin.flush()

    def expect(self, matches, since=None):
        """Return the first matching event from index `since`; by default, after the last match."""
        position = self._cursor if since is None else since

        def scan():
            nonlocal position
            is_running = self._stdout.is_alive()
            while position < len(self.events):
                position += 1
                if matches(self.events[position - 1]):
                    return self.events[position - 1]
            assert is_running, f"The host exited: {self.report()}"
            return None

        event = wait_until(scan, self.report)
        if since is None:
            self._cursor = position
        return event

    def report(self):
        return f"{json.dumps(self.events[-5:])[-3000:]}\n{''.join(self.log[-30:])}"

    def close(self, patience=5):
        with suppress(BrokenPipeError):
            self.popen.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(patience)
        with suppress(ProcessLookupError):
            if sys.platform == "win32":
                self.popen.kill()
            else:
                os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()
