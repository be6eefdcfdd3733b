"""What makes a Phaser's elements alike, and which way round they lie: measured once, and kept as JSON."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from beamvis.codebook import steering_weights
from beamvis.files import read_unicode, replacing
from beamvis.schema import Schema, read_json, validate
from beamvis_edge.radios import RadioError
from beamvis_edge.radios.phaser_kit import ELEMENTS, Kit, Shares

SPACING_WAVELENGTHS = 0.49  # Analog Devices' examples give 14 mm, and a wave of 10.5 GHz is 28.6 mm long.
SEARCHED_HZ = np.arange(10.0e9, 10.71e9, 10e6)  # The kit's source lies somewhere in this band.
QUARTER_TURNS = np.array([1, 1j, -1, -1j])
READINGS = 4  # So many are averaged for each setting of the elements.
GAIN_SETTLES_S = 1.0  # Analog Devices' own calibration waits this long after it changes the gains.
WEAKEST_DB = -12.0  # An element so far below the strongest is broken or covered, and not merely unequal.
SCAN_DEG = range(-60, 61, 2)
LEAST_SIDE_DEG = 10  # A source nearer the middle is within a beam of it, and has probably not been moved.
# The best beam must gather this share of the ideal power. A good calibration gives nearly all.
LEAST_FOCUS = 0.5

AHEAD = "Put the source straight ahead of the array, level with it and at least 1 m away"
LEFT = "Stand behind the array. Move the source about 30 degrees to your left, at the same distance"


class PhaserCalibration(Schema):
    """The corrections for one kit. The lists are for its elements 1 to 8."""

    source_hz: float = Field(ge=8e9, le=12e9)
    gains: list[Annotated[float, Field(gt=0, le=1)]] = Field(min_length=ELEMENTS, max_length=ELEMENTS)
    """Each element's amplitude is multiplied by this."""
    phases_deg: list[float] = Field(min_length=ELEMENTS, max_length=ELEMENTS)
    """This is added to each element's phase."""
    is_reversed: bool
    """Whether a codebook's first weight goes to element 8, so that a positive azimuth is to the left."""

    @classmethod
    def load(cls, path: Path) -> "PhaserCalibration":
        """Raises `RadioError` if the file is missing or is not a calibration."""
        check_name(path)
        if not path.exists():
            raise RadioError(
                f"{path} is missing, and an uncalibrated Phaser points astray. "
                "Run `beamvis-edge calibrate-phaser` with the agent's settings"
            )
        return validate(cls, read_json(read_unicode(path, RadioError), path, RadioError), path, RadioError)

    def save(self, path: Path) -> None:
        """Replaces any earlier file, whole or not at all."""
        with replacing(path) as draft:
            draft.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")

    def apply(self, weights: ArrayLike) -> Shares:
        """What to write to the kit for a beam's weights, of shape (8,). The largest gets the full gain."""
        shares = np.asarray(weights, complex)
        if shares.shape != (ELEMENTS,) or not shares.any():
            raise RadioError(f"expected {ELEMENTS} weights that are not all 0, found {shares.size} weights")
        if self.is_reversed:
            shares = shares[::-1]
        corrections = np.multiply(self.gains, np.exp(1j * np.radians(self.phases_deg)))
        return np.asarray(shares / np.abs(shares).max() * corrections)


def check_name(path: Path) -> None:
    """Refuses the files of Analog Devices' examples, so that they are neither read nor overwritten."""
    if path.suffix.lower() in (".pkl", ".pickle"):
        raise RadioError(f"{path}: a pickle can run code, so it is not used. Name a .json file")


