"""A program's screen and keyboard, through a private tmux server."""

import tempfile
import time
from contextlib import AbstractContextManager, suppress

import psutil

from harness.process import wait_until


class Terminal(AbstractContextManager):
    def __init__(self, host, *command, ready=""):
        self._host = host
        # pytest's own folders can be too long for a socket's path.
        self._folder = tempfile.TemporaryDirectory()
        start = ["new-session", "-d", "-x140", "-y50", "-P", "-F#{pane_pid}", "env", *command]
        self._program = psutil.Process(int(self._tmux(*start)))
        self._ready = ready

    def __enter__(self):
        try:
            self.wait_for(self._ready)
        except AssertionError:
            self.__exit__()
            raise
        return self

    def _tmux(self, *arguments, check=True):
        server = ["tmux", "-u", "-f", "/dev/null", "-S", f"{self._folder.name}/tmux"]
        return self._host.run(*server, *arguments, check=check).stdout

    def screen(self):
        return self._tmux("capture-pane", "-p")

    def settled(self):
        """The screen after a pause. Dialogs ignore keys in their first moments."""
        time.sleep(0.4)
        return self.screen()

    def wait_for(self, text):
        """Return the screen once it shows `text`."""
        return wait_until(lambda: text in (screen := self.screen()) and screen, self.screen, 30)

    def press(self, *keys):
        """Press keys by their tmux names: Enter, Escape, Up, C-c."""
        self._tmux("send-keys", *keys)

    def type(self, text):
        self._tmux("send-keys", "-l", "--", text)

    def clear_input(self):
        """A host puts a rewound prompt back into its input a moment after the dialog closes."""
        self.settled()
        self.press("C-u")
        self.settled()
        self.press("C-u")

    def submit(self, text):
        self.type(text)
        self.wait_for(text)
        # Gemini CLI takes an Enter that comes straight after text as part of a paste.
        self.settled()
        self.press("Enter")

    def __exit__(self, *_):
        children = []
        with suppress(psutil.NoSuchProcess):
            children = self._program.children()
            self._program.terminate()
        if psutil.wait_procs([self._program], timeout=5)[1]:
            self._program.kill()
        self._tmux("kill-server", check=False)
        # A launcher's child runs its last hook now, which would start a stopped service again.
        psutil.wait_procs(children, timeout=5)
        self._folder.cleanup()
