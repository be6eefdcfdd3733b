import json
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from beamvis import BeamSelector, BeamvisError, Reason
from beamvis.bundle.archive import Bundle, _checksums
from beamvis.bundle.formats import FORMAT
from beamvis.evaluation.board import check
from beamvis.survey import Survey

RELEASED = Path(__file__).with_name("0.1.0")
ANSWERS = json.loads((RELEASED / "answers.json").read_text())
DRAWN = Survey.load(RELEASED / "drawn")
FRAME = DRAWN.frame(DRAWN.captures[0], "front")


def leaves(value):
    """Every number and text in a piece of JSON."""
    if isinstance(value, dict | list | tuple):
        return [
            leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in leaves(item)
        ]
    return [value]


@pytest.mark.parametrize("arch", ANSWERS)
def test_a_bundle_gives_its_known_beams(arch):
    selector, known = BeamSelector(RELEASED / f"{arch}.beamvis"), ANSWERS[arch]
    for capture in DRAWN.captures:
        prediction = selector.predict(DRAWN.frame(capture, "front"))
        tied = [
            list(c.pair) for c in prediction.candidates if c.probability > 0.8 * prediction.best.probability
        ]
        assert known["beams"][capture.name] in tied  # runtimes round apart
    first = selector.predict(FRAME).as_dict()
    tolerance = {"compact": 0.25, "paper": 5}[arch]  # px. In `paper`, one crop more or less moves a cluster
    assert leaves(first["detections"]) == pytest.approx(leaves(known["first"]["detections"]), abs=tolerance)
    assert "as at export" in check(RELEASED / f"{arch}.beamvis")[-1][1]


@pytest.mark.parametrize("arch", ANSWERS)
def test_a_bundle_opens_whole_and_keeps_its_identity_in_the_present_format(tmp_path, arch):
    old = Bundle.load(RELEASED / f"{arch}.beamvis")
    old.save(tmp_path / "new.beamvis")
    new = Bundle.load(tmp_path / "new.beamvis")
    assert (old.stored_format, new.stored_format) == (1, FORMAT)
    assert old.identity == new.identity == ANSWERS[arch]["identity"] and old.manifest == new.manifest
    stored = json.loads(zipfile.ZipFile(RELEASED / f"{arch}.beamvis").read("manifest.json"))
    assert not Counter(leaves(stored | {"format": FORMAT})) - Counter(
        leaves(new.manifest.model_dump(mode="json"))
    )


def edited(tmp_path, change):
    """The compact bundle in the present format, with its manifest changed."""
    Bundle.load(RELEASED / "compact.beamvis").save(path := tmp_path / "edited.beamvis")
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
