"""One link over time. Only what it hears changes it, and questions are answered by prediction."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from beamvis.codebook import sweep_cost
from beamvis.link import parameters as p
from beamvis.link.answers import Expectation
from beamvis.link.audits import Audits
from beamvis.link.belief import Belief
from beamvis.link.channel import READING, SIGNAL
from beamvis.link.decision import Decision, decide, worth_probing
from beamvis.link.dips import LinkDips
from beamvis.link.filter import Reading
from beamvis.link.heading import ReportedHeading
from beamvis.link.hypotheses import HypothesisModels
from beamvis.link.levels import ReadingScale
from beamvis.link.scenarios import draw_scenarios
from beamvis.prediction import End, Reason
from beamvis.scene.hazard import LIKELY, POSSIBLE
from beamvis.scene.scene import Scene

GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # Its multiples spread evenly over the pairs, however many are taken.


@dataclass(frozen=True)
class Moment:
    """A belief at one time, and what the rule makes of it."""

    belief: Belief
    frames: int
    """How many frames the scene had seen."""
    in_use: int | None
    noise_db: float
    sweep_price_db: float

    @cached_property
    def decision(self) -> Decision:
        return decide(
            draw_scenarios(self.belief, self.in_use), self.in_use, self.noise_db, self.sweep_price_db
        )

    @cached_property
    def expectation(self) -> Expectation:
        """The pairs' levels under the likeliest hypothesis."""
        return Expectation(self.belief.likeliest)


