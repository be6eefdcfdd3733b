import json
import zipfile
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beamvis import BeamSelector, BeamvisError, sample
from beamvis.bundle.archive import MAX_BYTES, Bundle
from beamvis.files import replacing


def rewritten(path, change):
    with zipfile.ZipFile(sample.BUNDLE) as original:
        members = {name: original.read(name) for name in original.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def with_manifest(**fields):
    return lambda m: m.update({"manifest.json": json.dumps(json.loads(m["manifest.json"]) | fields)})


def test_a_bundle_survives_saving(tmp_path):
    (bundle := Bundle.load(sample.BUNDLE)).save(tmp_path / "copy")
    assert Bundle.load(tmp_path / "copy").identity == bundle.identity


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda m: m.update({"predictor.tflite": m["predictor.tflite"] + b"0"}),
            "predictor.tflite does not match",
        ),
        (lambda m: m.pop("detector-0.tflite"), "detector-0.tflite does not match"),
        (lambda m: m.update({"run.py": b""}), "run.py does not match"),
        (with_manifest(precision="float32"), "manifest.json does not match"),
        (with_manifest(format=99, site=None), "or earlier, found 99; upgrade"),
        (lambda m: m.pop("manifest.json"), "has no 'manifest.json'"),
        (lambda m: m.update(padding=bytes(MAX_BYTES)), "at most 256 MB .* unpacked"),
    ],
)
def test_an_altered_bundle_is_refused(tmp_path, change, message):
    with pytest.raises(BeamvisError, match=message):
        BeamSelector(rewritten(tmp_path / "b", change))


def test_a_missing_or_huge_file_is_refused(tmp_path):
    with pytest.raises(BeamvisError, match="No such file"):
        BeamSelector(tmp_path / "b")
    with (tmp_path / "b").open("wb") as file:
        file.truncate(2 * MAX_BYTES)
    with pytest.raises(BeamvisError, match="found 512 MB"):
        BeamSelector(tmp_path / "b")


@given(at=st.integers(-1200, 10**5), flip=st.integers(0, 255))
def test_any_damage_is_refused_or_harmless(tmp_path_factory, selector, at, flip):
    content = bytearray(sample.BUNDLE.read_bytes())
    content[at % len(content)] ^= flip
    (path := tmp_path_factory.getbasetemp() / "damaged").write_bytes(content if flip else content[:at])
    try:
        assert Bundle.load(path).identity == selector.bundle.identity
    except BeamvisError as error:
        assert str(path) in str(error)


def test_a_network_that_misses_its_known_answers_is_refused(selector):
    models = selector.bundle.models
    wrong = selector.bundle.samples["predictor"]._replace(
        outputs=selector.bundle.samples["predictor"].outputs[::-1]
    )
    with pytest.raises(BeamvisError, match="computes predictor wrongly"):
        BeamSelector(
            replace(selector.bundle, models=models, samples={**selector.bundle.samples, "predictor": wrong})
        )


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (target := tmp_path / "site.beamvis").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(target) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "old"
