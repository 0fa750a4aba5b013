"""Reads real shell commands, never running them, and reports what the analysis makes of them.

python bench/shell_lines.py COMMANDS.jsonl [--list]

Each line of the file is a JSON object with `command` and `cwd`. The folder stands for the project.
The commands' own disks are not here, so globs match nothing and their scripts cannot be read.
"""

import argparse
import json
import re
import statistics
import time
from collections import defaultdict
from pathlib import Path, PurePosixPath

from backtrail.shell.effects import Effects, effects_of, preload

TEMPORARY = ("/tmp", "/private/tmp", "/var/tmp", "/var/folders")


def destroyed_outside(effects: Effects, project: str) -> list[str]:
    moved = {source for source, _ in effects.moves}
    return [
        path
        for path, certain in (*effects.removed.items(), *effects.overwritten.items())
        if certain and path not in moved and not PurePosixPath(path).is_relative_to(project)
    ]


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
        started = time.process_time()
        effects = effects_of(command, cwd, home[0] if home else "/home/user")
        seconds.append(time.process_time() - started)
        if not effects.complete:
            found["not wholly parsed"].append(command)
        if outside := destroyed_outside(effects, cwd):
            is_temporary = all(path.startswith(TEMPORARY) for path in outside)
            place = "only in a temporary folder" if is_temporary else "elsewhere outside"
            found[f"certain removal or overwrite {place}"].append(f"{outside} in {cwd}: {command}")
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
