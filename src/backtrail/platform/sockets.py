"""Unix sockets that carry frames: a kind, a length and a payload.

Hooks import this on every tool call, so it uses built-in modules only: `os` and `socket` would
each cost more than the rest of the call.
"""

import _socket
import posix

_HEADER_BYTES = 5
_MAX_ADDRESS = 100
MAX_PAYLOAD = 1 << 30


class Channel:
    def __init__(self, connection: _socket.socket) -> None:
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


def _attach(path: bytes, listen: bool, timeout: float | None = None) -> _socket.socket:
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    folder = None
    try:
        if len(path) > _MAX_ADDRESS:
            # An address holds about a hundred bytes; Linux offers a short name for any folder.
            parent, _, name = path.rpartition(b"/")
            folder = posix.open(parent, posix.O_RDONLY)
            path = b"/proc/self/fd/%d/%s" % (folder, name)
        if listen:
            connection.bind(path)
            posix.chmod(path, 0o600)
            connection.listen(1024)
        else:
            if timeout is not None:
                connection.settimeout(timeout)
            connection.connect(path)
    except BaseException:
        connection.close()
        raise
    finally:
        if folder is not None:
            posix.close(folder)
    return connection


def connect(path: bytes, timeout: float | None = None) -> Channel | None:
    """None if nobody listens there. `timeout` also bounds each later send and receive."""
    try:
        return Channel(_attach(path, False, timeout))
    except OSError:
        return None


def listen(path: bytes) -> _socket.socket:
    return _attach(path, True)
