"""From a run to a bundle."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamvis.bundle import Bundle, Manifest, Precision, Samples
from beamvis.runtime import Floats, LiteNetwork, Network
from beamvis.selector import Selector
from beamvis.site import Site
from beamvis.survey import Survey
from beamvis_convert.cases import Case, make_cases
from beamvis_convert.fitting import as_network
from beamvis_convert.parity import ParityError, check_parity
from beamvis_convert.progress import progress
from beamvis_convert.quantise import quantise
from beamvis_convert.run import Run

CALIBRATION_CASES, PARITY_CASES = 200, 500
MAX_CALIBRATION_BYTES = 128 * 2**20  # for each network
SAMPLES, MAX_SAMPLE_BYTES = 3, 100_000  # for each network, which always gets one


def export(run: Run, survey: Survey, precision: Precision = "int8") -> Bundle:
    """A bundle that has passed the parity check; raises `ParityError` for one that has not."""
    networks = {name: as_network(model) for name, model in run.models.items()}
    reference = Selector(run.site, networks)
    cases, total = make_cases(survey, reference, CALIBRATION_CASES, seed=0)
    examples = _overhear(run.site, networks, progress(cases, "Calibrating", total))
    models, samples = {}, {}
    for name, model in progress(run.models.items(), f"Converting to {precision}"):
        models[name] = quantise(model, precision, examples[name])
        count = max(min(SAMPLES, MAX_SAMPLE_BYTES // examples[name][0].nbytes), 1)
        inputs, network = np.stack(examples[name][:count]), LiteNetwork(models[name])
        samples[name] = Samples(inputs, np.stack([network(example) for example in inputs]))
    manifest = Manifest(precision=precision, networks=list(models), parity=None, site=run.site)
    bundle = Bundle(manifest, models, samples)
    cases, total = make_cases(survey, reference, PARITY_CASES, seed=1)
    parity = check_parity(bundle, networks, progress(cases, "Checking parity", total))
    return replace(bundle, manifest=manifest.model_copy(update={"parity": parity}))


def _overhear(
    site: Site, networks: Mapping[str, Network], cases: Iterable[Case]
) -> dict[str, list[NDArray[Any]]]:
    """What the selector itself feeds to each network, so that calibration cannot differ from service."""
    examples: dict[str, list[NDArray[Any]]] = {name: [] for name in networks}

    def tapped(name: str) -> Network:
        def network(example: NDArray[Any]) -> Floats:
            if len(examples[name]) * example.nbytes < MAX_CALIBRATION_BYTES:
                examples[name].append(example.copy())
            return networks[name](example)

        return network

    selector = Selector(site, {name: tapped(name) for name in networks})
    reasons = {str(case.put_to(selector).reason) for case in cases}
    if not all(examples.values()):
        raise ParityError(
            f"the full-precision models decline the survey's captures ({', '.join(sorted(reasons))}), so "
            "nothing was written. Export with the survey that they were trained on, or box more captures"
        )
    return examples
