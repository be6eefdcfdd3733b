"""The steps that read a free radio: its signal, choice, heading, sweep and probes, and their noise."""

import math
import time
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from beamvis.prediction import ENDS, PEER, Pair
from beamvis_edge.agent.bare_array import ROUND
from beamvis_edge.radio_check.calls import TimedRadio
from beamvis_edge.radio_check.results import StepError, StepResult

MOST_BEAMS = 32  # So many are probed, evenly spread, which shows the pattern and keeps a slow array brief.
PASSES = 3  # The beams are probed this many times in each order. A median of three ignores one wild reading.
REPEATS = 12  # This many repeats of a reading give its standard deviation to within about a fifth.
CLEAR_DB = 3.0  # A difference must be at least half the power, since a smaller one may be drift.
CLEAR_DEVIATIONS = 4.0  # A difference must also exceed this many standard deviations of the noise.
STRONG_DB = 10.0  # Beams within this of the best are steady. Weaker ones lie in nulls, and flicker.
NOISY_DB = 2.0  # Neighbouring beams differ by about this much, so more noise hides which is better.


class ReadingChecks:
    """Reads a free radio, and keeps what the steps that lock it need to know."""

    def __init__(self, radio: TimedRadio, peer_beam: int | None) -> None:
        self._radio = radio
        self._peer_beam = peer_beam
        self.by_beam_db: dict[int, float] = {}
        """The level on each beam that was swept or probed; minus infinity where nothing was heard."""
        self.own_choice: int | None = None
        self.probes_work = False
        self._noise_db = 0.0

    @property
    def clear_db(self) -> float:
        """The least difference between two levels that is not chance."""
        return max(CLEAR_DB, CLEAR_DEVIATIONS * self._noise_db)

    @property
    def best_beam(self) -> int:
        """The beam with the highest level; or else the radio's own choice; or else the middle one."""
        if self.by_beam_db:
            return max(self.by_beam_db, key=self.by_beam_db.__getitem__)
        beams = self._radio.beams
        return beams[len(beams) // 2] if self.own_choice is None else self.own_choice

    @property
    def poor_beam(self) -> int:
        """A beam that the radio would not choose, so that a lock on it shows."""
        if len(self.by_beam_db) > 1:
            return min(self.by_beam_db, key=self.by_beam_db.__getitem__)
        return max(self._radio.beams, key=lambda beam: abs(beam - self.best_beam))

    def pair_of(self, beam: int) -> Pair:
        """The pair of that beam and the peer's."""
        return (beam, self._peer_beam) if self._radio.radio.end == "tx" else (self._peer_beam, beam)

    def check_choice(self) -> Iterator[StepResult]:
        """A free radio with a link has a beam."""
        self.own_choice = self._radio.choice()
        if self.own_choice is None:
            raise StepError("choice gave None. Is the link up?")
        yield StepResult("ok", "choice", f"it has chosen beam {self.own_choice}")

    def check_heading(self) -> Iterator[StepResult]:
        """Only a person can tell whether the heading is right, so it is shown."""
        degrees = self._radio.heading()
        if degrees is None:
            raise StepError("heading gave None")
        yield StepResult("ok", "heading", f"{degrees:.0f} degrees; it should rise as the radio turns left")

    def check_signal(self) -> Iterator[StepResult]:
        """A bare array has no signal until it is steered, so it is put on its best beam."""
        if not self._radio.radio.sweeps_by_itself:
            if not self._radio.can_steer():
                yield StepResult(
                    "skip", "signal", "min_interval_s leaves no time to steer; raise --max-wait-s"
                )
                return
            self._radio.steer(self.best_beam)
        levels_db = []
        for _ in range(REPEATS):
            time.sleep(self._radio.radio.poll_s)
            levels_db.append(self._radio.signal())
        heard_db = [level_db for level_db in levels_db if level_db is not None]
        if not heard_db and self.own_choice is not None:  # The link is up, and some firmware has no level.
            yield StepResult("note", "signal", "it has a link but no reading, so fades will go unnoticed")
            return
        if not heard_db:
            raise StepError("signal gave no reading. Is the link up?")
        yield StepResult("ok", "signal", f"{np.median(heard_db):.1f} dB")
        yield self._judge_noise("signal", heard_db)

    def check_sweep(self) -> Iterator[StepResult]:
        """A sweep must hear something. It also gives the peer's best beam, for the probes."""
        heard_db = {pair: db for pair, db in self._radio.sweep().items() if not math.isnan(db)}
        if not heard_db:
            raise StepError("sweep heard nothing. Is the link up?")
        end = self._radio.radio.end
        own, peers = ENDS.index(end), ENDS.index(PEER[end])
        best = max(heard_db, key=heard_db.__getitem__)
        if len(heard_db) > 1 and len(set(heard_db.values())) == 1:
            raise StepError("sweep gave one level for every pair")
        if self._peer_beam is None:
            self._peer_beam = best[peers]
        for pair, level_db in heard_db.items():
            if (beam := pair[own]) is not None and pair[peers] == best[peers]:
                self.by_beam_db[beam] = level_db
        yield StepResult("ok", "sweep", f"{len(heard_db)} pairs; the best is {best}, {heard_db[best]:.1f} dB")
        if best[own] is None:
            text = f"its pairs have no beam for {end}, so a survey of them steers only {PEER[end]}"
            yield StepResult("note", "sweep", text)

    def check_probe(self) -> Iterator[StepResult]:
        """Levels must depend on the beam, and not on the beam that was probed before it."""
        beams = self._radio.beams[:: math.ceil(len(self._radio.beams) / MOST_BEAMS)]
        upward_db = self._probe_passes(beams)  # (beams,)
        downward_db = self._probe_passes(beams[::-1])[::-1]
        levels_db = np.maximum(upward_db, downward_db)
        if np.isinf(levels_db).all():
            raise StepError("probe heard nothing on any beam. Is the peer sending?")
        self.by_beam_db = dict(zip(beams, levels_db.tolist(), strict=True))

        best = self.pair_of(self.best_beam)
        repeats_db = [self._radio.probe([best])[best] for _ in range(REPEATS)]
        # The first is left out, since it would show the fault that is sought below as noise.
        noise = self._judge_noise("probe", [db for db in repeats_db[1:] if not math.isnan(db)])

        if len(beams) > 1 and np.ptp(levels_db) < self.clear_db:
            raise StepError(
                f"all beams are within {np.ptp(levels_db):.1f} dB, with noise of {self._noise_db:.1f} dB. "
                "Does probe set each beam, is automatic gain off, and are its levels in dB?"
            )
        is_strong = levels_db > levels_db.max() - STRONG_DB
        if np.abs(upward_db[is_strong] - downward_db[is_strong]).max() > self.clear_db:
            raise StepError(
                "a beam's level depends on the order of the pairs. Discard samples that were taken before "
                "the beam changed, and keep the radios still"
            )
        self.probes_work = True
        yield StepResult("ok", "probe", f"beam {self.best_beam} is the best, at {levels_db.max():.1f} dB")
        yield noise

    def _probe_passes(self, beams: Sequence[int]) -> NDArray[np.float64]:
        """Each beam's median level, in rounds as an agent makes them. Shape (beams,); -inf where lost."""
        pairs = [self.pair_of(beam) for beam in beams]
        passes_db = []
        for _ in range(PASSES):
            levels_db: dict[Pair, float] = {}
            for first in range(0, len(pairs), ROUND):
                levels_db |= self._radio.probe(pairs[first : first + ROUND])
            passes_db.append([levels_db[pair] for pair in pairs])
        return np.asarray(np.median(np.where(np.isnan(passes_db), -np.inf, passes_db), axis=0))

    def _judge_noise(self, name: str, levels_db: Sequence[float]) -> StepResult:
        if len(levels_db) < REPEATS / 2:
            raise StepError(f"{name} lost over half of its readings on a good beam")
        noise_db = float(np.std(levels_db, ddof=1))
        self._noise_db = max(self._noise_db, noise_db)
        text = f"{name} has a standard deviation of {noise_db:.2f} dB"
        if noise_db > NOISY_DB:
            return StepResult("note", "noise", f"{text}, which hides the better beam. Average more samples")
        return StepResult("ok", "noise", text)
