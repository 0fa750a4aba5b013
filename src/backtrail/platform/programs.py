"""Finds a program to run."""

import errno
import os
import sys


def program_on(search_path: str, name: str) -> str:
    """What to start it by. Windows would look in the working folder first, which is a project's."""
    if sys.platform != "win32":
        return name
    for folder in search_path.replace('"', "").split(os.pathsep):
        if os.path.isabs(folder) and os.path.isfile(path := os.path.join(folder, f"{name}.exe")):
            return path
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
