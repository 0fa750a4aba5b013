"""A loopback-only network namespace, where the machine allows one.

A socket stays in the namespace that made it, so a keeper process inside hands sockets out to
the tests. Unix sockets with a path work across namespaces.
"""

import os
import shutil
import socket
import subprocess
import sys

KEEPER = """
import fcntl, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
channel = socket.socket(fileno=0)
channel.send(b".")
while channel.recv(1):
    with socket.socket() as fresh:
        socket.send_fds(channel, [b"."], [fresh.fileno()])
"""


class Network:
    def __init__(self):
        self.prefix = []  # Put before a command to run it inside. Empty without a namespace.
        self._keeper = None
        unshare, nsenter = shutil.which("unshare"), shutil.which("nsenter")
        if not (unshare and nsenter):
            return
        is_root = os.geteuid() == 0
        as_user = [] if is_root else ["--map-current-user", "--keep-caps"]
        self._channel, theirs = socket.socketpair()
        with theirs:
            command = [unshare, "--net", *as_user, sys.executable, "-I", "-S", "-c", KEEPER]
            self._keeper = subprocess.Popen(command, stdin=theirs)
        if self._channel.recv(1):
            as_user = [] if is_root else ["--user", "--preserve-credentials"]
            self.prefix = [nsenter, f"--target={self._keeper.pid}", "--net", *as_user]

    def socket(self):
        """A new TCP socket that sees the same loopback as the hosts."""
        if not self.prefix:
            return socket.socket()
        self._channel.send(b".")
        return socket.socket(fileno=socket.recv_fds(self._channel, 1, 1)[1][0])

    def close(self):
        if self._keeper:
            self._channel.close()
            self._keeper.wait()
