"""`sh.exe` and `git.exe` under Wine: each runs Debian's program, with paths translated.

Wine starts a Unix program but cannot wait for it, so all passes through files.
"""

import _winapi
import ctypes
import os
import re
import shlex
import stat
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAMS = {"sh": "dash", "git": "git"}
PASSED_ON = ("GIT_", "HOME", "XDG_", "LC_")

_translate = ctypes.CDLL("kernel32").wine_get_unix_file_name
_translate.restype = ctypes.c_char_p
DRIVES = {drive: _translate(f"{drive}\\").decode().rstrip("/") for drive in ("C:", "Z:")}


def to_unix(text):
    def path(found):
        return DRIVES[found[1]] + re.sub(r"\\+", "/", found[2])

    return shlex.quote(re.sub(r"\b([CZ]:)([\\/][^\s'\";]*)", path, text))


def main(program, *arguments):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder, there = Path(name), to_unix(name)
        has_input = not stat.S_ISCHR(os.fstat(0).st_mode)
        (folder / "0").write_bytes(sys.stdin.buffer.read() if has_input else b"")
        variables = [f"{n}={v}" for n, v in os.environ.items() if n.startswith(PASSED_ON)]
        words = ["env", "-i", "PATH=/usr/bin", *variables, PROGRAMS[program], *arguments]
        script = f"""export PATH=/usr/bin; cd {to_unix(os.getcwd())} &&
            {" ".join(map(to_unix, words))} <{there}/0 >{there}/1 2>{there}/2
            echo $? >{there}/status && touch {there}/done"""
        (folder / "script").write_bytes(os.fsencode(script))
        line = subprocess.list2cmdline([r"Z:\usr\bin\dash", *shlex.split(f"{there}/script")])
        how = subprocess.STARTUPINFO()
        _winapi.CreateProcess(None, line, None, None, False, 0, None, None, how)
        while not (folder / "done").exists():
            time.sleep(0.005)
        sys.stdout.buffer.write((folder / "1").read_bytes())
        sys.stderr.buffer.write((folder / "2").read_bytes())
        return int((folder / "status").read_bytes())


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[0]).stem.lower(), *sys.argv[1:]))
