"""Time `predict` and a tracked step against another release's `predict`, in alternating rounds.

PYTHON has that release installed, and ROOM and HALL are bundles that it trained. Ours are those that
accuracy.py leaves.
"""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import click
import cv2
import numpy as np

from beamvis import BeamSelector
from beamvis.console import PATH
from beamvis.survey import Survey
from steps import tracked_steps, without_warnings

ROUNDS, FRAMES = 20, 120
TIMER = """
import sys, time, cv2
from beamvis import BeamSelector
cv2.setNumThreads(1)
selector, frames = BeamSelector(sys.argv[1]), [cv2.imread(path) for path in sys.argv[2:]]
frames = [frame for frame in frames if selector.predict(frame).best]  # declining may be quicker
def timed_ms(frame):
    started = time.perf_counter()
    selector.predict(frame)
    return (time.perf_counter() - started) * 1e3
print(flush=True)
while sys.stdin.readline():
    print(list(map(timed_ms, frames)), flush=True)
"""


class Timer(subprocess.Popen[str]):
    """A process that times `predict`, with the calls that every release has."""

    def __init__(self, python: Path | str, bundle: Path, survey: Survey, camera: str) -> None:
        paths = [capture.images[camera] for capture in survey.captures[:FRAMES]]
        command = [python, "-c", TIMER, bundle, *paths]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.stdout and self.stdout.readline(), "it did not start"

    def round_ms(self) -> list[float]:
        assert self.stdin and self.stdout
        print(file=self.stdin, flush=True)
        return list(json.loads(self.stdout.readline()))


@click.command(help=__doc__)
@click.argument("surveys", type=PATH)
@click.argument("python", type=PATH)
@click.argument("their_room", metavar="ROOM", type=PATH)
@click.argument("their_hall", metavar="HALL", type=PATH)
@click.option("--compact", type=PATH, default="build/accuracy")
def main(surveys: Path, python: Path, their_room: Path, their_hall: Path, compact: Path) -> None:
    cv2.setNumThreads(1)
    room, hall = Survey.load(surveys / "room/walk-test"), Survey.load(surveys / "hall/test")
    our_room, our_hall = compact / "side-0-int8.beamvis", compact / "hall-0-int8.beamvis"
    steps = tracked_steps(without_warnings(BeamSelector(our_hall)), hall)
    with ExitStack() as stack:
        timers = {
            "their room": stack.enter_context(Timer(python, their_room, room, "side")),
            "room": stack.enter_context(Timer(sys.executable, our_room, room, "side")),
            "their hall": stack.enter_context(Timer(python, their_hall, hall, hall.cameras[0])),
            "hall": stack.enter_context(Timer(sys.executable, our_hall, hall, hall.cameras[0])),
        }
        times_ms: dict[str, list[float]] = {name: [] for name in (*timers, "step")}
        for _ in range(ROUNDS):
            for name, timer in timers.items():
                times_ms[name] += timer.round_ms()
            for step in steps:
                started = time.perf_counter()
                step()
                times_ms["step"].append((time.perf_counter() - started) * 1e3)
    for name, title, against in (
        ("room", "predict in the room", "their room"),
        ("hall", "predict in the hall", "their hall"),
        ("step", "a tracked step there, without warnings", "their hall"),
    ):
        ours_ms, theirs_ms = np.median(times_ms[name]), np.median(times_ms[against])
        click.echo(f"{title}: p50 {ours_ms:.3f} ms, against {theirs_ms:.3f} ms: {ours_ms / theirs_ms:.2f}")


if __name__ == "__main__":
    main()
