"""Fitting one view's warnings to a survey's fades, and judging them on fades that they have not met."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from beamvis.bundle.blockage import Warnings
from beamvis.bundle.figures import WarningScore
from beamvis.bundle.site import Site
from beamvis.evaluation.blockage.fades import Fades, usual_interval_s
from beamvis.evaluation.blockage.foresight import judge, warnings_over
from beamvis.evaluation.scoring import Outcome
from beamvis.selector import Selector
from beamvis.vision.compact.layout import CompactLayout
from beamvis.vision.network import Network
from beamvis.vision.people.layout import WatchedView
from beamvis_convert.progress import progress
from beamvis_convert.training.blockage.sightline import FadeEvidence, fit_sightline

FOLDS = 4


class Fitter:
    def __init__(
        self,
        site: Site,
        networks: Mapping[str, Network],
        view: WatchedView,
        outcomes: Sequence[Outcome],
        fades: Fades,
        seed: int,
    ) -> None:
        assert isinstance(site.layout, CompactLayout)
        self._site, self._networks, self._view = site, networks, view
        self._outcomes, self._fades, self._seed = outcomes, fades, seed
        regions = [region for region in site.layout.regions if region.camera == view.camera]
        self._fixed_px = {r.device: view.zoom * np.array(r.centre) for r in regions if r.is_fixed}
        self._evidence = dict(self._gather_evidence())

    def fit(self, moments: Iterable[int]) -> Warnings | None:
        """`None` if nobody was seen at any blockage among those moments."""
        evidence = [self._evidence[at] for at in moments if at in self._evidence]
        if not any(moment.is_blocked and len(moment.people_m) for moment in evidence):
            return None
        interval_s = usual_interval_s(self._fades.times_s)
        sightline = fit_sightline(self._view.viewpoint, self._fixed_px, evidence, interval_s, self._seed)
        return Warnings(view=self._view, sightline=sightline)

    def cross_validate(self) -> WarningScore:
        """The survey is cut between blockages, and each part is played with a fit to the other parts."""
        onsets, moments = self._fades.onsets(), np.arange(len(self._outcomes))
        firsts = np.arange(1, FOLDS) * len(onsets) // FOLDS
        in_s = []
        for part in progress(
            np.split(moments, (onsets[firsts - 1] + onsets[firsts]) // 2), "Placing the link"
        ):
            site = self._site.model_copy(update={"warnings": self.fit(np.setdiff1d(moments, part))})
            in_s.append(warnings_over(Selector(site, self._networks), [self._outcomes[at] for at in part]))
        figures = judge(self._fades, np.concatenate(in_s))
        assert figures
        return figures

    def _gather_evidence(self) -> Iterator[tuple[int, FadeEvidence]]:
        """The number and evidence of each measured moment at which every moving radio is seen exactly
        once."""
        view, fades, is_blocked = self._view, self._fades, self._fades.is_blocked
        for at in np.flatnonzero(~np.isnan(fades.depths_db)).tolist():
            observation = self._outcomes[at].observation
            assert observation and isinstance(observation.findings, Mapping)
            seen = {end: observation.findings.get((view.camera, end), ()) for end in view.station_shapes}
            if observation.walkers and all(len(centres) == 1 for centres in seen.values()):
                stations_px = {end: view.zoom * np.array(centres[0]) for end, centres in seen.items()}
                people_m = observation.walkers.at(fades.times_s[at]).places_m
                yield at, FadeEvidence(bool(is_blocked[at]), people_m, stations_px)
