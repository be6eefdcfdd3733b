"""Following one link over time: frames and readings go in, and probes and beams come out."""

import math
from collections.abc import Mapping
from numbers import Integral, Real

from beamvis.errors import BeamvisError
from beamvis.link.answers import LOGITS_PER_DB, Expectation
from beamvis.link.channel import READING, SIGNAL
from beamvis.link.estimator import LinkEstimator, Moment
from beamvis.link.parameters import AUDIT_S, MOMENT_S, PRICE_DB, WATCHED_S
from beamvis.prediction import ENDS, Blockage, Candidate, Condition, End, Pair, Prediction, Reason
from beamvis.ranking import PairScores
from beamvis.scene.hazard import LIKELY, POSSIBLE
from beamvis.scene.placements import PlacementKey
from beamvis.scene.scene import Scene
from beamvis.selector import Selector
from beamvis.vision.observer import Frames, GivenBoxes, Observation

BACKWARD_S = 0.25  # A question about a time this much before the latest frame or reading is declined.
LATEST_S = 2.0  # A frame or reading that is this late shows that the clock has stepped back.
# `isinstance` tries the built-in type first, which spares the slow check of an abstract class.
NUMBER, INTEGER = (float, Real), (int, Integral)
MAX_DB = 1000.0  # No scale of signal reaches plus or minus this, so such a level is a mistake.
MAX_BEAMS = 1024  # This limits both ends' beams together, since the filter's time grows with their cube.


