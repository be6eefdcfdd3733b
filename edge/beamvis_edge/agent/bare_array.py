"""An array with no sweep of its own, such as an evaluation kit. Its agent sweeps for it, by probing."""

import logging
import math
import random
import threading
import time
from collections.abc import Mapping, Sequence
from itertools import product

from beamvis.codebook import Weights
from beamvis.prediction import ENDS, Pair
from beamvis_edge.radios import Radio, RadioError, safe_text

ROUND = 8  # So many pairs go into one call of `probe`, between which the time is checked.
SEARCH_S = 0.2  # A search for the best pair ends after this long, since a station has by then moved on.
FALL_DB, PERIOD_S = 3.0, 0.5  # Without a lease, it sweeps after such a fall, and at least this often.

log = logging.getLogger(__name__)


def only_probes(radio: Radio) -> bool:
    return "probe" in radio.measures and {"sweep", "choice"}.isdisjoint(radio.measures)


class BareArray(Radio):
    """Wraps a driver that only probes, so that it appears as a radio that sweeps.

    In a `with` block it also steers itself while it is free, unless the driver's radio does that.
    """

    def __init__(self, driver: Radio) -> None:
        super().__init__(end=driver.end)
        self._driver = driver
        self.measures = {*driver.measures, "sweep"}
        self.beams, self.codebook = driver.beams, driver.codebook
        self.min_interval_s, self.release_s, self.poll_s = (
            driver.min_interval_s,
            driver.release_s,
            driver.poll_s,
        )
        self.locks_receive_beam, self.prefers_shadow = driver.locks_receive_beam, driver.prefers_shadow
        self.peer_beams: Sequence[int] = ()
        self.pair: Pair | None = None
        """The latest pair that was leased, or that a sweep found. It is held while there is no lease."""
        self.decided: Pair | None = None
        """The daemon's latest pair, even without a lease. Every sweep includes it, so it can be audited."""
        self._swept_s, self._swept_db = -math.inf, math.inf
        self._steered_s = time.monotonic()
        self._is_free = self._is_running = False
        self._kept_beam: int | None = None
        """The beam to which it has steered itself since it was released."""
        self._probing, self._steering = threading.Lock(), threading.Lock()
        self._wake = threading.Event()

    def __enter__(self) -> "BareArray":
        self._is_running = not self._driver.sweeps_by_itself
        threading.Thread(target=self._keep_alive, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_running = False
        self._wake.set()

    def steer(self, beam: int, weights: Weights | None) -> None:
        self._is_free, self._swept_db = False, math.inf  # After a lease, any level counts as a fall.
        with self._steering:
            self._steered_s = time.monotonic()
            self._driver.steer(beam, weights)

    def release(self) -> None:
        self._driver.release()
        self._kept_beam, self._is_free = None, True
        self._swept_s = time.monotonic() if self.pair else -math.inf
        self._wake.set()

    def signal(self) -> float | None:
        return self._driver.signal()

    def heading(self) -> float | None:
        return self._driver.heading()

    def probe(self, pairs: Sequence[Pair]) -> Mapping[Pair, float]:
        with self._probing:
            return self._driver.probe(pairs)

    def sweep(self, budget_s: float = 0.0) -> dict[Pair, float]:
        """Sweep by coordinate ascent, as in 802.11ad: each end's beams in turn, until the best pair stays.

        It then tries all the other pairs at random, for as long as `budget_s` lasts. Without a pair to start
        from, or if none was heard, it does so in any case, within `SEARCH_S`.
        """
        deadline_s = time.monotonic() + (budget_s or SEARCH_S)
        beams, snrs_db = self._beams_by_end(), dict[Pair, float]()

        def measure(pairs: Sequence[Pair]) -> Pair | None:
            """Probe those of the pairs that are new, while there is time. It returns the best pair so far."""
            wanted = [pair for pair in pairs if pair not in snrs_db]
            while wanted and time.monotonic() < deadline_s:
                snrs_db.update(self.probe(wanted[:ROUND]))
                del wanted[:ROUND]
            heard = [pair for pair, snr_db in snrs_db.items() if snr_db > -math.inf]
            return max(heard, key=snrs_db.__getitem__, default=None)

        known = [
            pair for pair in (self.decided, self.pair) if pair and pair[0] in beams[0] and pair[1] in beams[1]
        ]
        best, rx_beams_tried = measure(list(dict.fromkeys(known))), set()
        while best and best[1] not in rx_beams_tried:
            rx_beams_tried.add(best[1])
            tx_beam, _ = measure(_shuffled([(beam, best[1]) for beam in beams[0]])) or best
            best = measure(_shuffled([(tx_beam, beam) for beam in beams[1]]))
        if budget_s or not best:
            best = measure(_shuffled(list(product(*beams))))
        self.pair, self._swept_s = best or self.pair, time.monotonic()
        self._swept_db = snrs_db[best] if best else math.inf
        self._wake.set()
        return snrs_db

    def _beams_by_end(self) -> tuple[Sequence[int | None], Sequence[int | None]]:
        codebook = self._driver.offered or self.codebook
        if not (own := list(codebook.weights if codebook else self.beams or ())):
            raise RadioError("it cannot sweep without its beams: give the agent a codebook")
        peers: Sequence[int | None] = self.peer_beams or [None]
        return (own, peers) if self.end == "tx" else (peers, own)

    def _keep_alive(self) -> None:
        last_error = ""
        while self._is_running:
            self._wake.clear()
            try:
                if self._is_free:
                    self._hold_pair()
                    self._sweep_if_due()
            except BaseException as failure:  # Whatever a driver raises costs one try, and no more.
                if (error := safe_text(failure)) != last_error:
                    log.warning("keeping the link alive failed: %s", error)
                last_error = error
            self._wake.wait(self.poll_s)

    def _hold_pair(self) -> None:
        if time.monotonic() < self._steered_s + self.min_interval_s:
            return
        pair = self.pair
        beam = pair[ENDS.index(self.end)] if pair else None
        with self._steering:
            if pair and beam is not None and beam != self._kept_beam and self._is_free and self._is_running:
                self._steered_s = time.monotonic()
                self._driver.steer(beam, self._driver.weights_of(pair))
                self._kept_beam = beam

    def _sweep_if_due(self) -> None:
        """Sweep if the level has fallen, or a period has passed since any sweep, even the daemon's."""
        since_s, pair = time.monotonic() - self._swept_s, self.pair
        if since_s < self.poll_s:
            return
        is_holding = pair and self.probe([pair]).get(pair, math.nan) > self._swept_db - FALL_DB
        if since_s > PERIOD_S or (pair and not is_holding):
            self._swept_s = time.monotonic()
            self.sweep()


def _shuffled(pairs: list[Pair]) -> list[Pair]:
    """The pairs in random order, so that a sweep that is cut short favours no beams."""
    return random.sample(pairs, len(pairs))
