"""`sh`, for the engine's tests under Wine: their scripts run in Debian's dash, outside Windows.

Wine starts a Unix program but cannot wait for it, so the answer comes back through files.
"""

import _winapi
import ctypes
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def unix_path(path):
    translate = ctypes.CDLL("kernel32").wine_get_unix_file_name
    translate.restype = ctypes.c_char_p
    return shlex.quote(translate(str(path)).decode())


def main(*arguments):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder, there = Path(name), unix_path(name)
        (folder / "script").write_bytes(
            f"""export PATH=/usr/bin HOME={unix_path(os.environ["USERPROFILE"])}
            cd {unix_path(os.getcwd())}
            dash {shlex.join(arguments)} </dev/null >{there}/1 2>{there}/2
            echo $? >{there}/status && touch {there}/done""".encode()
        )
        line = subprocess.list2cmdline([r"Z:\usr\bin\dash", *shlex.split(there + "/script")])
        _winapi.CreateProcess(
            None, line, None, None, False, 0, None, None, subprocess.STARTUPINFO()
        )
        while not (folder / "done").exists():
            time.sleep(0.005)
        sys.stdout.buffer.write((folder / "1").read_bytes())
        sys.stderr.buffer.write((folder / "2").read_bytes())
        return int((folder / "status").read_bytes())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
