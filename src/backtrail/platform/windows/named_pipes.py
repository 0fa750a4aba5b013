"""One end of a named pipe, with the methods of a socket. Hooks import it, so it is kept light.

Anyone can list pipes, and take the name of one whose server has died. So an address is a file,
which only its owner can read, of two lines: the pipe's name and a secret. The server sends the
secret first, and the client sends nothing until it has seen it.
"""

import _winapi
import os

_NO_IMPERSONATION = 0x100000
_BUSY_MILLISECONDS = 10_000


class PipeEnd:
    def __init__(self, handle: int) -> None:
        self._handle = handle
        self._milliseconds = _winapi.INFINITE

    def settimeout(self, seconds: float | None) -> None:
        self._milliseconds = _winapi.INFINITE if seconds is None else int(seconds * 1000)

    def _finish(self, pending: "_winapi.Overlapped") -> int:
        try:
            _winapi.WaitForMultipleObjects([pending.event], False, self._milliseconds)
        finally:
            pending.cancel()
        count, code = pending.GetOverlappedResult(True)
        if code == _winapi.ERROR_OPERATION_ABORTED:
            raise TimeoutError
        return count

    def recv(self, size: int) -> bytes:
        try:
            pending, _ = _winapi.ReadFile(self._handle, size, True)
            self._finish(pending)
        except BrokenPipeError:
            return b""
        return pending.getbuffer() or b""

    def sendall(self, data: bytes) -> None:
        try:
            while data:
                data = data[self._finish(_winapi.WriteFile(self._handle, data, True)[0]) :]
        except TimeoutError:
            raise
        except OSError as error:
            raise BrokenPipeError from error

    def close(self) -> None:
        # The number may by then be another file's.
        handle, self._handle = self._handle, 0
        if handle:
            _winapi.CloseHandle(handle)

    __del__ = close


class ClientEnd(PipeEnd):
    def __init__(self, address: bytes, timeout: float | None) -> None:
        self._handle, self._address = 0, address
        name, self._secret = read_address(address)
        super().__init__(_open(name))
        self.settimeout(timeout)

    def sendall(self, data: bytes) -> None:
        """As with a socket, the wait for a service that is still loading comes with the request."""
        if self._secret:
            if (said := self.recv(len(self._secret))) != self._secret:
                if said and read_address(self._address)[1] == self._secret:
                    # Or no real service would ever be started.
                    os.unlink(self._address)
                raise ConnectionRefusedError
            self._secret = b""
        super().sendall(data)


def read_address(address: bytes) -> tuple[str, bytes]:
    with open(address, "rb") as file:
        lines = file.read().split(b"\n")
    if len(lines) < 3 or not lines[1]:
        raise ConnectionRefusedError
    return lines[0].decode(errors="replace"), lines[1]


def _open(name: str) -> int:
    access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
    flags = _winapi.FILE_FLAG_OVERLAPPED | _NO_IMPERSONATION
    while True:
        try:
            return _winapi.CreateFile(name, access, 0, 0, _winapi.OPEN_EXISTING, flags, 0)
        except OSError as error:
            if error.winerror != _winapi.ERROR_PIPE_BUSY:
                raise
        _winapi.WaitNamedPipe(name, _BUSY_MILLISECONDS)
