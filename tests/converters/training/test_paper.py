import json

import h5py
import keras
import numpy as np
import pytest
from click.testing import CliRunner
from keras import layers

import drawn_site
from beamvis import BeamSelector, BeamvisError, Reason
from beamvis.evaluation.scoring import predict_captures, score
from beamvis.survey import Survey
from beamvis.vision.paper.layout import Grid
from beamvis_convert.cli import main
from beamvis_convert.export.bundling import export
from beamvis_convert.importers.keras_file import load_foreign
from beamvis_convert.training.networks import as_network
from beamvis_convert.training.paper import train as paper
from beamvis_convert.training.paper.convolutional import fully_convolutional
from beamvis_convert.training.paper.networks import QuickDropout, network
from beamvis_convert.training.paper.overlap import intersection_over_union
from beamvis_convert.training.run import Run
from beamvis_convert.training.train import train
from drawn_site import draw
from outside import keep

SMALL = Grid(size=(240, 135), window=(8, 8), stride=3, kept=16)


def chain(window, *body):
    model = keras.Sequential([keras.Input((*window, 3)), *body])
    rng = np.random.default_rng(0)
    model.set_weights([rng.uniform(0.5, 1.5, w.shape) if w.ndim == 1 else w for w in model.get_weights()])
    return model


def assert_equals_its_crops(classifier, grid, every=1):
    pixels = np.random.default_rng(1).random((*grid.size[::-1], 3), np.float32)
    whole = as_network(fully_convolutional(classifier, grid))(pixels)
    (width, height), stride = grid.window, grid.stride
    cells = list(np.ndindex(grid.shape))[::-every]
    crops = np.stack([pixels[r * stride :, c * stride :][:height, :width] for r, c in cells])
    np.testing.assert_allclose([whole[cell] for cell in cells], classifier(crops), rtol=1e-4, atol=1e-4)
    return whole.shape


@pytest.mark.parametrize(("stride", "shape"), [(2, (370, 495, 2)), (5, (148, 198, 2))])
def test_the_papers_network_equals_its_crops_on_both_grids(stride, shape):
    assert assert_equals_its_crops(network((12, 12, 3), 2), Grid(stride=stride), every=37) == shape


@pytest.mark.parametrize("stride", [1, 3, 4, 6])
@pytest.mark.parametrize(
    "make",
    [
        lambda: chain(
            (9, 14), layers.Flatten(), layers.Dense(5, "tanh"), layers.BatchNormalization(), layers.Dense(1)
        ),
        lambda: chain(
            (21, 19),
            *(
                layers.Conv2D(4, 3, use_bias=False),
                layers.BatchNormalization(),
                layers.LeakyReLU(),
                layers.MaxPooling2D(),
            ),
            *(
                layers.Conv2D(4, (3, 2)),
                layers.MaxPooling2D(3, 2),
                layers.Flatten(),
                layers.Dense(2),
                layers.Softmax(),
            ),
        ),
        lambda: chain(
            (20, 20),
            *(layers.Conv2D(4, 3, 2), layers.AveragePooling2D(2), layers.Conv2D(3, 2, dilation_rate=2)),
            *(layers.Conv2D(3, 1, padding="same"), layers.GlobalAveragePooling2D(), layers.Dense(2)),
        ),
    ],
)
def test_other_windows_and_layers_convert_exactly(make, stride):
    model = make()
    assert_equals_its_crops(model, Grid(size=(47, 40), window=model.input_shape[2:0:-1], stride=stride))


def test_a_padded_layer_is_refused_by_name():
    model = chain(
        (8, 8), layers.Conv2D(2, 3, padding="same", name="edges"), layers.Flatten(), layers.Dense(2)
    )
    with pytest.raises(BeamvisError, match=r"'edges' \(Conv2D\) cannot be converted exactly"):
        fully_convolutional(model, SMALL)


