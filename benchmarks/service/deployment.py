"""Starting a daemon and its agents in a scratch folder, and ending them."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from beamvis.evaluation.blockage.fades import usual_interval_s
from beamvis.prediction import End
from beamvis.survey import Capture, Survey

EDGE = [sys.executable, "-m", "beamvis_edge"]
DELAY_S = 0.1
START_TIMEOUT_S = 60


class Load(NamedTuple):
    """The CPU use of the daemon and of its camera's process, in shares of one core."""

    daemon: float
    camera: float


def cpu_s(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def in_order(survey: Survey) -> tuple[list[Capture], float]:
    """A timed survey's captures, and how many it has in a second."""
    captures = sorted(survey.captures, key=lambda capture: capture.time_s or 0)
    return captures, round(1 / usual_interval_s(np.array([capture.time_s for capture in captures])), 3)


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def as_toml(table: Mapping[str, object]) -> str:
    """TOML for a table of plain values, which JSON writes in the same way. Keys may be dotted."""
    return "".join(f"{key} = {json.dumps(value, default=str)}\n" for key, value in table.items())


class Deployment:
    def __init__(self, folder: Path, prefix: Sequence[str]) -> None:
        self.folder, self._prefix = folder, prefix
        self.address = free_address()
        self._processes: list[psutil.Popen] = []

    @classmethod
    @contextmanager
    def open(cls, prefix: Sequence[str] = ()) -> Iterator["Deployment"]:
        """`prefix` goes before every command, such as to run it in a network namespace."""
        with tempfile.TemporaryDirectory() as folder:
            deployment = cls(Path(folder), prefix)
            try:
                yield deployment
            finally:
                deployment._end_all()

    def film(self, bundle: Path, survey: Survey) -> tuple[dict[str, object], float]:
        """A link's settings, with a timed survey as motion JPEG that is `DELAY_S` late; and its rate."""
        captures, fps = in_order(survey)
        late = round(DELAY_S * fps)
        pictures = [captures[n - late].images[survey.cameras[0]].read_bytes() for n in range(len(captures))]
        video = self.folder / "camera.avi"
        command = f"ffmpeg -loglevel error -f image2pipe -framerate {fps} -i - -c copy".split()
        subprocess.run([*command, video], input=b"".join(pictures), check=True)
        camera = f"cameras.{survey.cameras[0]}"
        return {
            "bundle": bundle.resolve(),
            f"{camera}.source": video,
            f"{camera}.delay_ms": DELAY_S * 1e3,
        }, fps

    def serve(
        self, links: Sequence[str], link: Mapping[str, object], program: Sequence[str] = EDGE, more: str = ""
    ) -> psutil.Popen:
        tables = [f"[links.{name}]\n{as_toml(link)}" for name in links]
        return self.start(
            [*program, "serve"], "daemon", as_toml({"listen": self.address}) + "".join(tables) + more
        )

    def agent(
        self, end: End, links: Sequence[str], radio: Mapping[str, object], address: str = ""
    ) -> psutil.Popen:
        """Start one agent process for that end of all these links."""
        settings = as_toml({"daemon": address or self.address, "end": end})
        settings += "[radio]\n" + as_toml({"driver": "service.radio:NotingRadio", **radio})
        for link in links:
            self.log(link, end).touch()
            settings += f"[links.{link}]\n" + as_toml({"air": self.folder / link, "log": self.log(link, end)})
        return self.start([*EDGE, "agent"], f"{links[0]}-{end}", settings)

    def log(self, link: str, end: End) -> Path:
        return self.folder / f"{link}-{end}.calls"

    def wait_until_steered(self, links: Sequence[str]) -> None:
        given_up_s = time.monotonic() + START_TIMEOUT_S
        while not all("steer" in self.log(link, "rx").read_text() for link in links):
            if time.monotonic() > given_up_s:
                raise TimeoutError(f"the links were never steered:\n{self.output()}")
            time.sleep(0.1)

    def output(self) -> str:
        return "".join(path.read_text() for path in sorted(self.folder.glob("*.log")))

    def start(self, command: Sequence[str], name: str, settings: str) -> psutil.Popen:
        path = self.folder / f"{name}.toml"
        path.write_text(settings)
        search_path = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(search_path)}
        with path.with_suffix(".log").open("a") as log:
            process = psutil.Popen(
                [*self._prefix, *command, str(path)], stdout=log, stderr=log, env=environment
            )
        self._processes.append(process)
        return process

    def _end_all(self) -> None:
        for process in self._processes:
            # An agent's guard would outlive it, so children are killed too.
            with suppress(psutil.NoSuchProcess):
                for one in (*process.children(), process):
                    one.kill()
            process.wait()
