"""Does a rollback keep what a person saves while a command runs? Needs tmux, vim, nano, npm, make.

python bench/attribution.py --seed 2 [--turns 200] [--no-evidence]
python bench/attribution.py --cost
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from harness.commands import COMMANDS, FILES, command_line
from harness.editors import EDITORS, Person
from support import BACKTRAIL, Project, stop_services

from backtrail.service.environment import find_places


@contextmanager
def scratch_project(watch: bool) -> Iterator[tuple[Project, Path]]:
    with tempfile.TemporaryDirectory() as folder:
        home, state = Path(folder, "home"), Path(folder, "state")
        home.mkdir()
        os.environ.update(HOME=str(home), BACKTRAIL_HOME=str(state))
        settings = find_places().settings
        settings.parent.mkdir(parents=True, exist_ok=True)
        settings.write_text(f"watch = {str(watch).lower()}\n")
        try:
            with Project(Path(folder, "project")) as project:
                project.write(FILES)
                project.git("init", "-q")
                project.cli("save")
                yield project, home
        finally:
            stop_services(state)


def start(project: Project, line: str) -> subprocess.Popen[bytes]:
    command = [BACKTRAIL, "run", "--", "sh", "-c", line]
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, cwd=project.root, **quiet)


def generated(project: Project) -> dict[str, bytes]:
    return {f"gen/{file.name}": file.read_bytes() for file in (project / "gen").iterdir()}


def play_turn(project: Project, person: Person, dice: random.Random, number: int) -> list[str]:
    """Returns what is to be counted."""
    name, seconds = dice.choice(COMMANDS), round(dice.uniform(1.5, 4), 2)
    line = command_line(name, seconds, dice.choice([1, 1, 5, 20]), dice.choice([1, dice.random()]))
    editor = dice.choice(EDITORS) if dice.random() < 0.6 else None
    path = f"src/new{number}.py" if dice.random() < 0.25 else f"src/module{dice.randrange(8)}.py"
    delay, before, mark = dice.uniform(0.1, seconds), generated(project), f"# saved {number}"
    if editor:
        person.open(editor, path)
    command = start(project, line)
    if editor:
        time.sleep(delay)
        person.save(mark)
    is_during = command.poll() is None
    output = command.communicate()[0]
    assert command.returncode == 0, output
    if editor:
        person.close()
    turn = next(entry.id for entry in project.ws.log(limit=5) if entry.kind == "turn")
    plan = project.ws.rollback(turn, on_conflict="skip").plan
    asked = {file.path for file in plan.files if file.conflict or file.unnamed}
    left = {p for p, content in generated(project).items() if before.get(p) != content} - asked
    kind = "turns with a save" if editor else "turns with no save"
    facts = [kind, *([f"{kind}: a change left in silence"] if left else [])]
    if not editor:
        facts += [f"{kind}: a question"] if asked else []
    elif is_during:
        is_kept = (project / path).exists() and mark in project.read(path)
        fate = "asked about" if path in asked else "kept" if is_kept else "undone in silence"
        facts += [f"saves: {fate}", f"saves by {editor}: {fate}"]
    print(number, name, seconds, editor, path, sorted(asked), facts[1:], file=sys.stderr)
    return facts


def measure_saves(seed: int, turns: int, watch: bool) -> None:
    dice, counts = random.Random(seed), Counter[str]()
    with scratch_project(watch) as (project, home), Person(project.root, home) as person:
        for number in range(turns):
            counts.update(play_turn(project, person, dice, number))
    for fact, count in sorted(counts.items()):
        print(f"{count:5} {fact}")


def measure_cost() -> None:
    for watch in (True, False):
        with scratch_project(watch) as (project, _):
            service = psutil.Process(project.json("status")["service"])
            for name in ("pytest", "make"):
                command = start(project, command_line(name, 22))
                time.sleep(1)
                used, began = sum(service.cpu_times()[:2]), time.monotonic()
                time.sleep(20)
                share = (sum(service.cpu_times()[:2]) - used) / (time.monotonic() - began)
                command.communicate()
                print(f"{name}, watch = {watch}: the service used {share:.2%} of a core")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--turns", type=int, default=200)
    parser.add_argument("--no-evidence", action="store_true", help="as on macOS")
    parser.add_argument("--cost", action="store_true")
    options = parser.parse_args()
    if options.cost:
        measure_cost()
    else:
        measure_saves(options.seed, options.turns, not options.no_evidence)


if __name__ == "__main__":
    main()
