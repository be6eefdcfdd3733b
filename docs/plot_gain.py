"""Draw the README's plot: the quality of the beams against the measurements that they cost.

Usage: python docs/plot_gain.py BUNDLE SURVEY TITLE

The survey needs SNR and times. Every point is from `beamvis evaluate --json`. The README's plot is of
edge/beamvis_edge/demo/hall.beamvis, on the survey `hall/test` of docs/figures.md.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, PercentFormatter

OUTPUT = Path(__file__).with_name("gain.png")


def evaluate(bundle: str, survey: str) -> Any:
    """The `over_time` part of the scores. Only a report makes `evaluate` try the tracker at other prices."""
    program = Path(sys.executable).with_name("beamvis")
    with tempfile.TemporaryDirectory() as folder:
        command = [str(program), "evaluate", bundle, survey, "--json", "--report", f"{folder}/report.html"]
        printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(printed)["over_time"] or sys.exit(f"{survey}: expected sweeps with SNR and times")


def draw(over_time: Any, title: str) -> Figure:
    """One curve for each way of choosing beams. The tracker's are blue, and those with no camera orange."""
    curves = [
        ("beamvis, with probes", list(over_time["by_price"].values()), "o-", "#0b5cad"),
        ("beamvis, with stock radios", [over_time["stock"]], "D", "#4aa3df"),
        ("No camera: tries likely beams, and sweeps", over_time["following"], ".-", "#b34700"),
        ("No camera: sweeps at intervals", over_time["periodic"], ".--", "#e69f00"),
    ]
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.add_subplot()
    for label, scores, style, colour in curves:
        measurements = [score["measurements"] for score in scores]
        shares = [score["within_1db"] for score in scores]
        axes.plot(measurements, shares, style, color=colour, label=label)
    axes.set(title=title, xscale="log", ylim=(0, 1.02))
    axes.set_xlabel("Measurements spent for each camera frame (log scale)")
    axes.set_ylabel("Time within 1 dB of the best beam pair")
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return figure


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    draw(evaluate(sys.argv[1], sys.argv[2]), sys.argv[3]).savefig(OUTPUT, dpi=110)
