"""The CPU time and memory of `train`, `export` and `evaluate` on one thread, against decoding the frames."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import cv2

from beamvis.console import PATH
from beamvis.survey import Survey

THREAD_SETTINGS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "TF_NUM_INTEROP_THREADS",
    "TF_NUM_INTRAOP_THREADS",
)


def decoding_s(folder: Path) -> float:
    paths = [path for capture in Survey.load(folder).captures for path in capture.images.values()]
    started_s = time.process_time()
    for path in paths:
        # Holding each frame until the next comes spares the allocator page faults, which flatter the ratio.
        _frame = cv2.imread(str(path))
    return time.process_time() - started_s


def run(program: str, *arguments: object) -> float:
    """Run one of the installed commands, and return its CPU time."""
    command = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
    process = subprocess.Popen(command, env=os.environ | dict.fromkeys(THREAD_SETTINGS, "1"))
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{program} {arguments[0]} failed")
    cpu_s = usage.ru_utime + usage.ru_stime
    click.echo(f"== {arguments[0]}: {cpu_s:.1f} s, and {usage.ru_maxrss * 1.024e-6:.2f} GB at the peak")
    return cpu_s


def report(title: str, cpu_s: float, folder: Path) -> None:
    unit_s = decoding_s(folder)
    click.echo(f"== {title}: {cpu_s / unit_s:.1f} times the {unit_s:.1f} s of decoding the frames once")


@click.command(help=__doc__)
@click.argument("training", type=PATH)
@click.argument("test", type=PATH, required=False)
@click.option("--arch", default="compact")
def main(training: Path, test: Path | None, arch: str) -> None:
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        trained, bundle, page = (Path(folder, name) for name in ("run", "site.beamvis", "report.html"))
        cpu_s = run("beamvis-convert", "train", training, "-o", trained, "--arch", arch)
        cpu_s += run("beamvis-convert", "export", trained, "-o", bundle)
        report("train and export", cpu_s, training)
        if test:
            report("evaluate --report", run("beamvis", "evaluate", bundle, test, "--report", page), test)


if __name__ == "__main__":
    main()
