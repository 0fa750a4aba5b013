"""Draws the Linux tree's figures: python bench/chart.py RESULTS.json CHART.svg"""

import json
import sys
from pathlib import Path

from matplotlib import pyplot
from report import PEER_NAMES, amount

_ROWS = ("first snapshot", "nothing changed", "ten files changed", "roll back ten files")
_NAMES = ("CLI", "hook", "Python API", *PEER_NAMES)


def main(results: str, chart: str) -> None:
    figures = json.loads(Path(results).read_text())["linux"]["figures"]
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart", "font.size": 10})
    figure, panels = pyplot.subplots(2, 2, figsize=(9, 4.6), layout="constrained")
    for row, panel in zip(_ROWS, panels.flat, strict=True):
        times = {name: figures[name][row] for name in _NAMES if row in figures[name]}
        labels = [name if name in PEER_NAMES else f"Backtrail {name}" for name in times]
        colours = ["#9aa4af" if name in PEER_NAMES else "#1a7f64" for name in times]
        bars = panel.barh(labels, list(times.values()), color=colours)
        panel.bar_label(bars, [amount(row, seconds) for seconds in times.values()], padding=3)
        panel.set(xticks=[], xlim=(0, max(times.values()) * 1.2))
        panel.set_title(row.capitalize(), loc="left", fontweight="bold")
        panel.invert_yaxis()
        panel.tick_params(length=0)
        panel.spines[:].set_visible(False)
    figure.suptitle("On the Linux 6.1 source tree. Shorter is better.")
    figure.savefig(chart, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