class LinkEstimator:
    """Runs one link's filters, audits and decisions.

    Levels are in dB by pair, with minus infinity for a lost sample.
    """

    def __init__(self, scene: Scene, price_db: float, audit_s: float) -> None:
        self._scene, self._site, self._price_db = scene, scene.selector.site, price_db
        self._sweep_price_db = price_db * sweep_cost(self._site.codebooks)
        self._audits = Audits(math.inf if self._site.has_snr else audit_s)
        self._levels = ReadingScale(scene.selector)
        self.dips = LinkDips()
        self._told: dict[End, ReportedHeading] = {}
        self._in_use: int | None = None
        self.heard = self._moment(Belief(HypothesisModels.of(scene.selector)))
        """The belief and decision after the latest readings."""
        self.heard_s = self._watched_s = self._probed_s = -math.inf
        self._read_s = np.full(len(self._site.pairs), -math.inf)
        """(pairs,): when each was last probed."""
        self._exchanges = self._rounds = 0
        self._next_round: list[int] = []
        self._predicted: tuple[object, Moment] | None = None
        """The last prediction and what it was made from, since one moment asks for it several times."""

    def at(self, now_s: float, is_watched: bool = False) -> Moment:
        """The belief predicted for a time. `is_watched` says that readings are about to come."""
        if self._is_present(now_s):
            return self.heard
        is_watched |= now_s - self._watched_s <= p.WATCHED_S
        key = now_s, is_watched, self._scene.frames
        if not self._predicted or self._predicted[0] != key:
            may_relapse = now_s - self._probed_s <= p.WATCHED_S and not self._site.has_snr
            belief = self.heard.belief.predict(
                self._scene.at(now_s), now_s, self._told, self._in_use, is_watched, may_relapse
            )
            self._predicted = key, self._moment(belief, is_watched)
        return self._predicted[1]

    def reason_to_decline(self, moment: Moment, now_s: float) -> Reason | None:
        """Why it should not steer, if so. Without probes it also declines on a detour or a doubtful map."""
        snapshot, placement = moment.belief.snapshot, moment.belief.placement
        is_probed = now_s - self._probed_s <= p.WATCHED_S
        if not snapshot.placements:
            is_followed = is_probed and self._may_follow(moment, now_s)
            return None if is_followed and not moment.decision.sweep_is_better else Reason.NOT_SEEN
        doubt = placement.reason if placement else None
        if not (moment.decision.sweep_is_better or self._audits.is_wanted(now_s)):
            is_mapped = moment.belief.likeliest.placement and not doubt
            if is_probed or (is_mapped and not moment.expectation.is_detour(moment.decision.pair)):
                return None
        is_ambiguous = max(len(snapshot.placements), snapshot.crowd) > 1 and not is_probed
        return doubt or (Reason.AMBIGUOUS if is_ambiguous else Reason.UNCERTAIN)

    def probes(self, now_s: float) -> tuple[Moment, list[int]]:
        """The next round of probes. The first has the pair that it would choose, and the one in use."""
        if now_s < self.heard_s - p.MOMENT_S:  # Later readings have overtaken any answer.
            return self.heard, []
        if self._rounds and self._is_present(now_s):
            return self.heard, self._next_round
        moment = self.at(now_s, is_watched=True)
        if not (moment.belief.snapshot.placements or self._may_follow(moment, now_s)):
            return moment, []
        given = [moment.decision.pair]
        if self._in_use is not None and self._in_use != given[0]:
            given.append(self._in_use)
        wanted = [*given, *self._worth_probing(moment, given, 0)]
        wanted += self._precautions(moment, now_s)
        return moment, list(dict.fromkeys(wanted))

    def hear_heading(self, end: End, heading_deg: float, now_s: float) -> None:
        told = self._told.get(end)
        if not (told and told.time_s - p.TOLD_S < now_s < told.time_s):
            self._told[end] = (
                told.then(heading_deg, now_s) if told else ReportedHeading(heading_deg, now_s, 0, heading_deg)
            )
            self._predicted = None

    def hear_probes(self, levels_db: Mapping[int, float], now_s: float) -> None:
        """Take in probes. Unless a newer frame has come, they answer the round that it last asked for."""
        is_answer = self._next_round and self.heard.frames == self._scene.frames
        if not (is_answer or (self._rounds and self._is_present(now_s))):
            self._exchanges, self._rounds = self._exchanges + 1, 0
        self._audits.hear_probes()
        self._hear(self.at(now_s, is_watched=True).belief, levels_db, READING, now_s)
        self._watched_s = self._read_s[list(levels_db)] = self.heard_s
        if any(map(math.isfinite, levels_db.values())):
            self._probed_s = self.heard_s
        self._rounds += 1
        self._next_round = self._worth_probing(self.heard, [], self._rounds)

    def hear_signal(self, levels_db: Mapping[int, float], now_s: float) -> None:
        """Take in the level of the pair in use. `levels_db` is empty if the radio has none."""
        self._in_use = next(iter(levels_db), self._in_use)
        self._audits.hear_signal(now_s, bool(levels_db))
        self._hear(self.at(now_s, is_watched=True).belief, levels_db, SIGNAL, now_s)
        self._watched_s, self._rounds = self.heard_s, 0

    def hear_sweep(
        self, choice: int | None, levels_db: Mapping[int, float], scale: int, now_s: float
    ) -> None:
        """Take in a sweep. `choice` is the radios' pair, or `None` if the site has no such pair.

        Levels that a map without SNR cannot explain would leave a link lost, which only probes can steer.
        """
        if not self._site.has_snr and now_s - self._probed_s > p.WATCHED_S:
            levels_db = {pair: level_db for pair, level_db in levels_db.items() if pair == choice}
        belief = self.at(now_s, is_watched=True).belief
        self._in_use = choice
        if choice is None:
            self._hear(belief.hear_unknown_choice(), {}, scale, now_s)
        else:
            self._hear(belief.hear_choice(choice, self._levels.noise_db), levels_db, scale, now_s)
        expected_db = self.heard.expectation.levels_db
        is_explained = choice is not None and expected_db[choice] > expected_db.max() - p.SURPRISE_DB
        self._audits.hear_sweep(self.heard_s, bool(is_explained))
        self._in_use, self._rounds = choice, len(p.ROUNDS)

    def _hear(self, belief: Belief, levels_db: Mapping[int, float], scale: int, now_s: float) -> None:
        readings = self._levels.readings(levels_db, scale, belief.usual_db, self._in_use, now_s)
        self.heard = self._moment(belief.hear(readings))
        self.heard_s = max(now_s, self.heard_s)
        self._in_use, self._next_round, self._predicted = self.heard.decision.pair, [], None
        self._audit(readings, scale)

    def _audit(self, readings: Sequence[Reading], scale: int) -> None:
        """Tell the audits how the latest readings compare with the map."""
        belief = self.heard.belief
        is_surprising = is_weak = False
        if readings and belief.usual_db is not None:
            expected_db, gain_db = self.heard.expectation.levels_db, self.heard.expectation.gain_db(scale)
            floor_db = self._levels.floor_db(belief.usual_db)
            is_surprising = self._site.has_snr and any(
                one.level_db > max(expected_db.item(one.pair) + gain_db, floor_db) + p.SURPRISE_DB
                for one in readings
            )
            is_weak = bool(expected_db[self._in_use] < belief.usual_db - p.WEAK_DB)
        placement = belief.likeliest.placement
        is_foreseen = placement is not None and placement.hazard.probability >= POSSIBLE
        self._audits.hear_moment(self.heard_s, is_surprising, is_weak, is_foreseen)

    def _worth_probing(self, moment: Moment, given: list[int], round_number: int) -> list[int]:
        if round_number >= len(p.ROUNDS):
            return []
        factor, most = p.ROUNDS[round_number]
        return worth_probing(moment.decision, given, moment.noise_db, factor * self._price_db, most)

    def _precautions(self, moment: Moment, now_s: float) -> Iterator[int]:
        """The probes that pay only later, so that the rule, which looks at one moment, would not buy them."""
        belief, likeliest = moment.belief, moment.belief.likeliest
        if belief.placement and not (likeliest.placement or self._site.turning):
            mapped = int(belief.placement.pair_scores.logits.argmax())
            if now_s - self._read_s[mapped] > p.RETURN_S:
                yield mapped
        if not self._site.has_snr:
            return
        turn, since = divmod(self._exchanges + 1, p.EXPLORE_EVERY)
        if not since:
            yield int(turn * GOLDEN_RATIO % 1 * len(self._site.pairs))
        if likeliest.placement and likeliest.placement.hazard.probability >= LIKELY:
            detour = moment.expectation.best_detour()
            if detour is not None and now_s - self._read_s[detour] > p.DETOUR_S:
                yield detour

    def _may_follow(self, moment: Moment, now_s: float) -> bool:
        """A link whose radios are hidden goes by its readings, for a while after each sweep."""
        return moment.belief.usual_db is not None and now_s - self._audits.swept_s <= p.WATCHED_S

    def _is_present(self, now_s: float) -> bool:
        """Whether that is the moment of the latest readings, and no frame has come since."""
        is_near = self.heard_s - p.MOMENT_S <= now_s <= self.heard_s + p.MOMENT_S
        return is_near and self.heard.frames == self._scene.frames

    def _moment(self, belief: Belief, is_watched: bool = True) -> Moment:
        sweep_price_db = self._sweep_price_db + (0 if is_watched else p.UNWATCHED_DB)
        return Moment(belief, self._scene.frames, self._in_use, self._levels.noise_db, sweep_price_db)
