"""Time and memory for loading large surveys, which it writes first. Each is loaded in a new process."""

import csv
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np

from beamvis.survey import Survey

BEAMS = 64  # Each end has this many beams.
SWEPT, WON = 2400, 24_000  # The survey of sweeps and the survey of winners have this many captures.


def write_sweeps(path: Path) -> None:
    rng = np.random.default_rng(0)
    pairs = [f"{tx},{rx}" for tx, rx in np.ndindex(BEAMS, BEAMS)]
    with path.open("w") as file:
        file.write("capture,tx_beam,rx_beam,snr_db\n")
        for number in range(SWEPT):
            samples = zip(pairs, rng.normal(5, 8, len(pairs)).tolist(), strict=True)
            file.writelines(f"c{number:05d},{pair},{snr_db:.2f}\n" for pair, snr_db in samples)


def write_winners(path: Path) -> None:
    rows = (f"c{number:05d},{number // BEAMS % BEAMS},{number % BEAMS}\n" for number in range(WON))
    path.write_text("capture,tx_beam,rx_beam\n" + "".join(rows))


def load(path: Path) -> str:
    started_s = time.perf_counter()
    with path.open(newline="") as file:
        for _ in csv.reader(file):
            pass
    passed_s = time.perf_counter()
    survey = Survey.load(path.parent)
    load_s, bare_s = time.perf_counter() - passed_s, passed_s - started_s
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1.024e-3
    size = f"{len(survey.captures):,} x {len(survey.sweeps.pairs):,}, {path.stat().st_size / 1e6:.1f} MB"
    return f"{size}: {load_s:.2f} s, {load_s / bare_s:.1f} times csv.reader; peak {peak_mb:.0f} MB"


@click.command(help=__doc__)
def main() -> None:
    for write in (write_sweeps, write_winners):
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as process:
            write(path := Path(folder, "sweeps.csv"))
            click.echo(process.submit(load, path).result())


if __name__ == "__main__":
    main()