def calibrate(kit: Kit, ask: Callable[[str], object]) -> PhaserCalibration:
    """Measure a kit. `ask` is given each instruction for the user, and returns once it has been followed."""
    ask(AHEAD)
    source_hz = _find_source(kit)
    kit.tune(source_hz)
    amplitudes = _amplitudes(kit)
    phases_deg = [0.0, *(-_phase_lead_deg(kit, element) for element in range(1, ELEMENTS))]
    calibration = PhaserCalibration(
        source_hz=round(source_hz),
        gains=np.round(amplitudes.min() / amplitudes, 3).tolist(),
        phases_deg=np.round(phases_deg, 1).tolist(),
        is_reversed=False,
    )

    _, best_power = _scan(kit, calibration)
    ideal_power = (ELEMENTS * amplitudes.min()) ** 2
    if best_power < LEAST_FOCUS * ideal_power:
        raise RadioError("the calibrated elements do not add up. Keep the source still, and try again")

    # pyadi-iio does not say on which side element 1 lies, and the board may be mounted either way up.
    ask(LEFT)
    azimuth_deg, _ = _scan(kit, calibration)
    if abs(azimuth_deg) < LEAST_SIDE_DEG:
        raise RadioError("the source still seems to be straight ahead, so left cannot be told from right")
    return calibration.model_copy(update={"is_reversed": azimuth_deg < 0})


def _find_source(kit: Kit) -> float:
    """The source's frequency in Hz. One element listens at a time, since several might cancel each other."""
    for element in (0, ELEMENTS - 1):  # The second, on the other ADAR1000, is tried if the first is deaf.
        kit.write(_only(element))
        tones = []
        for frequency_hz in SEARCHED_HZ:
            kit.tune(frequency_hz)
            tones.append(kit.listen())
        if heard := [tone for tone in tones if tone.is_heard]:
            return max(heard, key=lambda tone: tone.power).frequency_hz
    raise RadioError(
        "no source is heard from 10.0 to 10.7 GHz. Switch it on, bring it nearer or raise gain_db"
    )


def _amplitudes(kit: Kit) -> NDArray[np.float64]:
    """Each element's own amplitude, (8,). Averaging over its phase cancels what leaks through the others."""
    silence = np.zeros(ELEMENTS, complex)
    powers = np.array([_turn(kit, element, silence).mean() for element in range(ELEMENTS)])
    if powers.min() <= powers.max() * 10 ** (WEAKEST_DB / 10):
        raise RadioError(f"element {powers.argmin() + 1} hears next to nothing. Is it covered, or broken?")
    return np.asarray(np.sqrt(powers))


def _phase_lead_deg(kit: Kit, element: int) -> float:
    """By how much an element leads the first, by the rotating element method.

    As its phase turns, the power of their sum is a sinusoid whose own phase is the lead. Only powers can be
    used, since the source is not locked to the receiver.
    """
    powers = _turn(kit, element, beside=_only(0))
    return float(np.degrees(np.angle(powers @ QUARTER_TURNS.conj())))


def _turn(kit: Kit, element: int, beside: Shares) -> NDArray[np.float64]:
    """The power with an element, counted from 0, at each of `QUARTER_TURNS`. Shape (4,)."""
    return _powers(kit, [beside + turn * _only(element) for turn in QUARTER_TURNS])


def _scan(kit: Kit, calibration: PhaserCalibration) -> tuple[int, float]:
    """The azimuth in degrees at which the source is strongest, and its power there."""
    beams = steering_weights(ELEMENTS, 1, SCAN_DEG, SPACING_WAVELENGTHS)
    powers = _powers(kit, [calibration.apply(weights) for weights in beams])
    if not powers.any():
        raise RadioError("the source is no longer heard. Keep it switched on, and facing the array")
    return SCAN_DEG[int(powers.argmax())], float(powers.max())


def _powers(kit: Kit, settings: list[Shares]) -> NDArray[np.float64]:
    """The source's power with each of some settings that differ only in phase; 0 where it is not heard."""
    kit.write(settings[0])
    time.sleep(GAIN_SETTLES_S)
    powers = []
    for shares in settings:
        kit.write(shares)
        tones = [kit.listen() for _ in range(READINGS)]
        powers.append(np.mean([tone.power if tone.is_heard else 0.0 for tone in tones]))
    return np.array(powers)


def _only(element: int) -> Shares:
    return np.asarray(np.eye(ELEMENTS, dtype=complex)[element])
