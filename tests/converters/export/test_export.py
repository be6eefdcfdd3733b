import numpy as np
import pytest

from beamvis import BeamSelector, Candidate, Prediction, Reason
from beamvis.bundle.runtime import LiteNetwork
from beamvis_convert.export import bundling as exporting
from beamvis_convert.export.parity import ParityError, agree, snr_error_db
from beamvis_convert.export.quantise import quantise
from beamvis_convert.training.int8 import round_to_int8
from beamvis_convert.training.networks import as_network, float_selector
from outside import keep

# The largest error allowed in a network's output, as a share of its range; and in a position, in pixels.
TOLERANCES = {"int8": (0.06, 0.5), "float16": (0.005, 0.05), "float32": (1e-4, 1e-3)}


@pytest.mark.usefixtures("few_inputs")
@pytest.mark.parametrize("precision", TOLERANCES)
def test_each_stage_and_the_whole_follow_full_precision(drawn_run, drawn_survey, precision):
    share, pixels = TOLERANCES[precision]
    bundle = keep(exporting.export(drawn_run, drawn_survey, precision), precision)
    for name, model in drawn_run.models.items():
        inputs = bundle.samples[name].inputs
        expected, network = np.asarray(model(inputs.astype(np.float32))), LiteNetwork(bundle.models[name])
        assert np.abs([network(x) for x in inputs] - expected).max() <= share * np.ptp(expected), name

    reference, exported = float_selector(drawn_run.site, drawn_run.models), BeamSelector(bundle)
    for capture in drawn_survey.captures[::3]:
        frames = drawn_survey.frames(capture, exported.cameras)
        ours, theirs = reference.predict(frames), exported.predict(frames)
        assert ours.best and agree(ours, theirs)
        assert theirs.best.snr_db == pytest.approx(ours.best.snr_db, abs=10 * share)
        for a, b in zip(ours.detections, theirs.detections, strict=True):
            assert (b.x, b.y) == pytest.approx((a.x, a.y), abs=pixels)
            assert b.score == pytest.approx(a.score, abs=share)
    parity = bundle.manifest.parity
    assert parity.agreement >= 0.99 and 0.6 < parity.answered / parity.cases < 0.9


@pytest.mark.parametrize(("stage", "dtype"), [(1, np.uint8), (2, np.float32)])
@pytest.mark.usefixtures("few_inputs")
def test_a_spoiled_quantisation_is_refused_and_its_stage_named(
    monkeypatch, drawn_run, drawn_survey, stage, dtype
):
    def miscalibrated(model, precision, examples):
        spoiled = [*examples, *(x.astype(np.float32) * 300 for x in examples)]  # a range far too wide
        return quantise(model, precision, spoiled if examples[0].dtype == dtype else examples)

    monkeypatch.setattr(exporting, "quantise", miscalibrated)
    with pytest.raises(ParityError, match=f"nothing was written.* stage {stage}.*--precision float16"):
        exporting.export(drawn_run, drawn_survey)


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [([], [], True), ([1], [], False), ([], [1], False), ([1, 2, 3], [2], True), ([1, 2, 3], [3], False)],
)
def test_agreement_allows_a_near_tie_and_no_more(ours, theirs, expected):
    def answer(beams):
        ranked = tuple(Candidate(beam, None, p) for beam, p in zip(beams, (0.5, 0.25, 0.24), strict=False))
        return Prediction(ranked, None if beams else Reason.NOT_SEEN, (), {})

    assert agree(answer(ours), answer(theirs)) is expected


@pytest.mark.parametrize(
    ("theirs", "error_db"),
    [
        ({1: 20.1, 2: 19.6}, 0.2),
        ({2: 19.8, 1: 19.7}, 0.3),
        ({1: 20, 3: 17}, np.inf),
        ({1: 20, 9: 19}, np.inf),
    ],
)
def test_parity_holds_the_leading_pairs_to_their_snr_and_their_order(theirs, error_db):
    def answer(snrs_db):
        return Prediction(
            tuple(Candidate(b, None, 0.1, snr_db=db) for b, db in snrs_db.items()), None, (), {}
        )

    assert snr_error_db(answer({1: 20, 2: 19.8, 3: 17}), answer(theirs)) == pytest.approx(error_db)


@pytest.mark.usefixtures("few_inputs")
def test_an_export_with_the_right_beams_and_the_wrong_snr_is_refused(drawn_run, drawn_survey):
    networks = {name: as_network(model) for name, model in drawn_run.models.items()}
    paths = drawn_run.site.paths
    higher = np.tile(np.float32([1 / paths.level_unit_db] + [0] * sum(paths.widths)), paths.count)
    originals = {**networks, "predictor": lambda inputs: networks["predictor"](inputs) + higher}
    with pytest.raises(ParityError, match="stage 2"):
        exporting.export(drawn_run, drawn_survey, originals=originals)


def test_compensated_rounding_is_on_the_int8_grid_and_beats_plain_rounding():
    rng = np.random.default_rng(0)
    inputs = np.maximum(rng.normal(size=(500, 2)) @ rng.normal(size=(2, 64)) + rng.normal(size=64), 0)
    kernel, bias = rng.normal(size=(64, 10)), rng.normal(size=10)
    rounded, new_bias = round_to_int8(kernel, bias, inputs)
    step = np.abs(rounded).max(axis=0) / 127
    assert rounded / step == pytest.approx(np.round(rounded / step), abs=1e-3)
    plain_error = inputs @ (np.round(kernel / step) * step - kernel)
    assert np.abs(inputs @ (rounded - kernel) + new_bias - bias).mean() < np.abs(plain_error).mean() / 3
