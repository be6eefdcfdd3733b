"""All that is believed of one link: a filter for each hypothesis, with its probability.

This is multiple model estimation (Bar-Shalom, Li and Kirubarajan, 2001, chapter 11).
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from beamvis.link import heading
from beamvis.link import parameters as p
from beamvis.link.channel import ChannelModel, Forecast, paths_of
from beamvis.link.filter import ChannelFilter, Reading
from beamvis.link.heading import ReportedHeading, Turning
from beamvis.link.hypotheses import HypothesisModels, Weights, switch
from beamvis.prediction import End
from beamvis.scene.placements import Placement, PlacementKey, Snapshot


class Hypothesis(NamedTuple):
    placement: Placement | None
    """`None` for a link that is lost."""
    filter: ChannelFilter
    weight: float
    prior_weight: float
    """The weight before the readings of its moment."""

    @property
    def key(self) -> PlacementKey | None:
        return self.placement.key if self.placement else None


class Belief(NamedTuple):
    models: HypothesisModels
    time_s: float = -math.inf
    snapshot: Snapshot = Snapshot([])
    hypotheses: Sequence[Hypothesis] = ()
    """The first is that the link is lost."""
    usual_db: float | None = None
    """The level of the strongest path, when the cameras last gave one."""
    turning: Turning = Turning.NEVER
    turned_s: float = -math.inf
    """When readings last showed that a station with no pattern had turned. It is likely to do so again."""
    lost_s: float = -math.inf
    """When they last showed that the map was wrong. It may since have been right only by chance."""

    @property
    def likeliest(self) -> Hypothesis:
        return max(self.hypotheses, key=lambda one: one.weight)

    @property
    def placement(self) -> Placement | None:
        """The likeliest placement, or `None` if no hypothesis has one."""
        placed = [one for one in self.hypotheses if one.placement]
        return max(placed, key=lambda one: one.weight).placement if placed else None

    def predict(
        self,
        snapshot: Snapshot,
        now_s: float,
        told: Mapping[End, ReportedHeading],
        in_use: int | None,
        is_watched: bool,
        may_relapse: bool,
    ) -> "Belief":
        """The prediction step: carry the belief forward to `now_s`, with the cameras' latest placements.

        New fades and turns are allowed for only if the link `is_watched` by readings. Any other link could
        never learn of them, so it would always decline. A link that `may_relapse` is probed, but has no SNR
        by which to tell a wrong map from a fade. `told` has the headings that stations have reported.
        """
        models, elapsed_s, usual_db = self.models, max(now_s - self.time_s, 0), self.usual_db
        if snapshot.placements:
            usual_db = float(paths_of(snapshot.placements[0].pair_scores, models.lost.grid).levels_db.max())
        pattern = models.placed[0].pattern if models.placed else None
        turning, told_deg = heading.turning_at(pattern, told, now_s, is_watched)
        turned = [end for end, own in told.items() if own.has_turned]
        turned_s = self.time_s if self._is_sure_of(models.placed[1:]) else self.turned_s
        has_rival = bool(self.snapshot.placements)
        lost_s = self.time_s if has_rival and self._is_sure_of([models.lost]) else self.lost_s
        has_turned_lately = now_s - turned_s < p.RESTLESS_S
        was_lost_lately = may_relapse and now_s - lost_s < p.RESTLESS_S
        weights = switch(
            self._weights(),
            models,
            snapshot,
            in_use,
            elapsed_s,
            is_watched,
            has_turned_lately,
            was_lost_lately,
            turned,
        )
        clear_s = p.RELAPSE_CLEAR_S if was_lost_lately else p.CLEAR_S

        def predicted(placement: Placement | None, model: ChannelModel, forecast: Forecast) -> ChannelFilter:
            onsets = np.full(model.paths, is_watched / clear_s, np.float32)
            if placement and is_watched:
                onsets[forecast.levels_db.argmax()] += placement.hazard.imminent / p.FORESEEN_S
            if earlier := self._to_continue(placement, model):
                if model.pattern and turning.is_told and not self.turning.is_told:
                    earlier = earlier._replace(headings=heading.at_first(model.pattern, turning))
                return earlier.predict(forecast, elapsed_s, onsets, turning).anchored(in_use)
            new = ChannelFilter.before_readings(model, forecast, heading.at_first(model.pattern, turning))
            return new.predict(forecast, p.FIRST_STEP_S, onsets, turning).anchored(in_use)

        lost = max(1 - sum(weights.values()), p.LEAST_WEIGHT)
        forecast = models.lost.unplaced_forecast(usual_db or 0)
        hypotheses = [Hypothesis(None, predicted(None, models.lost, forecast), lost, lost)]
        placements = {placement.key: placement for placement in snapshot.placements}
        for (key, model), weight in weights.items():
            placement = placements[key]
            # The prediction step is the same for all the components that have one strongest path.
            by_strongest: dict[int, ChannelFilter] = {}
            for component in placement.components:
                forecast = model.forecast(component, usual_db or 0, told_deg)
                if (strongest := int(forecast.levels_db.argmax())) not in by_strongest:
                    by_strongest[strongest] = predicted(placement, model, forecast)
                own, share = by_strongest[strongest]._replace(forecast=forecast), weight * component.share
                hypotheses.append(Hypothesis(placement, own, share, share))
        return Belief(
            models, max(now_s, self.time_s), snapshot, hypotheses, usual_db, turning, turned_s, lost_s
        )

    def hear(self, readings: Sequence[Reading]) -> "Belief":
        """The update step. The first few readings are weighed in turn, and the rest only teach unmapped
        beams.

        Of the rest, only those that share a beam with the first are used, since they show each beam best.
        """
        belief, grid = self, self.models.lost.grid
        for reading in readings[: p.WEIGHED_READINGS]:
            belief = belief._updated(partial(ChannelFilter.hear, reading=reading))
        rest = [
            one
            for one in readings[p.WEIGHED_READINGS :]
            if any(beams[one.pair] == beams[readings[0].pair] for beams in (grid.rows, grid.columns))
        ]
        if not rest:
            return belief
        return belief._updated(lambda one: (one if one.model.is_mapped.all() else one.hear_many(rest), 1))

    def hear_choice(self, pair: int, noise_db: float) -> "Belief":
        def update(one: ChannelFilter) -> tuple[ChannelFilter, float]:
            heard, likelihood = one.hear_choice(pair, noise_db)
            return heard.anchored(pair, is_choice=True), likelihood

        return self._updated(update)

    def hear_unknown_choice(self) -> "Belief":
        """The radios chose a pair that the survey never had, so nothing that was believed holds."""
        model = self.models.lost
        forecast = model.unplaced_forecast(self.usual_db or 0)
        anew = ChannelFilter.before_readings(model, forecast, self.hypotheses[0].filter.headings)
        return self._replace(hypotheses=[Hypothesis(None, anew, 1.0, 1.0)])

    def _updated(self, update: Callable[[ChannelFilter], tuple[ChannelFilter, float]]) -> "Belief":
        """Bayes's rule, with an `update` that gives a filter and its likelihood."""
        updated = [(one, *update(one.filter)) for one in self.hypotheses]
        total = sum(one.weight * likelihood for one, _, likelihood in updated)
        hypotheses = [
            Hypothesis(placement, heard, max(weight * likelihood / total, p.LEAST_WEIGHT**4), prior_weight)
            for (placement, _, weight, prior_weight), heard, likelihood in updated
        ]
        return self._replace(hypotheses=hypotheses)

    def _is_sure_of(self, models: Sequence[ChannelModel]) -> bool:
        return sum(one.weight for one in self.hypotheses if one.filter.model in models) > p.SURE

    def _weights(self) -> Weights | None:
        """The hypotheses' weights, with the components of each placement summed."""
        weights: dict[tuple[PlacementKey, ChannelModel], float] = defaultdict(float)
        for one in self.hypotheses:
            if one.placement:
                weights[one.placement.key, one.filter.model] += one.weight
        return weights if self.snapshot.placements else None

    def _to_continue(self, placement: Placement | None, model: ChannelModel) -> ChannelFilter | None:
        """A new track, or one whose filter has gone wrong, takes over the likeliest filter if it can."""
        ranked = sorted(self.hypotheses, key=lambda one: -one.weight)
        for one in ranked:
            is_own = one.filter.model is model and one.key == (placement.key if placement else None)
            if is_own and (one.weight > p.RESTART_RATIO * one.prior_weight or one.filter.age_s < p.YOUNG_S):
                return one.filter
        return ranked[0].filter if ranked and ranked[0].filter.model is model else None
