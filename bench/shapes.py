"""The trees that the benchmark runs on. Generated ones are seeded, so every run gets the same."""

import os
import random
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

_WORDS = [
    f"{verb}_{noun}"
    for verb in ("read", "make", "find", "drop", "sort")
    for noun in ("node", "page", "user", "item", "path", "list", "span")
]
_PACKAGING_RULE = "# Debian packaging"


def _source(rng: random.Random, lines: int) -> bytes:
    words = rng.choices(_WORDS, k=2 * lines)
    return "".join(
        f"    {words[2 * n]} = {words[2 * n + 1]}({rng.getrandbits(20)})\n" for n in range(lines)
    ).encode()


def _fill(root: Path, files: int, per_folder: int, lines: int) -> Iterator[Path]:
    """Yields each folder that it makes."""
    rng = random.Random(files)
    for start in range(0, files, per_folder):
        number = start // per_folder
        folder = root / f"part{number // 900}" / f"group{number // 30 % 30}" / f"unit{number % 30}"
        folder.mkdir(parents=True)
        for index in range(min(per_folder, files - start)):
            (folder / f"file{index}.c").write_bytes(_source(rng, rng.randint(1, 2 * lines)))
        yield folder


def _generated(files: int, per_folder: int = 20, lines: int = 8) -> Callable[[Path, Path], None]:
    def make(root: Path, _: Path) -> None:
        for _folder in _fill(root, files, per_folder, lines):
            pass

    return make


def _from_linux(*parts: str) -> Callable[[Path, Path], None]:
    def make(root: Path, linux: Path) -> None:
        sources = [linux / part for part in parts] or linux.iterdir()
        subprocess.run(["cp", "-a", *sources, root], check=True)
        if not parts:
            rules = root / ".gitignore"
            rules.write_text(rules.read_text().partition(_PACKAGING_RULE)[0])

    return make


def _repository(root: Path, linux: Path) -> None:
    """With one commit, and 200 MB of ignored data in 10,000 files."""
    _from_linux()(root, linux)
    with (root / ".gitignore").open("a") as rules:
        rules.write("/output/\n")
    rng = random.Random(0)
    for number in range(10_000):
        (folder := root / "output" / f"part{number // 100}").mkdir(parents=True, exist_ok=True)
        (folder / f"sample{number}.bin").write_bytes(rng.randbytes(20_000))
    # "Big" files go straight into a pack, as after a clone.
    settings = ("core.bigFileThreshold=1", "pack.compression=1", "maintenance.auto=false")
    settings += ("user.name=b", "user.email=b@b.invalid")
    git = ["git", *(word for setting in settings for word in ("-c", setting))]
    environment = {"PATH": os.environ["PATH"], "HOME": str(root.parent)}
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "start"]):
        subprocess.run([*git, *command], cwd=root, env=environment, check=True)


def _binaries(root: Path, linux: Path) -> None:
    _generated(200)(root, linux)
    for number in range(5):
        (root / f"model{number}.bin").write_bytes(random.Random(number).randbytes(80_000_000))


def _huge_ignored(root: Path, linux: Path) -> None:
    _generated(2_000, lines=100)(root, linux)
    _generated(200_000, lines=1)(root / "output", linux)
    (root / ".gitignore").write_text("output/\n")


def _nested_ignores(root: Path, _: Path) -> None:
    for number, folder in enumerate(_fill(root, 12_000, 20, 100)):
        rules = f"*.tmp{number}\n/gen{number}/\n!keep*.tmp{number}\nfile1[0-{number % 10}].c\n"
        for place in (folder, folder.parent):
            (place / ".gitignore").write_text(rules)


SHAPES: dict[str, Callable[[Path, Path], None]] = {
    "small": _from_linux("kernel"),
    "medium": _from_linux("include"),
    "linux": _from_linux(),
    "linux-repository": _repository,
    "78k-generated": _generated(78_000),
    "780k-generated": _generated(780_000),
    "one-folder": _generated(50_000, per_folder=50_000),
    "binaries": _binaries,
    "huge-ignored": _huge_ignored,
    "nested-ignores": _nested_ignores,
}


class Tree:
    def __init__(self, shape: str, root: Path, linux: Path) -> None:
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir(parents=True)
        SHAPES[shape](root, linux)
        self.root = root
        self.files = 0
        self.sources: list[Path] = []
        for folder, folders, names in os.walk(root):
            folders[:] = sorted(name for name in folders if name not in ("output", ".git"))
            self.files += len(names)
            # nested-ignores ignores some of file10 to file19.
            wanted = (n for n in sorted(names) if n.endswith((".c", ".h")) and n[:5] != "file1")
            self.sources += [Path(folder, name) for name in wanted]
        self._rng = random.Random(0)
        self._edits = 0

    def prepare(self) -> None:
        """Each contestant starts with a warm page cache, and is given the same files to edit."""
        subprocess.run(
            ["find", self.root, "-type", "f", "-exec", "cat", "{}", "+"],
            stdout=subprocess.DEVNULL,
            check=True,
        )
        os.sync()
        self._rng.seed(0)

    def edit(self, count: int) -> dict[Path, bytes]:
        """Append a line to random source files, and return what they held."""
        return self.append_to(self._rng.sample(self.sources, count))

    def append_to(self, files: list[Path]) -> dict[Path, bytes]:
        before = {path: path.read_bytes() for path in files}
        for path, content in before.items():
            self._edits += 1
            path.write_bytes(content + b"/* edit %d */\n" % self._edits)
        return before
