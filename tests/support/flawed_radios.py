"""A simulated modem, a driver that is right for it, and drivers that are each wrong in one way."""

import math
import threading
import time
from pathlib import Path

import numpy as np

from beamvis.codebook import Codebook
from beamvis_edge.config import Settings
from beamvis_edge.radios import Radio, RadioError

BEST = 3


class Modem:
    """The hardware, which all instances of a driver share."""

    def __init__(self):
        self.lock = None
        self.steered_s = []
        self.opened = 0
        self.loss_db = 0
        self.random = np.random.default_rng(0)

    @property
    def beam(self):
        return BEST if self.lock is None else self.lock

    def level_db(self, beam, noise_db=0.2):
        return 20 - 4 * abs(beam - BEST) - self.loss_db + self.random.normal(0, noise_db)


class Right(Radio):
    modem = Modem()
    beams = range(10)
    measures = ("signal", "choice", "sweep", "probe", "heading")
    locks_receive_beam = True
    poll_s = 0.001

    def steer(self, beam, weights):
        self.modem.steered_s.append(time.monotonic())
        self.modem.lock = beam

    def release(self):
        self.modem.lock = None

    def signal(self):
        return self.modem.level_db(self.modem.beam)

    def choice(self):
        return self.modem.beam

    def heading(self):
        return 90

    def sweep(self):
        return {(beam, None): self.modem.level_db(beam) for beam in self.beams}

    def probe(self, pairs):
        return {pair: self.modem.level_db(pair[0]) for pair in pairs}


class Stock(Right):
    measures = ("choice",)


class SeenBySignal(Right):
    measures = ("signal", "probe")


class Blind(Right):
    measures = ()


class Rare(Stock):
    min_interval_s = 60


class Limited(Right):
    min_interval_s = 0.05


class IgnoresSteer(Right):
    def steer(self, beam, weights):
        pass


class IgnoresSteerBySignal(IgnoresSteer):
    measures = SeenBySignal.measures


class OffByOne(Stock):
    def steer(self, beam, weights):
        super().steer(beam - 1, weights)


class LocksAndRaises(Right):
    def steer(self, beam, weights):
        super().steer(beam, weights)
        raise OSError("login admin:hunter2 was refused")


class HangsInSteer(Right):
    def steer(self, beam, weights):
        super().steer(beam, weights)
        threading.Event().wait()


class DropsQuickLocks(Stock):
    """It ignores a lock that follows another with no release between."""

    def steer(self, beam, weights):
        if self.modem.lock is None:
            super().steer(beam, weights)


class IgnoresRelease(Right):
    def release(self):
        pass


class RefusesNeedlessRelease(Right):
    def release(self):
        if self.modem.lock is None:
            raise RadioError("it is not locked")
        super().release()


class SlowToRecover(Stock):
    free_at_s = 0

    def release(self):
        if self.modem.lock is not None:
            self.stale, self.free_at_s = self.modem.lock, time.monotonic() + 0.4
        super().release()

    def choice(self):
        return self.stale if time.monotonic() < self.free_at_s else super().choice()


class ReleasesOnlyItsOwnLock(Right):
    has_locked = False

    def steer(self, beam, weights):
        self.has_locked = True
        super().steer(beam, weights)

    def release(self):
        if self.has_locked:
            super().release()


class ResetsOnOpening(Right):
    def __init__(self, options, end):
        super().__init__(options, end)
        self.modem.loss_db = 40 * self.modem.opened
        self.modem.opened += 1


class Exclusive(Right):
    def __init__(self, options, end):
        super().__init__(options, end)
        self.modem.opened += 1
        if self.modem.opened > 1:
            raise RadioError("the device is busy")


class FlatProbes(Right):
    def probe(self, pairs):
        return {pair: self.signal() for pair in pairs}


class StaleProbes(Right):
    last_beam = 0

    def probe(self, pairs):
        levels_db = {}
        for pair in pairs:
            levels_db[pair], self.last_beam = self.modem.level_db(self.last_beam), pair[0]
        return levels_db


class DeafProbes(Right):
    def probe(self, pairs):
        return dict.fromkeys(pairs, math.nan)


class ProbesAsList(Right):
    def probe(self, pairs):
        return list(super().probe(pairs).values())


class ProbesSwapEnds(Right):
    def probe(self, pairs):
        return {pair[::-1]: level_db for pair, level_db in super().probe(pairs).items()}


class ProbesFirstOnly(Right):
    def probe(self, pairs):
        return super().probe(pairs[:1])


class ProbesInCounts(Right):
    def probe(self, pairs):
        return {pair: 1000 * 10 ** (level_db / 10) for pair, level_db in super().probe(pairs).items()}


class ProbeMovesBeam(Right):
    def probe(self, pairs):
        if self.modem.lock is not None:
            self.modem.lock = pairs[-1][0]
        return super().probe(pairs)


class ProbeRestoresOldLock(Right):
    def probe(self, pairs):
        lock = self.modem.lock
        if lock is not None:
            time.sleep(0.4)
        self.modem.lock = lock
        return super().probe(pairs)


class NoisyProbes(Right):
    def probe(self, pairs):
        return {pair: self.modem.level_db(pair[0], noise_db=4) for pair in pairs}


class SlowSweeps(Right):
    def sweep(self):
        time.sleep(0.1)
        return super().sweep()


class ChoiceAsText(Right):
    def choice(self):
        return str(super().choice())


class MisspeltMeasures(Right):
    measures = "probe"


class LacksMethod(Right):
    probe = Radio.probe


class NoBeams(Right):
    beams = None


class ForeignCodebook(Right):
    codebook = Codebook.of_numbers([1, 64])


class BareWithChoice(Right):
    sweeps_by_itself = False


class SkipsBaseInit(Right):
    def __init__(self, options, end):
        pass


class PlainOptions(Right):
    class Options:
        host: str


class HangsWithLockInFile(Blind):
    class Options(Settings):
        lock: str

    def steer(self, beam, weights):
        Path(self.options.lock).touch()

    def release(self):
        Path(self.options.lock).unlink(missing_ok=True)

    def choice(self):
        if Path(self.options.lock).exists():
            threading.Event().wait()
        return BEST

    measures = ("choice",)