def test_iou_grows_a_rectangle_until_no_point_is_added():
    points = np.array([(x, y) for x in (4, 5, 6) for y in (4, 5, 6)] + [(15, 5)])
    truths = [np.array([[3.5, 3.5], [9.5, 6.5]]), np.array([[90.0, 90], [95, 95]])]
    assert intersection_over_union(points, truths) == [0.5, 0]


def save_as_keras2(model, path):
    """The layout and the settings of Keras 2.1's `model.save`, some of which Keras 3 refuses."""
    entries = []
    with h5py.File(path, "w") as file:
        weights = file.create_group("model_weights")
        weights.attrs["layer_names"] = [layer.name.encode() for layer in model.layers]
        for layer in model.layers:
            config = layer.get_config() | {
                "dtype": "float32",
                "kernel_initializer": {"config": {"dtype": "float32"}},
            }
            entries.append({"class_name": type(layer).__name__, "config": config})
            names = [f"{layer.name}/{name}:0" for name in ("kernel", "bias")[: len(layer.weights)]]
            (group := weights.create_group(layer.name)).attrs["weight_names"] = [
                name.encode() for name in names
            ]
            for name, values in zip(names, layer.get_weights(), strict=True):
                group[name] = values
        entries[0]["config"]["batch_input_shape"] = model.input_shape
        file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": entries}).encode()
        file.attrs["keras_version"] = weights.attrs["keras_version"] = b"2.1.6"


def users_classifier():
    """The paper's network as its users write it, in Keras's own layers."""
    return chain(
        (12, 12),
        layers.Conv2D(12, 5, activation="relu"),
        layers.Dropout(0.25),
        layers.MaxPooling2D(2),
        layers.Flatten(),
        layers.Dense(128, activation="relu"),
        layers.Dropout(0.5),
        layers.Dense(2, activation="softmax"),
    )


@pytest.mark.parametrize(
    "name", ["a.keras", "a.h5", "functional.keras", "functional.h5", "keras2.h5", "keras2.keras"]
)
def test_a_saved_model_loads_with_its_weights(tmp_path, name):
    model, crops = users_classifier(), np.random.default_rng(0).random((4, 12, 12, 3), np.float32)
    if name.startswith("functional"):
        x = given = keras.Input((12, 12, 3))
        for layer in users_classifier().layers:
            x = type(layer).from_config(layer.get_config())(x)
        model = keras.Model(given, x)
    (save_as_keras2 if "keras2" in name else keras.saving.save_model)(model, tmp_path / name)
    np.testing.assert_allclose(load_foreign(tmp_path / name)(crops), model(crops), atol=1e-6)


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_code_branches_and_other_files_are_refused(tmp_path, suffix):
    proof, path = str(tmp_path / "ran"), tmp_path / f"model{suffix}"
    code = layers.Lambda(lambda x: (open(proof, "w").close(), x)[1], output_shape=(8, 8, 3), name="mine")  # noqa: PTH123
    keras.Sequential([keras.Input((8, 8, 3)), code]).save(path)
    (tmp_path / "ran").unlink(missing_ok=True)
    with pytest.raises(BeamvisError, match=r"'mine' \(Lambda\) is not among"):
        load_foreign(path)
    assert not (tmp_path / "ran").exists()
    x = keras.Input((8, 8, 3))
    keras.Model(x, [layers.Dense(2)(x), layers.Dense(2, name="aside")(x)]).save(path)
    with pytest.raises(BeamvisError, match="does not follow the layer before"):
        load_foreign(path)
    path.write_text("weights")
    with pytest.raises(BeamvisError, match="expected a whole Keras model"):
        load_foreign(path)


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    return Survey.load(drawn_site.write_survey(tmp_path_factory.mktemp("paper"), count=30, cameras=["front"]))


