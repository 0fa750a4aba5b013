"""Reads real shell commands, never running them, and reports what the analysis makes of them.

python bench/shell_lines.py COMMANDS.jsonl [--list]

Each line of the file is a JSON object with `command` and `cwd`. The folder stands for the project.
The commands' own disks are not here and this machine's is hidden, so globs match nothing and
scripts are unread. To bound what the guard would ask about, every path outside the project and
the temporary folders counts as existing and impossible to copy.
"""

import argparse
import json
import re
import statistics
import time
from collections import defaultdict
from pathlib import Path, PurePosixPath
from unittest import mock

from backtrail.shell.effects import Effects, effects_of, preload

TEMPORARY = ("/tmp", "/private/tmp", "/var/tmp", "/var/folders")
_NOT_DISKS = "/dev/(null|std|tty|fd/|tcp/|udp/)"


def destroyed(effects: Effects) -> list[str]:
    """All that the guard looks at."""
    moved = {source for source, _ in effects.moves}
    changes = (*effects.removed.items(), *effects.overwritten.items())
    certain = [path for path, is_certain in changes if is_certain and path not in moved]
    disks = [path for path in effects.devices if not re.match(_NOT_DISKS, path)]
    return [*certain, *effects.emptied, *effects.cleaned, *disks]


def place_of(path: str, project: str) -> str:
    if PurePosixPath(path).is_relative_to(project):
        return "inside the project"
    is_temporary = any(map(PurePosixPath(path).is_relative_to, TEMPORARY))
    if is_temporary and not PurePosixPath(project).is_relative_to(path):
        return "in a temporary folder"
    return "elsewhere (the bound on the guard's questions)"


def no_file(*_: object, **__: object) -> None:
    raise FileNotFoundError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", type=Path)
    parser.add_argument("--list", action="store_true", help="print the commands that are counted")
    options = parser.parse_args()
    preload()
    seconds: list[float] = []
    found: dict[str, list[str]] = defaultdict(list)
    for row in map(json.loads, options.commands.read_bytes().splitlines()):
        command, cwd = row["command"], row["cwd"]
        home = re.match(r"/(home|Users)/[^/]+", cwd)
        with mock.patch.multiple("os", stat=no_file, lstat=no_file, scandir=no_file):
            started = time.process_time()
            # In an empty environment, every variable that the line does not set is empty.
            effects = effects_of(command, cwd, home[0] if home else "/home/user", {})
            seconds.append(time.process_time() - started)
        if not effects.complete:
            found["not wholly parsed"].append(command)
        for place in {place_of(path, cwd) for path in destroyed(effects)}:
            at = [path for path in destroyed(effects) if place_of(path, cwd) == place]
            found[f"certain removal or overwrite {place}"].append(f"{at} in {cwd}: {command}")
    percentiles = statistics.quantiles(seconds, n=100)
    print(
        f"{len(seconds):,} commands; CPU time: median {percentiles[49] * 1e3:.2f} ms,"
        f" 99th percentile {percentiles[98] * 1e3:.2f} ms, worst {max(seconds) * 1e3:.1f} ms"
    )
    for kind, commands in sorted(found.items()):
        print(f"{kind}: {len(commands)} ({len(commands) / len(seconds):.2%})")
        for command in commands if options.list else ():
            print(f"    {command[:400]!r}")


if __name__ == "__main__":
    main()
