"""From a run to a bundle."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamvis.bundle.archive import Bundle, KnownAnswers
from beamvis.bundle.manifest import Manifest, Precision, new_identity
from beamvis.bundle.runtime import LiteNetwork
from beamvis.bundle.site import Site
from beamvis.codebook import Codebook
from beamvis.errors import BundleError, SurveyError
from beamvis.prediction import ENDS, End
from beamvis.sampling import evenly_spaced
from beamvis.selector import Selector
from beamvis.survey import Survey
from beamvis.survey.reader import codebook_path
from beamvis.vision.network import PREDICTOR, Floats, Network
from beamvis_convert.export.example import examples
from beamvis_convert.export.inputs import SelectorInput, make_inputs
from beamvis_convert.export.parity import ParityError, blame, check_parity
from beamvis_convert.export.quantise import quantise
from beamvis_convert.progress import progress
from beamvis_convert.quiet import quiet
from beamvis_convert.training.found_boxes import with_boxes
from beamvis_convert.training.networks import as_networks
from beamvis_convert.training.run import Run

CALIBRATION_INPUTS = 200  # With half as many, int8 may clip stage 2 at the places that they miss.
PARITY_INPUTS = 500
MAX_CALIBRATION_BYTES = 64 * 2**20  # This limits each network's inputs, to 30 frames of `paper`.
# These limit each network's known answers. It always gets at least one.
SAMPLES, MAX_SAMPLE_BYTES = 3, 100_000
DECLINED = (
    "the full-precision models decline the survey's captures, so nothing was written. "
    "Export with the survey that they were trained on, or box more captures and train again"
)


def export(
    run: Run, survey: Survey, precision: Precision = "int8", originals: Mapping[str, Network] | None = None
) -> Bundle:
    """A bundle that has passed the parity check; raises `ParityError` for one that has not.

    It is held to the run's models, or to the `originals` that those were made from.
    """
    if not run.site.cameras_with_frames:  # The inputs are then boxes, which training may have chosen.
        survey = with_boxes(survey, run.found)
    networks = as_networks(run.models)
    reference = Selector(run.site.facing_ahead(), networks)
    inputs, total = make_inputs(survey, reference, CALIBRATION_INPUTS, seed=0)
    site = run.site.model_copy(
        update={"codebooks": run.site.codebooks | _changed_codebooks(run.site, survey)}
    )
    calibration = _record_network_inputs(reference.site, networks, progress(inputs, "Calibrating", total))
    if not (shown := examples(survey, reference)):
        raise ParityError(DECLINED)
    sampled = calibration
    # The examples of a site with warnings have no people in them, so the known answers use those.
    if site.warnings:
        sampled = _record_network_inputs(reference.site, networks, (one.given for one in shown))
    models, samples = {}, {}
    for name, model in progress(run.models.items(), f"Converting to {precision}"):
        models[name] = quantise(model, precision, calibration[name])
        try:
            samples[name] = _known_answers(models[name], sampled[name])
        except BundleError as error:
            stage = 2 if name == PREDICTOR else 1
            raise ParityError(f"{error}, so nothing was written. {blame(precision, stage)}") from None
    manifest = Manifest(
        identity=new_identity(site, models),
        precision=precision,
        networks=list(models),
        parity=None,
        example=shown[0].example,
        site=site,
    )
    bundle = Bundle(manifest, models, samples, shown[0].pictures)
    inputs, total = make_inputs(survey, reference, PARITY_INPUTS, seed=1)
    parity = check_parity(
        bundle.facing_ahead(), originals or networks, progress(inputs, "Checking parity", total)
    )
    return replace(bundle, manifest=manifest.model_copy(update={"parity": parity}))


def _changed_codebooks(site: Site, survey: Survey) -> dict[End, Codebook]:
    """The survey's codebook files that differ from those at training. The networks know only beam numbers."""
    changed = {}
    for end in site.codebooks:
        path = codebook_path(survey.folder, end)
        if not path.exists() or (codebook := Codebook.load(path)) == site.codebooks[end]:
            continue
        trained = {pair[ENDS.index(end)] for pair in site.pairs}
        if lacking := sorted(beam for beam in trained if beam is not None and beam not in codebook.weights):
            raise SurveyError(f"{path} lacks beam {lacking[0]}, which the run was trained on; train again")
        changed[end] = codebook
    return changed


def _record_network_inputs(
    site: Site, networks: Mapping[str, Network], inputs: Iterable[SelectorInput]
) -> dict[str, list[NDArray[Any]]]:
    """What the selector itself feeds to each network, so that calibration cannot differ from service."""
    recorded: dict[str, list[NDArray[Any]]] = {name: [] for name in networks}

    def tapped(name: str) -> Network:
        def network(example: NDArray[Any]) -> Floats:
            if len(recorded[name]) * example.nbytes < MAX_CALIBRATION_BYTES:
                recorded[name].append(example.copy())
            return networks[name](example)

        return network

    selector = Selector(site, {name: tapped(name) for name in networks})
    for given in inputs:
        given.predict_with(selector)
    if not all(recorded.values()):
        raise ParityError(DECLINED)
    return recorded


def _known_answers(model: bytes, recorded: Sequence[NDArray[Any]]) -> KnownAnswers:
    count = max(min(SAMPLES, MAX_SAMPLE_BYTES // recorded[0].nbytes), 1)
    with quiet():
        network = LiteNetwork(model)
    chosen = evenly_spaced(recorded, count)  # Inputs that follow one another may be of one frame.
    return KnownAnswers(np.stack(chosen), np.stack([network(example) for example in chosen]))