class BeamTracker:
    """Follows one link, so that it can answer for now although the last frame is old.

    It carries the radios' tracks forward in time, and checks its answer with a few measurements where they
    are worth their price. Give it 5 frames a second or more. Probe before every `predict`, since it cannot
    notice what happens between readings. docs/architecture.md explains the method.

    Times are seconds on any one clock of the caller's, to 0.01 s or better. The tracker reads no clock and
    does no I/O, and its memory is bounded. Only `see` and `hear`, in their several forms, change it, and a
    call that raises changes nothing. Several trackers may share a selector, but each is for one thread at a
    time. Set OPENBLAS_NUM_THREADS=1, since further threads double its CPU time and gain nothing.

    Args:
        selector: The `BeamSelector` for the link's site.
        price_db: The loss, in dB, that one measurement is worth. Lower it for better beams, and raise it for
            fewer measurements. `beamvis evaluate --report` plots the curve.
        audit_s: The seconds between the sweeps that it asks for, if its bundle has no SNR against which to
            judge readings. That is so for `paper`, for format 1, and for a survey of winners.
        scene: For the daemon's use: tracks that several links share, and that the caller shows the frames to.

    Raises:
        BeamvisError: `selector` is not a selector, `price_db` or `audit_s` is not above 0, or the two ends
            have more than 1,024 beams together.
    """

    def __init__(
        self,
        selector: Selector,
        *,
        price_db: float = PRICE_DB,
        audit_s: float = AUDIT_S,
        scene: Scene | None = None,
    ) -> None:
        if not isinstance(selector, Selector):
            raise BeamvisError(f"expected a BeamSelector, found {selector!r}")
        if not (isinstance(price_db, NUMBER) and 0 < price_db < math.inf):
            raise BeamvisError(f"expected a number of dB above 0 for price_db, found {price_db!r}")
        if not (isinstance(audit_s, NUMBER) and audit_s > 0):
            raise BeamvisError(f"expected a number of seconds above 0 for audit_s, found {audit_s!r}")
        if (beams := sum(selector.grid.shape)) > MAX_BEAMS:
            raise BeamvisError(f"expected at most {MAX_BEAMS:,} beams for a tracker, found {beams:,}")
        self.selector = selector
        """The selector that it was made with."""
        self._steered = [beam is not None for beam in selector.site.pairs[0]]
        self._price_db, self._audit_s = float(price_db), float(audit_s)
        self._scene = scene or Scene(selector)
        self._link = LinkEstimator(self._scene, self._price_db, self._audit_s)

    def see(self, frame: Frames | Observation, taken_s: float) -> None:
        """Take in the frames of one moment.

        Every frame is checked for a moved camera and searched for the radios that move. People are sought
        about ten times a second, and a fixed or a hidden radio about five times. To seek those radios in
        every frame, pass `selector.observe(frame)`.

        A frame that is no newer than its camera's last is passed over. If it is over 2 s older, the clock has
        stepped back, and the tracker starts afresh. Three different frames with one time, as from a clock in
        whole seconds or float32, make it log a warning and decline as `UNCERTAIN` until the times are finer.

        Args:
            frame: Frames as for `BeamSelector.predict`; or the result of `BeamSelector.observe`, so that
                several links share one search.
            taken_s: When the picture was taken, in seconds: its arrival, less the camera's delay.
                `selector.site.delays_ms` has that delay, if training could find it.

        Raises:
            BeamvisError: A frame is not valid, the observation does not fit this bundle, or the time is not
                finite.
        """
        taken_s = _check_number("taken_s", taken_s, "seconds")
        observation = frame if isinstance(frame, Observation) else self._scene.look(frame, taken_s)
        if not self._scene.accepts(observation):
            raise BeamvisError("expected an observation from this tracker's bundle, found another's")
        if taken_s < self._scene.last_taken_s(observation) - LATEST_S:
            self._scene.forget()
            self._link = LinkEstimator(self._scene, self._price_db, self._audit_s)
        self._scene.see(observation, taken_s)

    def see_boxes(self, boxes: GivenBoxes, taken_s: float) -> None:
        """Take in your own detector's boxes for one moment. Their time is treated as in `see`.

        Args:
            boxes: `{camera: {device: (x0, y0, x1, y1)}}` in the pixels of the survey's frames. A radio may
                have a list of boxes, any of which may be it.
            taken_s: When the picture was taken, in seconds.

        Raises:
            BeamvisError: A camera, device or box is not valid, the bundle is `paper`, or the time is not
                finite.
        """
        self.see(self.selector.observe_boxes(boxes), taken_s)

    def hear(self, readings: Mapping[Pair, float | None], now_s: float, *, swept: bool = False) -> None:
        """Take in measurements of any beam pairs, from probes or from a sweep.

        Readings within 20 ms are of one moment, and those from before the present moment are passed over. If
        they are over 2 s late, the clock has stepped back, and the tracker forgets its earlier readings. A
        pair that the bundle lacks is passed over too; but if it is the radios' choice, the tracker declines.

        Args:
            readings: `{(tx_beam, rx_beam): SNR in dB}` on about the survey's scale, since an offset of a few
                dB is learned. An end that does not steer has the beam `None`. NaN or `None` is a lost sample.
            now_s: When they were measured, in seconds.
            swept: Whether the radios swept, so that the best of these is their choice. A sweep that lost
                every sample is passed over.

        Raises:
            BeamvisError: A pair is malformed, a level is not a number of dB, or the time is not finite.
        """
        if not isinstance(readings, Mapping):
            raise BeamvisError(f"expected readings as {{(tx_beam, rx_beam): dB}}, found {readings!r}")
        levels_db = {self._check_pair(pair): _check_level(level) for pair, level in readings.items()}
        now_s = _check_number("now_s", now_s, "seconds")
        if not self._is_in_time(now_s):
            return
        if levels_db:
            self._link.dips.probes.hear(max(levels_db.values()), now_s)
        numbers = self.selector.ranker.numbers
        known = {numbers[pair]: level for pair, level in levels_db.items() if pair in numbers}
        if not swept:
            self._link.hear_probes(known, now_s)
        elif any(map(math.isfinite, levels_db.values())):  # A sweep that lost every sample shows nothing.
            self._link.hear_sweep(
                numbers.get(max(levels_db, key=levels_db.__getitem__)), known, READING, now_s
            )

    def hear_signal(self, pair: Pair, signal_db: float | None, now_s: float, *, swept: bool = False) -> None:
        """Take in all that a stock radio gives: its signal on the pair in use. Times are treated as in
        `hear`.

        Args:
            pair: The `(tx_beam, rx_beam)` in use, with `None` for an end that does not steer.
            signal_db: The signal on any fixed scale of dB, such as dBm; or `None` if the radio reports none.
            now_s: When it was read, in seconds.
            swept: Whether the pair is the radios' own choice.

        Raises:
            BeamvisError: The pair is malformed, the level is not a number of dB, or the time is not finite.
        """
        number = self.selector.ranker.numbers.get(self._check_pair(pair))
        level_db = _check_level(signal_db)
        now_s = _check_number("now_s", now_s, "seconds")
        if not self._is_in_time(now_s):
            return
        if signal_db is not None:
            self._link.dips.signals.hear(level_db, now_s)
        levels_db = {number: level_db} if number is not None and level_db > -math.inf else {}
        if swept:
            self._link.hear_sweep(number, levels_db, SIGNAL, now_s)
        else:
            self._link.hear_signal(levels_db, now_s)

    def hear_heading(self, end: End, degrees: float, now_s: float) -> None:
        """Take in the direction in which a station that turns is facing.

        Call it at least twice a second. The heading may drift or stop coming, since readings correct it. If
        the survey had no headings, this shows only that the station has turned.

        Args:
            end: "tx" or "rx".
            degrees: The heading, anticlockwise as seen from above, from the zero of the survey's headings.
            now_s: When it was measured, in seconds.

        Raises:
            BeamvisError: `end` is neither of those, or a number is not finite.
        """
        if end not in ENDS:
            raise BeamvisError(f"expected 'tx' or 'rx' for end, found {end!r}")
        degrees = _check_number("degrees", degrees, "degrees") % 360
        self._link.hear_heading(end, degrees, _check_number("now_s", now_s, "seconds"))

    def probes(self, now_s: float) -> tuple[Candidate, ...]:
        """Say which pairs are worth measuring next. Give their readings to `hear`, and then ask again.

        Args:
            now_s: The present time, in seconds. For a further round, give the time of the last `hear`.

        Returns:
            The candidates to measure. The first round has the pair that it would choose. There are none once
            no more are worth their price, after three rounds, or while it cannot place the link.

        Raises:
            BeamvisError: The time is not finite.
        """
        now_s = _check_number("now_s", now_s, "seconds")
        if self._time_fault(now_s):
            return ()
        moment, pairs = self._link.probes(now_s)
        return self.selector.ranker.candidates(self._pair_scores(moment), pairs) if pairs else ()

    def predict(self, now_s: float, *, current: Candidate | None = None) -> Prediction:
        """Choose the beams for a time, or decline and so leave the radios to sweep.

        A hidden radio is carried forward for 0.7 s from its last sighting, and a frame of `paper` serves for
        0.3 s. The tracker also declines for a moment whenever a sweep is worth its price.

        Args:
            now_s: The time, in seconds. One that is over 0.25 s before the latest frame or reading is
                declined as `NOT_SEEN`. So if every answer is that, check that `taken_s` is not ahead of
                `now_s`.
            current: The candidate in use. It stays first while it has at least half the probability of the
                best.

        Returns:
            A prediction whose `detections` and `offsets` are from each camera's newest frame, and whose
            `timing_ms` is empty.

        Raises:
            BeamvisError: The time is not finite, or `current` is not a `Candidate`.
        """
        now_s = _check_number("now_s", now_s, "seconds")
        kept = self.selector.number_of(current)
        if reason := self._time_fault(now_s):
            return self._scene.prediction((), reason, ())
        moment = self._link.at(now_s)
        unseen = moment.belief.snapshot.unseen
        if reason := self._link.reason_to_decline(moment, now_s):
            return self._scene.prediction((), reason, unseen)
        ranker, pair_scores = self.selector.ranker, self._pair_scores(moment)
        pair = kept if kept is not None and ranker.choose(pair_scores, kept) == kept else moment.decision.pair
        return self._scene.prediction(ranker.rank(pair_scores, pair), None, unseen)

    def blockage(self, now_s: float) -> Blockage | None:
        """Warn if somebody is about to block the link's direct path. See docs/blockage.md.

        Args:
            now_s: The present time, in seconds.

        Returns:
            A warning, if a blockage within 0.6 s is more likely than not; otherwise `None`. It is always
            `None` from a bundle that was trained without warnings.

        Raises:
            BeamvisError: The time is not finite.
        """
        now_s = _check_number("now_s", now_s, "seconds")
        if not self.selector.site.warnings or self._time_fault(now_s):
            return None
        if all(one.hazard.probability < POSSIBLE for one in self._scene.at(now_s).placements):
            return None
        moment = self._link.at(now_s)
        chances = [
            (one.weight * one.placement.hazard.probability, one.placement.hazard.in_s, one)
            for one in moment.belief.hypotheses
            if one.placement
        ]
        probability = sum(chance for chance, _, _ in chances)
        if probability < POSSIBLE:
            return None
        _, in_s, likeliest = max(chances, key=lambda chance: chance[0])
        expectation = moment.expectation if likeliest is moment.belief.likeliest else Expectation(likeliest)
        if now_s - self._link.heard_s <= BACKWARD_S and expectation.is_detour(self._link.heard.decision.pair):
            in_s, probability = 0.0, 1.0
        if probability < LIKELY:
            return None
        pair = expectation.best_detour() if self.selector.site.has_snr else None
        detour = (
            None if pair is None else self.selector.ranker.candidates(self._pair_scores(moment), [pair])[0]
        )
        return Blockage(in_s, min(probability, 1.0), detour)

    def condition(self, now_s: float, ahead_s: float) -> Condition:
        """Say how the link is doing, for `Handover`.

        Args:
            now_s: The present time, in seconds.
            ahead_s: How many seconds ahead to look for a blockage. More than 0.6 counts as 0.6.

        Returns:
            Whether its level has faded, its chance of being blocked about `ahead_s` from now, and its map's
            best SNR in dB if that is known.

        Raises:
            BeamvisError: A time is not finite.
        """
        now_s = _check_number("now_s", now_s, "seconds")
        ahead_s = _check_number("ahead_s", ahead_s, "seconds")
        is_faded = self._link.dips.is_faded(now_s)
        if self._time_fault(now_s) or not (placements := self._scene.at(now_s).placements):
            return Condition(is_faded)
        weighted = [(1.0, placements[0])]
        if len(placements) > 1:  # Only readings can tell which of them is the link's own.
            hypotheses = self._link.at(now_s).belief.hypotheses
            weighted = [(one.weight, one.placement) for one in hypotheses if one.placement] or weighted
        chance = sum(weight * placement.hazard.around(ahead_s) for weight, placement in weighted)
        _, likeliest = max(weighted, key=lambda pair: pair[0])
        snrs_db = None if likeliest.reason else likeliest.pair_scores.snrs_db
        return Condition(is_faded, min(chance, 1.0), None if snrs_db is None else float(snrs_db.max()))

    def is_overruled(self, now_s: float) -> bool:
        """Say whether the readings contradict the cameras. If that lasts, the room has changed.

        Args:
            now_s: The present time, in seconds.

        Returns:
            Whether readings of the last second have put it on a detour from the cameras' pair, or fit no map.

        Raises:
            BeamvisError: The time is not finite.
        """
        heard = self._link.heard
        if _check_number("now_s", now_s, "seconds") - self._link.heard_s > WATCHED_S:
            return False
        if all(placement.reason for placement in heard.belief.snapshot.placements):
            return False
        return not heard.belief.likeliest.placement or heard.expectation.is_detour(heard.decision.pair)

    @property
    def noise_db(self) -> float:
        """The standard deviation of one reading in dB: the survey's, unless the radio has shown more."""
        return self._link.heard.noise_db

    @property
    def own_tracks(self) -> PlacementKey:
        """For the daemon's use: the (region number, track number) of each track of its own radios."""
        now_s = max(self._link.heard_s, self._scene.latest_s)
        placement = self._link.at(now_s).belief.placement if now_s > -math.inf else None
        return placement.key if placement else ()

    def _pair_scores(self, moment: Moment) -> PairScores:
        outputs = self.selector.site.paths or self.selector.site.snr
        return moment.expectation.pair_scores(outputs.logits_per_db if outputs else LOGITS_PER_DB)

    def _time_fault(self, now_s: float) -> Reason | None:
        """Why no question about this time can be answered, if none can."""
        if now_s < max(self._link.heard_s, self._scene.latest_s) - BACKWARD_S:
            return Reason.NOT_SEEN
        return Reason.UNCERTAIN if self._scene.has_coarse_clock else None

    def _is_in_time(self, now_s: float) -> bool:
        """Whether a reading can be used. One that later readings have overtaken cannot."""
        if now_s < self._link.heard_s - LATEST_S:
            self._link = LinkEstimator(self._scene, self._price_db, self._audit_s)
        return now_s >= self._link.heard_s - MOMENT_S

    def _check_pair(self, pair: Pair) -> Pair:
        if isinstance(pair, tuple) and [isinstance(beam, INTEGER) for beam in pair] == self._steered:
            return pair
        shape = ", ".join(
            f"{end} beam" if steers else "None" for end, steers in zip(ENDS, self._steered, strict=True)
        )
        raise BeamvisError(f"expected a pair as ({shape}), found {pair!r}")


def _check_number(name: str, value: float, unit: str) -> float:
    if not (isinstance(value, NUMBER) and abs(float(value)) < 1e300):
        raise BeamvisError(f"expected a number of {unit} for {name}, found {value!r}")
    return float(value)


def _check_level(level_db: float | None) -> float:
    """A lost sample becomes minus infinity."""
    if level_db is None or (isinstance(level_db, NUMBER) and not level_db > -math.inf):
        return -math.inf
    if not (isinstance(level_db, NUMBER) and abs(level_db) < MAX_DB):
        raise BeamvisError(f"expected a level in dB, or NaN for a lost sample, found {level_db!r}")
    return float(level_db)
