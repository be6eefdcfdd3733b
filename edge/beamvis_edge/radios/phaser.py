"""Analog Devices' CN0566 "Phaser": a 10 GHz receiving array that takes weights. It has not met hardware."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pydantic import Field

from beamvis.codebook import Beam, Codebook, Weights, steering_weights
from beamvis.prediction import ENDS, PEER, End, Pair
from beamvis_edge.config import Relative, Settings
from beamvis_edge.radios import Radio, RadioError
from beamvis_edge.radios.phaser_calibration import SPACING_WAVELENGTHS, PhaserCalibration
from beamvis_edge.radios.phaser_kit import ELEMENTS, Kit, KitError, Shares, import_pyadi

AZIMUTHS_DEG = range(-60, 61, 10)  # A beam is about 13 degrees wide, so neighbours cross within 2 dB.


def default_codebook() -> Codebook:
    """Beams 0 to 12, from right to left. It is the same for every kit, so a bundle outlasts a calibration."""
    steering = steering_weights(ELEMENTS, 1, AZIMUTHS_DEG, SPACING_WAVELENGTHS)
    beams = []
    for number, azimuth_deg in enumerate(AZIMUTHS_DEG):
        # Rounding, and adding 0 to drop the sign of -0, give the codebook one identity on every processor.
        weights = np.round(steering[number], 6)
        parts = [(weight.real + 0.0, weight.imag + 0.0) for weight in weights.tolist()]
        beams.append(Beam(index=number, azimuth_deg=azimuth_deg, weights=parts))
    return Codebook(beams=beams)


class Phaser(Radio):
    """A bare array that listens to a steady tone. Its levels are in dB of the receiver's full scale.

    The kit is opened by the first call that needs it, and again after a failure. Opening retunes it, so the
    instance that a guard makes must not do that: it only calls `release`, which needs no kit.
    """

    class Options(Settings):
        uri: str = Field("ip:phaser.local", min_length=1)
        """libiio's address of the kit's Raspberry Pi."""
        pluto_uri: str = Field("ip:phaser.local:50901", min_length=1)
        """libiio's address of the kit's Pluto, which the Raspberry Pi forwards."""
        gain_db: int = Field(0, ge=-3, le=70)
        """The gain of the Pluto's receivers."""
        calibration: Relative = Field(Path("phaser.json"), validate_default=True)
        """The file that `beamvis-edge calibrate-phaser` writes."""

        def open_kit(self) -> Kit:
            """The kit at these addresses, not yet tuned."""
            return Kit(self.uri, self.pluto_uri, self.gain_db)

    options: Options
    measures = ("probe", "signal")
    sweeps_by_itself = False
    locks_receive_beam = True
    poll_s = 0.1  # Each reading keeps the kit from probes, so they are rarer than on a modem.

    def __init__(self, options: Options, end: End) -> None:
        super().__init__(options, end)
        import_pyadi()  # A missing library stops the agent now, and not at each probe.
        self.codebook = default_codebook()
        self._calibration = PhaserCalibration.load(options.calibration)
        self._kit: Kit | None = None
        self._held: Shares | None = None
        """The beam of the last `steer`, to which the array returns after a probe."""
        self._in_use = threading.Lock()
        self._turnstile = threading.Lock()

    def steer(self, beam: int, weights: Weights | None) -> None:
        """Write the weights. During a probe it waits for one pair's measurement, and not for them all."""
        shares = self._shares(beam, weights)
        with self._turn_at_kit() as kit:
            kit.write(shares)
            self._held = shares

    def release(self) -> None:
        """There is no sweep to hand the array back to. It stays as it is until its agent steers it."""

    def signal(self) -> float | None:
        """The level on the beam of the last `steer`."""
        if self._held is None:
            return None
        with self._turn_at_kit() as kit:
            kit.write(self._held)
            level_db = _level_db(kit)
        return None if math.isnan(level_db) else level_db

    def probe(self, pairs: Sequence[Pair]) -> dict[Pair, float]:
        """The level on each pair; NaN where the source is not heard."""
        if any(pair[ENDS.index(PEER[self.end])] is not None for pair in pairs):
            raise RadioError("a Phaser cannot steer its peer, so it must be the only end that steers")
        wanted = {pair: self._shares(pair[ENDS.index(self.end)], self.weights_of(pair)) for pair in pairs}
        levels_db = {}
        try:
            for pair, shares in wanted.items():
                with self._turn_at_kit() as kit:
                    kit.write(shares)
                    levels_db[pair] = _level_db(kit)
        finally:
            if self._kit:  # Otherwise it has just failed, and the next call opens it.
                self._return_to_held_beam()
        return levels_db

    def _return_to_held_beam(self) -> None:
        with self._turn_at_kit() as kit:
            if self._held is not None:
                kit.write(self._held)

    def _shares(self, beam: int | None, weights: Weights | None) -> Shares:
        if weights is None:
            raise RadioError(f"the Phaser is steered by weights, and beam {beam} has none")
        return self._calibration.apply(weights)

    @contextmanager
    def _turn_at_kit(self) -> Iterator[Kit]:
        """The open kit, for one thread at a time."""
        # A thread that waits holds the turnstile, so a probe cannot take the kit again ahead of it.
        with self._turnstile:
            self._in_use.acquire()
        try:
            if not self._kit:
                self._kit = self.options.open_kit()
                self._kit.tune(self._calibration.source_hz)
            yield self._kit
        except KitError:
            broken, self._kit = self._kit, None
            if broken:
                broken.close()
            raise
        finally:
            self._in_use.release()


def _level_db(kit: Kit) -> float:
    tone = kit.listen()
    return 10 * math.log10(tone.power) if tone.is_heard else math.nan
