"""Checking that an exported bundle answers as the full-precision models do."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

from beamvis.bundle.archive import Bundle
from beamvis.bundle.figures import Parity
from beamvis.bundle.manifest import Precision
from beamvis.bundle.site import Site
from beamvis.errors import BeamvisError
from beamvis.prediction import NEAR_TIE, Candidate, Detection, Prediction
from beamvis.selector import BeamSelector, Selector
from beamvis.vision.network import Network
from beamvis.vision.observer import Observation
from beamvis_convert.export.inputs import SelectorInput

MIN_AGREEMENT = 0.99
MIN_ANSWERED = 0.1  # Two selectors that always decline would agree, so this share must be answered.
SNR_TOLERANCE_DB = 0.5  # An error this small is below the accuracy of a radio's readings.
# Pairs this close may change places, since each is rounded to a step of up to 0.2 dB.
ORDER_TOLERANCE_DB = 0.4
RISK_TOLERANCE = 1.5  # At a shadow's edge, a fraction of a pixel changes the risk by this factor.
RANKED = 100  # The export's candidates are sought among this many of the reference's best pairs.


class ParityError(BeamvisError):
    """An export that does not behave like the models that it came from."""


def agree(reference: Prediction, exported: Prediction) -> bool:
    """Both decline, or the export's choice is the reference's or a near tie."""
    if not (reference.best and exported.best):
        return reference.best is exported.best
    best, chosen = reference.best, exported.best.pair
    return any(c.pair == chosen and _is_near_tie(c, best) for c in reference.candidates)


def snr_error_db(reference: Prediction, exported: Prediction) -> float:
    """The largest SNR error of the export's candidates; infinite if their order is wrong beyond a near
    tie."""
    by_pair = {candidate.pair: candidate for candidate in reference.candidates}
    error_db = 0.0
    for theirs, due in zip(exported.candidates, reference.candidates, strict=False):
        ours = by_pair.get(theirs.pair)
        if theirs.snr_db is None or due.snr_db is None:
            break
        if not ours or ours.snr_db is None or ours.snr_db < due.snr_db - ORDER_TOLERANCE_DB:
            return math.inf
        error_db = max(error_db, abs(theirs.snr_db - ours.snr_db))
    return error_db


def _is_near_tie(candidate: Candidate, best: Candidate) -> bool:
    if candidate.snr_db is None or best.snr_db is None:
        return candidate.probability >= NEAR_TIE * best.probability
    return candidate.snr_db >= best.snr_db - ORDER_TOLERANCE_DB


class Reference:
    """The full-precision models. Where their risk is near its limit, an export may answer or decline."""

    def __init__(self, site: Site, networks: Mapping[str, Network]) -> None:
        def with_limit(factor: float) -> Selector:
            snr = site.snr and site.snr.model_copy(update={"max_risk": site.snr.max_risk * factor})
            steps = [[(x / factor, y / factor) for x, y in step] for step in site.edge_steps]
            return Selector(site.model_copy(update={"snr": snr, "edge_steps": steps}), networks, top_k=RANKED)

        self.selector = with_limit(1)
        factors = (RISK_TOLERANCE, 1 / RISK_TOLERANCE) if site.snr or site.edge_steps else ()
        self._bounds = list(map(with_limit, factors))

    def allows(self, observation: Observation, expected: Prediction, exported: Prediction) -> bool:
        """Whether the export's prediction is acceptable. `expected` is what `self.selector` predicts."""
        bounds = (selector.choose(observation) for selector in self._bounds)
        return agree(expected, exported) or any(agree(bound, exported) for bound in bounds)


def check_parity(bundle: Bundle, networks: Mapping[str, Network], inputs: Iterable[SelectorInput]) -> Parity:
    """Run the bundle as a user would, beside the full-precision `networks`. Raises `ParityError`."""
    site = bundle.manifest.site
    exported, reference = BeamSelector(bundle), Reference(site, networks)
    # These three count the inputs of each kind: frames, or sets of boxes.
    tried, answered, failed = Counter[str](), Counter[str](), Counter[str]()
    blamed = Counter[int]()  # This counts the failures of each stage.
    score_error = position_error = snr_error = 0.0
    for given in inputs:
        # Boxes bypass stage 1 and would hide its errors, so each kind of input is judged apart.
        kind = "frames" if given.frames else "sets of boxes"
        observation = given.observe_with(reference.selector)
        expected = reference.selector.choose(observation)
        found, from_stage2 = given.predict_with(exported), exported.choose(observation)
        tried[kind] += 1
        answered[kind] += expected.best is not None
        error_db = snr_error_db(expected, from_stage2)
        if error_db > SNR_TOLERANCE_DB or not reference.allows(observation, expected, found):
            failed[kind] += 1
            stage2_holds = error_db <= SNR_TOLERANCE_DB and reference.allows(
                observation, expected, from_stage2
            )
            blamed[1 if stage2_holds else 2] += 1
        if math.isfinite(error_db):
            snr_error = max(snr_error, error_db)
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
        max_snr_error_db=snr_error if site.has_snr else None,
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
    """A detector that learned from wrong boxes fails too, and a finer precision would only hide that."""
    if not (finer := {"int8": "float16", "float16": "float32"}.get(precision)):
        remedy = "Reinstall TensorFlow"
    elif stage == 1:
        remedy = (
            "Check with `beamvis-convert label` that every box is on its radio, box more captures and train "
            f"again. If the boxes are right, export with --precision {finer}"
        )
    else:
        remedy = f"Export with --precision {finer}, or survey more positions and train again"
    return f"The fault is in stage {stage}. {remedy}"
