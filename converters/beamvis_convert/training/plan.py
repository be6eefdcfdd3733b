"""What a pipeline's trainer is given, and what it gives back."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import keras
import numpy as np

from beamvis.bundle.site import Site
from beamvis.survey import Capture, Survey
from beamvis.vision.architectures import AnyLayout
from beamvis.vision.view.aligner import SurveyedCamera

MIN_CAPTURES = 10  # Stage 2 needs so many captures that have a sweep and a position.
MIN_BOXES = 4  # Stage 1 needs so many boxes of each radio.
VALIDATION_EFFORT = 0.4  # A stage 2 that is only scored gets this share of the steps.


@dataclass(frozen=True)
class TrainingPlan:
    survey: Survey
    cameras: dict[str, SurveyedCamera | None]
    training: list[Capture]
    """The survey's captures, less those held out for validation."""
    rng: np.random.Generator
    effort: float
    """Scales the number of training steps."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The trainer adds each capture that it passes over, with the cause in a few words."""

    def steps(self, usual: int) -> int:
        return max(round(usual * self.effort), 4)

    def to_validate(self) -> "TrainingPlan":
        """The plan for the second, briefer stage 2, which is scored and then thrown away."""
        return replace(self, effort=self.effort * VALIDATION_EFFORT)

    def site(self, layout: AnyLayout, detection: dict[str, float] | None = None) -> Site:
        pairs, codebooks = self.survey.sweeps.pairs, self.survey.codebooks
        return Site(
            cameras=self.cameras, pairs=pairs, codebooks=codebooks, layout=layout, detection=detection or {}
        )


class Trained(NamedTuple):
    site: Site
    models: dict[str, keras.Model]
