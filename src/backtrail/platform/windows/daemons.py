"""Starts a process with no window that outlives its parent, and listens on a named pipe."""

import _winapi
import os
import queue
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress

import win32pipe
import win32process

from backtrail.platform.sockets import Channel
from backtrail.platform.windows import calls, security
from backtrail.platform.windows.named_pipes import PipeEnd, read_address

_BUFFER_BYTES = 1 << 16


class ListeningSocket:
    """Replaces whatever is at `address`, so only the holder of its lock may make one."""

    def __init__(self, address: bytes) -> None:
        self._address = address
        self._name = rf"\\.\pipe\backtrail-{os.urandom(16).hex()}"
        self._secret = os.urandom(16).hex().encode()
        self._waiting: queue.SimpleQueue[PipeEnd | None] = queue.SimpleQueue()
        self._is_open = True
        first = self._new_instance(_winapi.FILE_FLAG_FIRST_PIPE_INSTANCE)
        threading.Thread(target=self._listen, args=[first], daemon=True).start()
        with open(address, "wb") as file:
            file.write(b"%s\n%s\n" % (self._name.encode(), self._secret))

    def _new_instance(self, flags: int = 0) -> int:
        with calls.as_os_error(self._name):
            pipe = win32pipe.CreateNamedPipe(
                self._name,
                _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED | flags,
                win32pipe.PIPE_REJECT_REMOTE_CLIENTS,
                _winapi.PIPE_UNLIMITED_INSTANCES,
                *(_BUFFER_BYTES, _BUFFER_BYTES, 0),
                security.for_owner_alone(),
            )
        return int(pipe.Detach())

    def _listen(self, instance: int) -> None:
        """An instance serves one client. There is always one, so the name is never free."""
        while self._is_open:
            # The client may have left again already.
            with suppress(OSError):
                _winapi.ConnectNamedPipe(instance, True).GetOverlappedResult(True)
            end, instance = PipeEnd(instance), self._new_instance()
            self._waiting.put(end)
            del end
        _winapi.CloseHandle(instance)

    def accept(self, seconds: float) -> Channel | None:
        """None if nobody came in time, or once `withdraw` has been called."""
        with suppress(queue.Empty, OSError):
            if end := self._waiting.get(timeout=seconds):
                end.sendall(self._secret)
                return Channel(end)
        return None

    def is_reachable(self) -> bool:
        with suppress(OSError):
            return read_address(self._address)[0] == self._name
        return False

    def withdraw(self) -> None:
        """Give up the address. Any thread or signal handler may call it."""
        with suppress(OSError):
            if self.is_reachable():
                calls.patiently(lambda: os.unlink(self._address))
        self._waiting.put(None)

    def close(self) -> None:
        self._is_open = False
        while not self._waiting.empty():
            if end := self._waiting.get():
                end.close()


def _spawn(command: Sequence[str], output: int) -> subprocess.Popen[bytes]:
    def spawn(flags: int) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,
            # A working folder cannot be deleted or renamed.
            cwd=os.environ["SYSTEMROOT"],
            # A hidden console, not none, or each program that it runs would open a window.
            creationflags=subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP | flags,
        )

    try:
        return spawn(subprocess.CREATE_BREAKAWAY_FROM_JOB)
    except PermissionError:
        # The caller's job lets nobody leave, so the process may end with it.
        return spawn(0)


def start(command: Sequence[str], seconds: float) -> None:
    """Returns once the process has called `leave_parent`, or has ended."""
    child = _spawn(command, subprocess.PIPE)

    def follow() -> None:
        assert child.stdout
        with child.stdout as output:
            output.read(1)
        has_left.set()
        child.wait()

    has_left = threading.Event()
    threading.Thread(target=follow, daemon=True).start()
    has_left.wait(seconds)


def start_unattended(command: Sequence[str]) -> subprocess.Popen[bytes]:
    return _spawn(command, subprocess.DEVNULL)


def leave_parent() -> None:
    with suppress(OSError):
        os.write(1, b".")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def lower_priority(steps: int) -> None:
    process = win32process.GetCurrentProcess()
    win32process.SetPriorityClass(process, win32process.BELOW_NORMAL_PRIORITY_CLASS)