def test_a_trained_pipeline_serves_behind_the_same_selector(monkeypatch, tmp_path, survey, few_inputs):
    monkeypatch.setattr(paper, "GRID", SMALL)
    train(survey, arch="paper", effort=0.13).save(tmp_path / "run")
    selector = BeamSelector(keep(export(Run.load(tmp_path / "run"), survey), "paper"))
    assert (
        score(list(predict_captures(selector, survey, survey.captures)), survey.sweeps).model.within_1db > 0.9
    )
    assert selector.site.detection["crop accuracy"] > 0.98 and selector.site.detection["mean IoU"] > 0.4
    radios = [("tx", (150, 160)), ("rx", (302, 90))]
    found = sorted(selector.predict(draw(radios)).detections, key=lambda detection: detection.x)
    assert [(d.device, pytest.approx((d.x, d.y), abs=6)) for d in found] == [(None, at) for _, at in radios]
    for present in ([], radios[:1], radios[1:]):
        assert selector.predict(draw(present)).reason is Reason.NOT_SEEN
    with pytest.raises(BeamvisError, match="needs frames"):
        selector.predict_from_boxes({})


@pytest.mark.slow
def test_models_from_elsewhere_are_exported_with_their_own_conventions(tmp_path, survey, few_inputs):
    """Hand-built: BGR from -1 to 1, antenna as class 0, and classes in reverse."""
    colour = layers.Conv2D(2, 1, activation="relu")
    detector = chain((8, 8), colour, layers.AveragePooling2D(2), layers.Flatten(), layers.Dense(2, "softmax"))
    tally = np.column_stack([np.ones(32), np.zeros(32)])
    detector.set_weights(
        [np.array([[[[1, -1], [0, 0], [-1, 1]]]]), np.array([-0.5, -0.5]), tally, np.array([-3, 0])]
    )
    predictor = keras.Sequential(
        [keras.Input((*SMALL.shape, 1)), layers.Flatten(), layers.Dense(15, "softmax")]
    )
    x = np.arange(SMALL.shape[1]) * 6 + 8
    votes = np.zeros((*SMALL.shape, 5, 3))
    votes -= np.where(x < 240, (np.arange(5)[:, None] - (x - 60) / 30) ** 2, 0).T[:, :, None].clip(0, 4)
    votes -= np.where(x > 240, (np.arange(3)[:, None] - (x - 300) / 50) ** 2, 0).T[:, None, :].clip(0, 4)
    predictor.set_weights([votes.reshape(-1, 15)[:, ::-1] / 4, np.zeros(15)])
    save_as_keras2(detector, tmp_path / "detector.h5")
    predictor.save(tmp_path / "predictor.keras")
    classes = [(n, *pair) for n, pair in enumerate(reversed(survey.sweeps.pairs))]
    drawn_site.write_table(tmp_path / "classes.csv", "class tx_beam rx_beam", classes)

    def run(*options):
        files = f"--detector {tmp_path}/detector.h5 --predictor {tmp_path}/predictor.keras"
        common = f"export {files} --survey {survey.folder} -o {tmp_path}/own.beamvis"
        options = *options, "--kept=16", "--color=bgr", "--pixel-range", "-1", "1", "--antenna-class=0"
        return CliRunner().invoke(main, [*common.split(), *options], catch_exceptions=False).output

    def accuracy(output):
        return float(output.split("\nbeamvis")[1].split("%")[0])

    assert "Check --frame-size, --stride and --camera" in run()
    grid = "--frame-size", "240x135", "--stride", "3"
    assert accuracy(run(*grid)) < 30
    output = run(*grid, "--classes", str(tmp_path / "classes.csv"))
    assert accuracy(output) > 80 and "cases agree" in output
    selector = BeamSelector(tmp_path / "own.beamvis")
    assert selector.predict(draw([("tx", (150, 160)), ("rx", (302, 90))])).best.pair == (59, 0)
    assert selector.predict(draw([])).reason is Reason.NOT_SEEN


def test_quick_dropout_drops_its_share_afresh_for_each_example_and_only_in_training():
    dropout, ones = QuickDropout(0.25), np.ones((2, 50, 50, 12), np.float32)
    first, second = (np.asarray(dropout(ones, training=True)) for _ in range(2))
    assert (np.mean(first == 0), first.mean()) == pytest.approx((0.25, 1), abs=0.02)
    assert (first != second).any() and (first[0] != first[1]).any()
    assert (np.asarray(dropout(ones)) == 1).all()
