"""Unix sockets, or named pipes on Windows, that carry frames: a kind, a length and a payload.

Hooks import this on every tool call, so it uses built-in modules only: `os` and `socket` would
each cost more than the rest of the call.
"""

import sys

if sys.platform == "win32":
    from backtrail.platform.windows.named_pipes import ClientEnd
    from backtrail.platform.windows.named_pipes import PipeEnd as Connection
else:
    import posix
    from _socket import AF_UNIX, SOCK_STREAM
    from _socket import socket as Connection

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_HEADER_BYTES = 5
MAX_ADDRESS = 100
MAX_PAYLOAD = 1 << 30


class Channel:
    def __init__(self, connection: Connection) -> None:
        self.socket = connection

    def send(self, kind: bytes, payload: bytes = b"") -> None:
        self.socket.sendall(kind + len(payload).to_bytes(4, "big") + payload)

    def receive(self) -> tuple[bytes, bytes]:
        """Raises EOFError when the other side has closed."""
        header = self._read(_HEADER_BYTES)
        length = int.from_bytes(header[1:], "big")
        if length > MAX_PAYLOAD:
            raise EOFError
        return header[:1], self._read(length)

    def _read(self, length: int) -> bytes:
        pieces = []
        while length:
            piece = self.socket.recv(min(length, 1 << 20))
            if not piece:
                raise EOFError
            pieces.append(piece)
            length -= len(piece)
        return b"".join(pieces)

    def close(self) -> None:
        self.socket.close()


def connect(path: bytes, timeout: float | None = None) -> Channel | None:
    """None if nobody listens there. `timeout` also bounds each later send and receive."""
    try:
        if sys.platform == "win32":
            connection = ClientEnd(path, timeout)
        else:
            connection = Connection(AF_UNIX, SOCK_STREAM)
            if timeout is not None:
                connection.settimeout(timeout)
            _attach(connection, connection.connect, path)
    except OSError:
        return None
    return Channel(connection)


if sys.platform != "win32":

    def listen(path: bytes) -> Connection:
        listener = Connection(AF_UNIX, SOCK_STREAM)
        _attach(listener, listener.bind, path)
        posix.chmod(path, 0o600)
        listener.listen(1024)
        return listener

    def _attach(connection: Connection, call: "Callable[[bytes], None]", path: bytes) -> None:
        """An address holds about a hundred bytes, so a longer one is given from its folder."""
        try:
            if len(path) <= MAX_ADDRESS:
                return call(path)
            parent, _, name = path.rpartition(b"/")
            folder = posix.open(parent, posix.O_RDONLY)
            try:
                if sys.platform == "linux":
                    return call(b"/proc/self/fd/%d/%s" % (folder, name))
                from backtrail.platform.posix.working_folder import call_in

                return call_in(folder, lambda: call(name))
            finally:
                posix.close(folder)
        except BaseException:
            connection.close()
            raise
