"""The CN0566's hardware, through pyadi-iio: eight phase shifters, a local oscillator and a Pluto SDR.

Each ADAR1000 sums four elements. A mixer brings each sum down to one of the Pluto's two receivers.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamvis_edge.radios import RadioError

ELEMENTS = 8
PHASE_STEPS = 128  # An ADAR1000 sets a phase in steps of 2.8125 degrees.
FULL_GAIN = 127  # Analog Devices' calibration takes amplitude to be proportional to this code, and so do we.

INTERMEDIATE_HZ = 2_200_000_000  # The Pluto is tuned here, as in Analog Devices' examples.
OFFSET_HZ = 1_000_000  # The tone is put this far from the Pluto's centre, where its own leakage lies.
SAMPLE_RATE_HZ = 30_000_000
BANDWIDTH_HZ = 20_000_000  # A free-running source may drift by nearly half of this, either way.
SAMPLES = 1024
FULL_SCALE = 2047  # The Pluto's converters have 12 bits.
TRANSMITTER_OFF_DB = -88
RETUNE_S = 0.1  # Analog Devices' search for the source takes this long over each frequency.

WINDOW = np.blackman(SAMPLES)
MAIN_LOBE_BINS = np.arange(-3, 4)  # The window spreads a tone's power over these bins around its peak.
# A tone is heard above this ratio of the peak to the median bin. Noise alone gives about 10, and reaches 30
# once in a million.
HEARD_RATIO = 30.0

Shares = NDArray[np.complex128]
"""Shape (8,), for elements 1 to 8: the phase of each, and its amplitude as a share of the full gain."""


class KitError(RadioError):
    """The kit did not answer, so its state is unknown and it must be opened again."""


class Tone(NamedTuple):
    """The strongest signal in the sum of both receivers."""

    power: float
    """Its power, as a share of one receiver's full scale."""
    frequency_hz: float
    """Its frequency at the antenna, before the mixer."""
    is_heard: bool
    """Whether it stands out of the noise."""


def import_pyadi() -> Any:
    """The module `adi`. Importing it touches no hardware."""
    try:
        import adi
    except ModuleNotFoundError:
        raise RadioError(
            'the Phaser needs pyadi-iio. In a checkout of beamvis, run: pip install ".[edge,phaser]"'
        ) from None
    except (AttributeError, OSError):  # The binding raises one of these when its C library is missing.
        raise RadioError(
            "the Phaser needs the C library libiio 0.x. On Debian: apt install libiio0"
        ) from None
    return adi


class Kit:
    """An open kit. Opening takes seconds and retunes it, which disturbs any other user. Not thread-safe."""

    def __init__(self, board_uri: str, pluto_uri: str, gain_db: int) -> None:
        adi = import_pyadi()
        with _explained(f"opening the Pluto at {pluto_uri}"):
            self._pluto = adi.ad9361(uri=pluto_uri)
            _configure_pluto(self._pluto, gain_db)
        with _explained(f"opening the Phaser at {board_uri}"):
            self._board = adi.CN0566(uri=board_uri)
            self._board.configure("rx")
        self._source_hz = 0.0
        self._written: dict[tuple[int, str], float] = {}
        """The last value written, by element and attribute. It saves the round trip of a repeated write."""

    def close(self) -> None:
        """Give up the Pluto's buffer, which only one user can have."""
        self._pluto.rx_destroy_buffer()

    def tune(self, source_hz: float) -> None:
        """Listen for a source at this frequency."""
        with _explained("tuning the Phaser"):
            self._board.lo = source_hz + INTERMEDIATE_HZ + OFFSET_HZ
        self._source_hz = source_hz
        time.sleep(RETUNE_S)

    def write(self, shares: Shares) -> None:
        """Set every element, and then latch them."""
        gains = np.rint(np.abs(shares) * FULL_GAIN).astype(int).tolist()
        steps = np.rint(np.angle(shares) / (2 * np.pi) * PHASE_STEPS).astype(int) % PHASE_STEPS
        phases_deg = (steps * 360 / PHASE_STEPS).tolist()
        wanted: dict[tuple[int, str], float] = {}
        for element, (gain, phase_deg) in enumerate(zip(gains, phases_deg, strict=True), 1):
            wanted[element, "rx_gain"] = gain
            wanted[element, "rx_phase"] = phase_deg
            wanted[element, "rx_attenuator"] = gain == 0  # A gain of 0 alone does not silence an element.
        if wanted == self._written:
            return
        with _explained("writing the Phaser's weights"):
            elements = self._board.elements
            for (element, attribute), value in wanted.items():
                if self._written.get((element, attribute)) != value:
                    setattr(elements[element], attribute, value)
            self._board.latch_rx_settings()
        self._written = wanted

    def listen(self) -> Tone:
        """Measure the source with the present weights."""
        with _explained("reading the Pluto"):
            self._pluto.rx()  # This buffer may have been filled before the weights were latched.
            samples = np.array(self._pluto.rx())  # (receivers, SAMPLES)
        if max(np.abs(samples.real).max(), np.abs(samples.imag).max()) >= FULL_SCALE:
            raise RadioError("the Pluto is overloaded, so beams cannot be compared; lower gain_db")

        summed = samples.sum(axis=0) / FULL_SCALE
        spectrum = np.abs(np.fft.fft((summed - summed.mean()) * WINDOW)) ** 2
        peak = int(spectrum.argmax())
        power = spectrum.take(peak + MAIN_LOBE_BINS, mode="wrap").sum() / (SAMPLES * np.sum(WINDOW**2))
        # The oscillator is above the source, so a higher source gives a lower tone.
        tone_hz = np.fft.fftfreq(SAMPLES, 1 / SAMPLE_RATE_HZ)[peak]
        return Tone(
            power=float(power),
            frequency_hz=float(self._source_hz + OFFSET_HZ - tone_hz),
            is_heard=bool(spectrum[peak] > HEARD_RATIO * np.median(spectrum)),
        )


def _configure_pluto(pluto: Any, gain_db: int) -> None:
    """pyadi-iio has no public names for the debug attributes and the kernel's buffers."""
    debug = pluto._ctrl.debug_attrs
    debug["adi,frequency-division-duplex-mode-enable"].value = "1"
    debug["adi,ensm-enable-txnrx-control-enable"].value = "0"
    debug["initialize"].value = "1"
    pluto.tx_hardwaregain_chan0 = pluto.tx_hardwaregain_chan1 = TRANSMITTER_OFF_DB

    pluto.rx_enabled_channels = [0, 1]
    pluto._rxadc.set_kernel_buffers_count(1)  # The usual four would hold samples of earlier beams.
    pluto.rx_buffer_size = SAMPLES
    pluto.sample_rate = SAMPLE_RATE_HZ
    pluto.rx_rf_bandwidth = BANDWIDTH_HZ
    pluto.rx_lo = INTERMEDIATE_HZ
    # Automatic gain would make all beams look alike. pyadi-iio ignores a gain until the mode is manual.
    pluto.gain_control_mode_chan0 = pluto.gain_control_mode_chan1 = "manual"
    pluto.rx_hardwaregain_chan0 = pluto.rx_hardwaregain_chan1 = gain_db


@contextmanager
def _explained(action: str) -> Iterator[None]:
    """pyadi-iio raises plain `Exception`. Its text can be shown, since libiio has no passwords."""
    try:
        yield
    except Exception as failure:
        raise KitError(f"{action} failed: {failure}") from None
