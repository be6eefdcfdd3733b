"""A CN0566 and a tone, whose samples follow from the geometry and from what was written and latched.

The wiring is as in pyadi-iio and its examples. What they leave open is a parameter: on which side element 1
lies, and whether a phase shifter advances or delays.
"""

import errno
import os
from functools import partial

import numpy as np

import iio
from beamvis_edge.radios.phaser import Phaser

BOARD_URI, PLUTO_URI = "bench:board", "bench:pluto"
ELEMENTS_OF_CHIP = {"BEAM0": [7, 8, 5, 6], "BEAM1": [3, 4, 1, 2]}
PINS = ["vctrl_1", "vctrl_2", "div_mr", "div_s0", "div_s1", "div_s2", "rx_load", "tr", "tx_sw", "muxout"]
VOLTAGES = [f"voltage{number}" for number in range(4)]
LIGHT_M_PER_S, SPACING_M = 299_792_458, 0.014
LEAST_AMPLITUDE, ATTENUATOR = 0.15, 0.18  # A gain of 0 leaves -16 dB, and the attenuator takes 15 dB more.
NOISE, LEAKAGE = 4.0, 30 + 20j  # In the converter's counts.


class Bench:
    def __init__(self, seed=0, first_element_side="right", phase_sign=1):
        self._random = np.random.default_rng(seed)
        errors_db, errors_rad = self._random.uniform(-2, 2, 8), self._random.uniform(-np.pi, np.pi, 8)
        self.errors = 10 ** (errors_db / 20) * np.exp(1j * errors_rad)
        self._leftward_m = SPACING_M * np.arange(8) * (1 if first_element_side == "right" else -1)
        self._phase_sign = phase_sign
        self.source_hz, self.amplitude = 10.3874e9, 60.0
        self.azimuth_deg = lambda: 0.0
        """Of the source, anticlockwise as seen from above."""
        self.latched = np.zeros(8, complex)
        """What multiplies the signal of elements 1 to 8, apart from their errors."""
        self.is_connected = True
        self.writes = []
        self.on_capture = lambda: None

        self._chips = {
            label: iio.Device("adar1000", partial(self._write_chip, label), VOLTAGES, VOLTAGES, label)
            for label in ELEMENTS_OF_CHIP
        }
        self._pll = iio.Device("adf4159", self._write, outputs=["altvoltage0"])
        self._pll.values["altvoltage0", True, "ramp_mode_available"] = "disabled continuous_sawtooth"
        pins = iio.Device("one-bit-adc-dac", self._write, outputs=PINS)
        for pin in PINS:
            pins.values |= {(pin, True, "label"): pin, (pin, True, "raw"): "0"}
        self._phy = iio.Device("ad9361-phy", self._write, [*VOLTAGES, "out"], [*VOLTAGES, "altvoltage0"])
        self._phy.values["out", False, "voltage_filter_fir_en"] = "0"
        self._phy.values["voltage0", False, "sampling_frequency"] = "30720000"
        for channel in VOLTAGES[:2]:
            self._phy.values[channel, False, "gain_control_mode"] = "slow_attack"
            self._phy.values[channel, False, "hardwaregain"] = "71"
        converter = iio.Device("cf-ad9361-lpc", self._write, VOLTAGES, capture=self._capture)
        board = [*self._chips.values(), self._pll, pins, iio.Device("ad7291", self._write)]
        pluto = [self._phy, converter, iio.Device("cf-ad9361-dds-core-lpc", self._write)]
        iio.CONTEXTS[BOARD_URI] = partial(self._connect, board)
        iio.CONTEXTS[PLUTO_URI] = partial(self._connect, pluto)

    def put_source(self, azimuth_deg):
        self.azimuth_deg = lambda: azimuth_deg

    def pointing_deg(self):
        """The azimuth from which the array, as it is latched, hears best."""
        azimuths_deg = np.arange(-75, 75, 0.5)
        return azimuths_deg[np.abs(self._arrivals(azimuths_deg[:, None]) @ self.latched).argmax()]

    def _arrivals(self, azimuth_deg):
        """A wave from the left reaches the elements on the left first, so their phase leads."""
        lead_m = self._leftward_m * np.sin(np.radians(azimuth_deg))
        return self.errors * np.exp(2j * np.pi * lead_m * self.source_hz / LIGHT_M_PER_S)

    def _connect(self, devices):
        self._require_connection()
        return devices

    def _require_connection(self):
        if not self.is_connected:
            raise OSError(errno.EPIPE, "Broken pipe")

    def _write(self, key, text):
        self._require_connection()
        self.writes.append((key, text))

    def _write_chip(self, label, key, text):
        self._write(key, text)
        if key[-1] == "hardwaregain":
            assert 0 <= int(text) <= 127
        if key[-1] == "phase":
            assert 0 <= float(text) < 360
        if key == ("rx_load_spi",):
            values = self._chips[label].values
            for channel, element in zip(VOLTAGES, ELEMENTS_OF_CHIP[label], strict=True):
                amplitude = max(int(values[channel, False, "hardwaregain"]) / 127, LEAST_AMPLITUDE)
                if values.get((channel, False, "attenuation"), "0") == "0":
                    amplitude *= ATTENUATOR
                phase_deg = float(values.get((channel, False, "phase"), 0)) // 2.8125 * 2.8125
                self.latched[element - 1] = amplitude * np.exp(1j * self._phase_sign * np.radians(phase_deg))

    def _capture(self, count):
        self._require_connection()
        self.on_capture()
        phy = self._phy.values
        oscillator_hz = 4 * int(self._pll.values["altvoltage0", True, "frequency"])
        tone_hz = oscillator_hz - self.source_hz - int(phy["altvoltage0", True, "frequency"])
        is_in_band = abs(tone_hz) < int(phy["voltage0", False, "rf_bandwidth"]) / 2
        cycles = tone_hz * np.arange(count) / int(phy["voltage0", False, "sampling_frequency"])
        tone = is_in_band * self.amplitude * np.exp(2j * np.pi * (cycles + self._random.random()))
        signals = self._arrivals(self.azimuth_deg()) * self.latched

        samples = {}
        for receiver, summed in enumerate([signals[4:].sum(), signals[:4].sum()]):
            gain = 10 ** (float(phy[VOLTAGES[receiver], False, "hardwaregain"]) / 20)
            noise = self._random.normal(0, NOISE, (count, 2)) @ [1, 1j]
            # Mixing with an oscillator above the source turns phases over.
            received = gain * (summed.conjugate() * tone + noise) + LEAKAGE
            for part, values in enumerate([received.real, received.imag]):
                samples[VOLTAGES[2 * receiver + part]] = np.clip(np.rint(values), -2048, 2047)
        return samples


class OnBench(Phaser):
    """The real driver for an agent's or a guard's process, on a bench that prints who opens it."""

    def __init__(self, options, end):
        super().__init__(options, end)
        Bench()
        connect = iio.CONTEXTS[PLUTO_URI]
        iio.CONTEXTS[PLUTO_URI] = lambda: print(f"opened by {os.getpid()}", flush=True) or connect()
