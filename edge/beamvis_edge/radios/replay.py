"""A radio that answers from a survey's sweeps, for demonstrations and tests."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from beamvis.codebook import Weights
from beamvis.errors import SurveyError
from beamvis.prediction import ENDS, PEER, End, Pair
from beamvis.survey import Survey
from beamvis_edge.config import Existing, Relative, Settings
from beamvis_edge.radios import Radio, RadioError

DEFAULT_FPS = 30.0


class Replay:
    """A survey's captures as a loop, in step with the monotonic clock and so with a video file's frames."""

    def __init__(self, folder: Path, fps: float = DEFAULT_FPS) -> None:
        self.survey, self.fps = Survey.load(folder), fps
        sweeps = self.survey.sweeps
        if not (sweeps.values and sweeps.has_snr):
            raise SurveyError(f"{folder}: expected sweeps with snr_db to replay")
        swept = (c for c in self.survey.captures if c.name in sweeps.values or c.name in sweeps.lost)
        self._names = [capture.name for capture in sorted(swept, key=lambda c: c.time_s or 0)]
        self._sweep_of = lru_cache(maxsize=4)(self._read_sweep)
        self._numbers = {pair: number for number, pair in enumerate(sweeps.pairs)}
        self._beams = np.array(sweeps.pairs, float)

    @property
    def frames(self) -> int:
        return len(self._names)

    @property
    def loop_s(self) -> float:
        return self.frames / self.fps

    def sweep(self, time_s: float) -> NDArray[np.float64]:
        """Every pair's SNR in dB at that moment."""
        return self._sweep_of(self._names[int(time_s * self.fps) % len(self._names)])

    def _read_sweep(self, name: str) -> NDArray[np.float64]:
        snrs_db = self.survey.sweeps.values.get(name, np.full(len(self._numbers), np.nan))
        return np.where(np.isnan(snrs_db), -np.inf, snrs_db)

    def measure(self, pairs: Sequence[Pair], time_s: float) -> dict[Pair, float]:
        """The SNR in dB of those of the pairs that the survey has; NaN where it was lost."""
        sweep = self.sweep(time_s)
        snrs = {pair: sweep.item(self._numbers[pair]) for pair in pairs if pair in self._numbers}
        return {pair: snr if snr > -math.inf else math.nan for pair, snr in snrs.items()}

    def settle(self, locks: Pair, time_s: float, noise_db: ArrayLike = 0) -> tuple[Pair, float]:
        """The pair in use and its SNR, when each end that is not locked finds its best beam."""
        allowed = [(self._beams[:, at] == beam) | (beam is None) for at, beam in enumerate(locks)]
        snr = np.where(allowed[0] & allowed[1], np.add(self.sweep(time_s), noise_db), -np.inf)
        return self.survey.sweeps.pairs[snr.argmax()], float(snr.max())


class ReplayRadio(Radio):
    """Replays a survey. As on hardware, locking its transmit beam changes its peer's signal, not its own."""

    class Options(Settings):
        survey: Existing
        """The folder of the survey whose sweeps it answers from."""
        fps: float = Field(DEFAULT_FPS, gt=0)
        """How many captures it plays in a second, 30 by default. Give the rate of the camera's video."""
        measures: list[Literal["signal", "choice", "sweep", "probe"]] = Field(
            ["signal", "choice", "sweep", "probe"]
        )
        """What it can measure. `["probe"]` makes it a bare array."""
        noise_db: float = Field(0, ge=0, le=10)
        """The standard deviation of what is added to each reading. It then chooses by noisy readings too."""
        offset_db: float = Field(0, ge=-100, le=100)
        """The dB that are added to every reading."""
        air: Relative | None = None
        """A folder in which the two ends note their locks for each other."""

    options: Options

    def __init__(self, options: Options, end: End) -> None:
        super().__init__(options, end)
        self.replay = Replay(options.survey, options.fps)
        if end not in self.replay.survey.codebooks:
            raise RadioError(f"{end} does not steer in {options.survey}")
        self.codebook = self.replay.survey.codebooks[end]
        self.beams = self.codebook.weights.keys()
        cannot_hear_peer = PEER[end] in self.replay.survey.codebooks and not options.air
        self.measures = [kind for kind in options.measures if not (kind == "signal" and cannot_hear_peer)]
        self.sweeps_by_itself = options.measures != ["probe"]
        self.locked: int | None = None
        self._random = np.random.default_rng()
        if options.air:
            options.air.mkdir(parents=True, exist_ok=True)

    def steer(self, beam: int, weights: Weights | None) -> None:
        self._lock_to(beam)

    def release(self) -> None:
        self._lock_to(None)

    def signal(self) -> float:
        return self._read([self._settle(own=None)[1]])[0]

    def choice(self) -> int | None:
        noise_db = self._random.normal(0, self.options.noise_db, len(self.replay.survey.sweeps.pairs))
        return self._settle(self.locked, noise_db)[0][ENDS.index(self.end)]

    def sweep(self) -> dict[Pair, float]:
        snrs = zip(
            self.replay.survey.sweeps.pairs, self._read(self.replay.sweep(time.monotonic())), strict=True
        )
        return {pair: snr for pair, snr in snrs if snr > -np.inf}

    def probe(self, pairs: Sequence[Pair]) -> dict[Pair, float]:
        snrs_db = self.replay.measure(pairs, time.monotonic())
        return dict(zip(snrs_db, self._read(list(snrs_db.values())), strict=True))

    def _read(self, snrs_db: ArrayLike) -> list[float]:
        errors_db = self._random.normal(self.options.offset_db, self.options.noise_db, np.shape(snrs_db))
        read_db: list[float] = np.add(snrs_db, errors_db).tolist()
        return read_db

    def _lock_to(self, beam: int | None) -> None:
        self.locked = beam
        if air := self.options.air:
            path = air / self.end
            path.touch()
            # It is written in place and at one length, so that it is never seen half-written.
            with path.open("r+") as note:
                note.write(f"{'' if beam is None else beam:<10}")

    def _peers_lock(self) -> int | None:
        with suppress(FileNotFoundError, ValueError):  # The peer has not started, or is free.
            return int((self.options.air / PEER[self.end]).read_text()) if self.options.air else None
        return None

    def _settle(self, own: int | None, noise_db: ArrayLike = 0) -> tuple[Pair, float]:
        locks = {self.end: own, PEER[self.end]: self._peers_lock()}
        return self.replay.settle((locks["tx"], locks["rx"]), time.monotonic(), noise_db)
