"""Holding an exported bundle to the full-precision models."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

from beamvis.bundle.archive import Bundle
from beamvis.bundle.figures import Parity
from beamvis.bundle.manifest import Precision
from beamvis.bundle.runtime import LiteNetwork
from beamvis.errors import BeamvisError
from beamvis.prediction import NEAR_TIE, Detection, Prediction
from beamvis.selector import BeamSelector, Selector
from beamvis.vision.network import PREDICTOR, Network
from beamvis_convert.export.inputs import SelectorInput

MIN_AGREEMENT = 0.99
MIN_ANSWERED = 0.1  # two selectors that always decline agree, and prove nothing


class ParityError(BeamvisError):
    """An export that does not behave like the models that it came from."""


def agree(reference: Prediction, exported: Prediction) -> bool:
    """Both decline, or the export's choice is the reference's or a near tie."""
    if not (reference.best and exported.best):
        return reference.best is exported.best
    least = NEAR_TIE * reference.best.probability
    return any(c.pair == exported.best.pair and c.probability >= least for c in reference.candidates)


def check_parity(bundle: Bundle, networks: Mapping[str, Network], inputs: Iterable[SelectorInput]) -> Parity:
    """Run the bundle as a user would, beside the full-precision `networks`. Raises `ParityError`."""
    site = bundle.manifest.site
    exported = BeamSelector(bundle)
    reference = Selector(site, networks, top_k=min(len(site.pairs), 100))
    stage2_only = Selector(site, {**networks, PREDICTOR: LiteNetwork(bundle.models[PREDICTOR])})
    tried, answered, failed = Counter[str](), Counter[str](), Counter[str]()  # by the kind of input
    blamed = Counter[int]()  # by stage
    score_error = position_error = 0.0
    for given in inputs:
        kind = "frames" if given.frames else "sets of boxes"  # judged apart, or boxes would flatter stage 1
        expected, found = given.predict_with(reference), given.predict_with(exported)
        tried[kind] += 1
        answered[kind] += expected.best is not None
        if not agree(expected, found):
            failed[kind] += 1
            blamed[1 if agree(expected, given.predict_with(stage2_only)) else 2] += 1
        for ours, theirs in _matches(expected, found):
            score_error = max(score_error, abs(ours.score - theirs.score))
            position_error = max(position_error, math.dist((ours.x, ours.y), (theirs.x, theirs.y)))

    for kind, count in tried.items():
        if answered[kind] < MIN_ANSWERED * count:
            raise ParityError(
                f"the full-precision models answer only {answered[kind]} of {count} {kind} from the survey, "
                "so nothing was written. Check the boxes, box more captures and train again"
            )
        if failed[kind] > (1 - MIN_AGREEMENT) * count + 1e-9:
            stage = blamed.most_common(1)[0][0]
            raise ParityError(
                f"the {bundle.manifest.precision} export agrees with the full-precision models on "
                f"{1 - failed[kind] / count:.1%} of {count} {kind}, and {MIN_AGREEMENT:.0%} is needed, so "
                f"nothing was written. {blame(bundle.manifest.precision, stage)}"
            )
    return Parity(
        cases=tried.total(),
        answered=answered.total(),
        agreement=1 - failed.total() / tried.total(),
        max_score_error=score_error,
        max_position_error_px=position_error,
    )


def _matches(expected: Prediction, found: Prediction) -> Iterable[tuple[Detection, Detection]]:
    """Each reference detection, with the export's detection of the same thing."""
    for ours in expected.detections:
        x0, y0, x1, y1 = ours.box
        for theirs in found.detections:
            same = (theirs.camera, theirs.device) == (ours.camera, ours.device)
            if same and x0 <= theirs.x <= x1 and y0 <= theirs.y <= y1:
                yield ours, theirs


def blame(precision: Precision, stage: int) -> str:
    more = "box more captures" if stage == 1 else "survey more positions"
    finer = {"int8": "float16", "float16": "float32"}.get(precision)
    remedy = (
        f"Export with --precision {finer}, or {more} and train again" if finer else "Reinstall TensorFlow"
    )
    return f"The fault is in stage {stage}. {remedy}"
