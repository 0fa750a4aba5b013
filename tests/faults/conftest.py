"""Real mounts and a real unprivileged user, each in a namespace that ends with its test."""

import ctypes
import os
import sys
import traceback
from pathlib import Path

import pytest

from backtrail.rewind.apply import Applier

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_PRIVATE_RECURSIVELY = 0x40000 | 0x4000
_SKIPPED = 77


def _unshare(user):
    libc, uid, gid = ctypes.CDLL(None), os.getuid(), os.getgid()
    if libc.unshare(_NEW_MOUNTS | (0 if user is None else _NEW_USERS)) != 0:
        pytest.skip()
    try:
        if user is not None:
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"{user} {uid} 1")
            Path("/proc/self/gid_map").write_text(f"{user} {gid} 1")
    except OSError:
        pytest.skip()
    if libc.mount(None, b"/", None, _PRIVATE_RECURSIVELY, None) != 0:
        pytest.skip()


@pytest.fixture
def isolated():
    """Runs a function in a child with mounts of its own. Its commands run as `user`, if given."""
    if sys.platform != "linux":
        pytest.skip("needs Linux's namespaces")

    def run(body, user=None):
        if (child := os.fork()) == 0:
            code = 1
            try:
                _unshare(user)
                body()
                code = 0
            except pytest.skip.Exception:
                code = _SKIPPED
            except BaseException:
                traceback.print_exc()
                sys.stderr.flush()
            finally:
                os._exit(code)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code == _SKIPPED:
            pytest.skip("this machine does not allow that namespace or mount")
        assert code == 0, "the captured standard error has the cause"

    return run


@pytest.fixture
def just_before(monkeypatch):
    """Runs an action once, just before the applier first calls one of its methods."""

    def arrange(method, action):
        original, actions = getattr(Applier, method), [action]

        def patched(*arguments):
            while actions:
                actions.pop()()
            return original(*arguments)

        monkeypatch.setattr(Applier, method, patched)

    return arrange
