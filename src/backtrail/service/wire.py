"""Where a service listens, and what its frames mean. Like `sockets`, it must import at no cost."""

import sys

from backtrail import __version__

if sys.platform == "win32":
    from backtrail.platform.windows import startup as system
else:
    import posix as system

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

FIELD_END = b"\x1f"
MAX_HOOK_BYTES = 64 << 20
_SENT_FOR_GIT = (
    b"GIT_CONFIG_GLOBAL",
    b"GIT_CONFIG_SYSTEM",
    b"GIT_CONFIG_NOSYSTEM",
    b"XDG_CONFIG_HOME",
)

# Requests.
COMMAND = b"C"
CALL = b"P"
HOOK = b"H"
SHIM = b"J"
STOP = b"S"
# What a service asks of the client while it works; REPLY answers the two that read.
STDOUT = b"O"
STDERR = b"E"
READ_LINE = b"L"
READ_ALL = b"I"
RUN_CHILD = b"R"
PROGRESS = b"G"
REPLY = b"A"
# How a request ends.
DONE = b"X"
FAILED = b"F"
DECLINED = b"N"
"""Nothing was done: the request is for another workspace, or the service is leaving.

A payload is the root of the workspace to ask instead."""


def sender() -> bytes:
    """What a request starts with: the client's version, and where it has git's settings."""
    variables = [
        name + b"=" + system.environ[name] for name in _SENT_FOR_GIT if name in system.environ
    ]
    return FIELD_END.join([__version__.encode(), *variables])


def request(body: bytes) -> bytes:
    """The payload of every request but STOP."""
    return sender() + b"\0" + body


def sender_and_body(payload: bytes) -> tuple[bytes, bytes]:
    sender, _, body = payload.partition(b"\0")
    return sender, body


def with_slashes(path: bytes) -> bytes:
    return path.replace(b"\\", b"/") if sys.platform == "win32" else path


def user_home(environment: "Mapping[bytes, bytes]") -> bytes:
    if home := environment.get(b"USERPROFILE" if sys.platform == "win32" else b"HOME"):
        return with_slashes(home)
    import os

    return with_slashes(os.path.expanduser(b"~"))


def state_home(environment: "Mapping[bytes, bytes]") -> bytes:
    """The platform's folder for user data. `platformdirs` would double a command's time."""
    if home := environment.get(b"BACKTRAIL_HOME"):
        return home
    if sys.platform == "win32":
        local = environment.get(b"LOCALAPPDATA") or user_home(environment) + b"/AppData/Local"
        return local + b"/backtrail"
    if sys.platform == "darwin":
        return user_home(environment) + b"/Library/Application Support/backtrail"
    data = environment.get(b"XDG_DATA_HOME", b"")
    return (data if data[:1] == b"/" else user_home(environment) + b"/.local/share") + b"/backtrail"


def service_allowed(environment: "Mapping[bytes, bytes]") -> bool:
    return environment.get(b"BACKTRAIL_SERVICE", b"").lower() != b"off"


def address(home: bytes, folder: bytes) -> bytes:
    """Named by the folder's inode, which needs no hashing and is the same through any link."""
    info = system.stat(folder)
    if sys.platform == "win32" and system.is_administrator():
        # An ordinary process must not get its rights through a service.
        return b"%s/run/%x-%x-admin.sock" % (home, info.st_dev, info.st_ino)
    return b"%s/run/%x-%x.sock" % (home, info.st_dev, info.st_ino)
