import csv
import json
import zipfile
from collections import Counter

import pytest

from beamvis import BeamSelector, BeamTracker, BeamvisError, Reason
from beamvis.bundle.archive import Bundle, _checksums
from beamvis.bundle.formats import FORMAT
from beamvis.evaluation.board import check
from releases import COMPACT, STORED, WARNING

FRAME = COMPACT.frames()["c000"]


def leaves(value):
    """Every number and text in a piece of JSON."""
    if isinstance(value, dict | list | tuple):
        return [
            leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in leaves(item)
        ]
    return [value]


@pytest.mark.parametrize("stored", STORED, ids=str)
def test_a_bundle_gives_its_known_beams(stored):
    selector, known = BeamSelector(stored.bundle), stored.answers()
    predictions = {name: selector.predict(frame) for name, frame in stored.frames().items()}
    for name, prediction in predictions.items():
        tied = [
            list(c.pair) for c in prediction.candidates if c.probability > 0.8 * prediction.best.probability
        ]
        assert known["beams"][name] in tied  # runtimes round apart
    first = next(iter(predictions.values())).as_dict()
    tolerance_px = {"compact": 0.25, "paper": 5}[stored.arch]  # in `paper`, one more crop moves a cluster
    assert leaves(first["detections"]) == pytest.approx(
        leaves(known["first"]["detections"]), abs=tolerance_px
    )
    assert "as at export" in check(stored.bundle)[-1][1]


def test_a_bundle_expects_its_known_snr():
    selector = BeamSelector(WARNING.bundle)
    snr_db = {name: selector.predict(frame).best.snr_db for name, frame in WARNING.frames().items()}
    assert snr_db == pytest.approx(WARNING.answers()["snr_db"], abs=0.5)  # two steps of the int8 output


def test_a_bundle_warns_of_a_blockage_before_it_begins():
    """The path is clear at first, and then somebody steps into it."""
    tracker, frames = BeamTracker(BeamSelector(WARNING.bundle)), WARNING.frames()
    with (WARNING.survey().folder / "truth.csv").open() as file:
        onset = next(n for n, row in enumerate(csv.DictReader(file)) if float(row["blocked_db"]) >= 10)
    warnings = []
    for capture in WARNING.survey().captures[:onset]:
        tracker.see(frames[capture.name], capture.time_s)
        warnings.append(tracker.blockage(capture.time_s))
    assert not any(warnings[: onset // 2])
    assert any(warning and warning.in_s > 0 for warning in warnings)


@pytest.mark.parametrize("stored", STORED, ids=str)
def test_a_bundle_opens_whole_and_keeps_its_identity_in_the_present_format(tmp_path, stored):
    old = Bundle.load(stored.bundle)
    old.save(tmp_path / "new.beamvis")
    new = Bundle.load(tmp_path / "new.beamvis")
    assert (old.stored_format, new.stored_format) == (stored.format, FORMAT)
    assert old.identity == new.identity == stored.answers()["identity"] and old.manifest == new.manifest
    manifest = json.loads(zipfile.ZipFile(stored.bundle).read("manifest.json"))
    # The oldest pydantic that is supported breaks Base64 into lines, which means the same.
    written = json.loads(new.manifest.model_dump_json().replace("\\n", ""))
    assert not Counter(leaves(manifest | {"format": FORMAT})) - Counter(leaves(written))


def edited(tmp_path, change):
    """The first release's compact bundle in the present format, with its manifest changed."""
    Bundle.load(COMPACT.bundle).save(path := tmp_path / "edited.beamvis")
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist() if name != "checksums.json"}
    change(manifest := json.loads(members["manifest.json"]))
    members["manifest.json"] = json.dumps(manifest).encode()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**members, "checksums.json": json.dumps(_checksums(members))}.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "place",
    [
        lambda manifest: manifest,
        lambda manifest: manifest["site"]["layout"]["regions"][0]["window"],
        lambda manifest: manifest["site"]["codebooks"]["tx"]["beams"][0],
    ],
)
def test_an_unknown_field_is_refused_and_not_dropped(tmp_path, place):
    with pytest.raises(BeamvisError, match="novelty: no such key"):
        BeamSelector(edited(tmp_path, lambda manifest: place(manifest).update(novelty=1)))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda site: site["layout"]["voting"].update(found_score=0.999), Reason.NOT_SEEN),
        (lambda site: site["layout"]["voting"].update(stride_px=40), Reason.AMBIGUOUS),
        (
            lambda site: site["cameras"]["front"]["view"].update(min_intact_share=1.1, still_share=1.1),
            Reason.VIEW_CHANGED,
        ),
    ],
)
def test_a_bundle_means_what_its_own_manifest_says(tmp_path, change, reason):
    selector = BeamSelector(edited(tmp_path, lambda manifest: change(manifest["site"])))
    assert selector.predict(FRAME).reason is reason
