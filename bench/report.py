"""Turns the benchmark's results into Markdown tables."""

from typing import Any

from ours import NoWatcher
from peers import PEERS, ShadowGit

PEER_NAMES = [peer.name for peer in PEERS]
_SCANNING = (NoWatcher.name, ShadowGit.name)
_SIZES = ("store", "store after git gc", "service memory")


def amount(row: str, value: float) -> str:
    if row in _SIZES:
        return f"{value / 1e6:.{1 if value < 2e7 else 0}f} MB"
    if value >= 1:
        return f"{value:.1f} s"
    return f"{value * 1e3:.{2 if value < 0.001 else 1 if value < 0.02 else 0}f} ms"


def best_peer(figures: dict[str, dict[str, float]], row: str) -> float | None:
    return min(
        (f[row] for name, f in figures.items() if name in PEER_NAMES and row in f), default=None
    )


def table(shape: str, result: dict[str, Any]) -> str:
    figures = result["figures"]
    start_up = amount("", result["python"])
    lines = [
        f"\n{shape}: {result['files']:,} files; `python -I -S -c pass` takes {start_up}\n",
        "| | " + " | ".join(figures) + " |",
        "|---" * (len(figures) + 1) + "|",
    ]
    for row in dict.fromkeys(row for measured in figures.values() for row in measured):
        best, cells = best_peer(figures, row), []
        for name, measured in figures.items():
            cell = amount(row, measured[row]) if row in measured else ""
            if cell and best and name not in PEER_NAMES:
                share = measured[row] / best
                cell += f" ({share:.2f} of it)" if row in _SIZES else f" ({1 / share:.1f}x)"
            cells.append(cell)
        lines.append(f"| {row} | " + " | ".join(cells) + " |")
    scan, git = (figures.get(name, {}).get("nothing changed") for name in _SCANNING)
    if scan and git:
        lines.append(f"\nWith nothing changed and no watcher: {git / scan:.2f}x shadow git")
    return "\n".join(lines)
