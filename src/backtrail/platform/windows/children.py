"""Runs a command on this console, and keeps the end of what it writes to pipes."""

import _winapi
import ctypes
import msvcrt
import os
import shutil
import signal
import stat
import subprocess
import sys
from contextlib import suppress

from backtrail.platform.windows.command_lines import command_line

_TAIL_BYTES = 8_000
_PIPE_BYTES = 1 << 20
_POLL_SECONDS = 0.01
_COPY = "import os\nwhile data := os.read(0, 65536): os.write(1, data)"


class _OutputPipes:
    def __init__(self) -> None:
        self.tail = b""
        self.inlets: dict[int, int] = {}
        self._targets: dict[int, int] = {}
        for stream in (1, 2):
            with suppress(OSError):
                self._tap(stream)

    def _tap(self, stream: int) -> None:
        if not stat.S_ISFIFO(os.fstat(stream).st_mode):
            return
        # Streams that go to one place share a pipe, which keeps their order.
        handles = (ctypes.c_void_p(msvcrt.get_osfhandle(each)) for each in (1, stream))
        if self.inlets and ctypes.WinDLL("kernelbase").CompareObjectHandles(*handles):
            self.inlets[stream] = self.inlets[1]
            return
        ends = _winapi.CreatePipe(None, _PIPE_BYTES)
        outlet, self.inlets[stream] = (msvcrt.open_osfhandle(end, os.O_NOINHERIT) for end in ends)
        self._targets[outlet] = stream

    def relay_until_exit(self, child: subprocess.Popen[bytes]) -> int:
        for inlet in set(self.inlets.values()):
            os.close(inlet)
        while self._targets and child.poll() is None:
            if not self._relay():
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_POLL_SECONDS)
        self._relay()
        self._relay()
        # What the command left running in the background must be able to go on writing.
        for outlet, stream in self._targets.items():
            command = [sys.executable, "-I", "-S", "-c", _COPY]
            quiet, folder = subprocess.DEVNULL, os.environ["SYSTEMROOT"]
            subprocess.Popen(command, stdin=outlet, stdout=stream, stderr=quiet, cwd=folder)
        return child.wait()

    def _relay(self) -> bool:
        """Whether there was anything."""
        has_read = False
        for outlet, stream in list(self._targets.items()):
            try:
                if waiting := int(_winapi.PeekNamedPipe(msvcrt.get_osfhandle(outlet))[0]):
                    data, has_read = os.read(outlet, waiting), True
                    self.tail = (self.tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
                    while data:
                        data = data[os.write(stream, data) :]
            except OSError:
                # If the reader has gone, this is how the command learns of it.
                os.close(outlet)
                del self._targets[outlet]
        return has_read


def run_child(command: list[str], folder: str) -> tuple[int, bytes]:
    """Its exit code, and the end of what it wrote to pipes. The console tells it of Ctrl-C."""
    for number in (signal.SIGINT, signal.SIGBREAK):
        signal.signal(number, lambda *_: None)
    pipes, before = _OutputPipes(), os.getcwd()
    try:
        os.chdir(folder)
        child = subprocess.Popen(
            # Windows itself would find "npm.exe" but not "npm.cmd".
            command_line(shutil.which(command[0]) or command[0], command[1:]),
            stdout=pipes.inlets.get(1),
            stderr=pipes.inlets.get(2),
            env={**os.environ, "BACKTRAIL_RUN": str(os.getpid())},
        )
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        print(f"Error: Cannot run {command[0]!r}: {cause}.", file=sys.stderr, flush=True)
        return 126 if isinstance(error, PermissionError) else 127, b""
    finally:
        os.chdir(before)
    return pipes.relay_until_exit(child), pipes.tail


def exit_code(status: int) -> int:
    return status


exit_like = exit_code
