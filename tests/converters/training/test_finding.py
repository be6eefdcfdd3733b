"""Finding the station with no boxes, in the hall at a thumbnail's size and from a detector's boxes."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from beamvis import BeamSelector
from beamvis.errors import SurveyError
from beamvis.images import read_image
from beamvis.survey import Capture, Survey
from beamvis.survey.sweeps import Sweeps
from beamvis.survey.writer import SurveyWriter
from beamvis_convert.cli import main
from beamvis_convert.training.finding.station import _in_stretches, default_station, find_station
from beamvis_convert.training.found_boxes import TABLE, contact_sheet, load_found, with_boxes
from hall.routes import walk
from small_hall import SmallHall
from true_map import HALL, NUMBERS, PAIRS, boxes, route, snrs_db

SECONDS, STEP = 60, 4  # That is five captures a second.
ROUTE, ELSEWHERE = (route(SECONDS, seed)[::STEP] for seed in (1, 2))
WALKS = [walk(HALL, SECONDS * 20, np.random.default_rng(seed))[::STEP] for seed in (3, 4)]
NAMES = [f"c{n:03d}" for n in range(len(ROUTE))]
SMALL = SmallHall()


@cache
def sweeps(stands_still=False):
    rng, places = np.random.default_rng(0), ROUTE[:1].repeat(len(ROUTE), axis=0) if stands_still else ROUTE
    return [
        snrs_db(at, people=people) + rng.normal(0, 1, len(PAIRS))
        for at, *people in zip(places, *WALKS, strict=True)
    ]


def make_survey(captures, swept=None, has_snr=True):
    swept = [one if has_snr else 1.0 * (one == one.max()) for one in swept or sweeps()]
    return Survey(
        Path("unsaved"), captures, Sweeps(PAIRS, dict(zip(NAMES, swept, strict=True)), has_snr), NUMBERS
    )


def film(folder, draw):
    captures = []
    for n, name in enumerate(NAMES):
        cv2.imwrite(str(path := folder / f"{name}.png"), draw(n))
        captures.append(Capture(name, f"g{n // 50}", n * STEP / 20, {"corner": path}))
    return captures


def people(n):
    return [one[n] for one in WALKS]


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    return film(tmp_path_factory.mktemp("filmed"), lambda n: SMALL.draw(people(n), [ROUTE[n]]))


def detected(*routes):
    return [
        Capture(name, f"g{n // 50}", n * STEP / 20, unknown={"top": sorted(boxes(*places)["top"]["rx"])})
        for n, (name, *places) in enumerate(zip(NAMES, *routes, strict=True))
    ]


@pytest.mark.parametrize("has_snr", [True, False])
def test_one_part_of_the_station_is_found_among_people(filmed, has_snr):
    survey = make_survey(filmed, has_snr=has_snr)
    found, _ = find_station(survey, ["corner"], "rx")
    offsets = []
    for name, cameras in found.items():
        radio = SMALL.box(ROUTE[NAMES.index(name)])
        centre = np.reshape(cameras["corner"]["rx"], (2, 2)).mean(axis=0)
        offsets.append((centre - radio.mean(axis=0)) / np.ptp(radio, axis=0))
    assert len(found) > 150 and np.abs(offsets - np.median(offsets, axis=0)).max() < 0.8
    assert abs(np.median(offsets, axis=0)[0]) < 0.4
    assert contact_sheet(survey, found).shape == (512, 1280, 3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda captures: make_survey(captures, sweeps(stands_still=True)), "it stood still"),
        (
            lambda captures: make_survey(captures, list(np.random.default_rng(0).permutation(sweeps()))),
            "unrelated",
        ),
        (lambda captures: make_survey(captures, [snrs_db(at) for at in ELSEWHERE]), "nothing that moves"),
        (lambda captures: make_survey([replace(one, time_s=None) for one in captures]), "no times"),
        (lambda captures: make_survey(captures[:20]), "takes 40 captures"),
        (
            lambda captures: make_survey([replace(c, images=captures[0].images) for c in captures]),
            "nothing moves",
        ),
    ],
)
def test_a_survey_in_which_nothing_goes_with_the_sweeps_is_refused_with_its_cause(filmed, change, cause):
    with pytest.raises(SurveyError, match=rf"(?s){cause}.*beamvis-convert label"):
        find_station(change(filmed), ["corner"], "rx")


def test_neither_a_person_nor_its_deep_shadow_is_taken_for_a_station_out_of_view(tmp_path):
    tiles = cv2.resize(np.random.default_rng(0).uniform(0.8, 1.2, (45, 80)), (320, 180))[:, :, None]

    def draw(n):
        shade = np.ones((180, 320, 1))
        cv2.circle(shade, SMALL.box(ROUTE[n]).mean(axis=0).astype(int).tolist(), 9, [0.4], cv2.FILLED)
        return np.clip(SMALL.draw(people(n)) * tiles * shade, 0, 255).astype(np.uint8)

    with pytest.raises(SurveyError, match="out of view"):
        find_station(make_survey(film(tmp_path, draw)), ["corner"], "rx")


def test_a_camera_that_does_not_show_the_station_is_left_out_beside_one_that_does(filmed, capsys):
    captures = [replace(one, images={**one.images, "wall": filmed[0].images["corner"]}) for one in filmed]
    found, cameras = find_station(make_survey(captures), ["corner", "wall"], "rx")
    assert cameras == ["corner"] and found and "camera wall, since nothing moves" in capsys.readouterr().err


def test_drawn_boxes_win(filmed):
    drawn = {"corner": {"rx": (1.0, 2.0, 30.0, 40.0)}}

    def with_drawn(count):
        return make_survey([replace(one, boxes=drawn) for one in filmed[:count]] + filmed[count:])

    assert find_station(with_drawn(4), ["corner"], "rx") == ({}, ["corner"])
    found, _ = find_station(survey := with_drawn(3), ["corner"], "rx")
    assert found and [one.boxes for one in with_boxes(survey, found).captures[:3]] == [drawn] * 3


def test_the_station_is_chosen_among_a_detectors_boxes_and_none_if_it_is_not_among_them():
    found, _ = find_station(make_survey(detected(ROUTE, ELSEWHERE, *WALKS)), ["top"], "rx")
    are_right = [found[name] == boxes(at) for name, at in zip(NAMES, ROUTE, strict=True) if name in found]
    assert len(found) > 0.9 * len(NAMES) and np.mean(are_right) > 0.93
    with pytest.raises(SurveyError, match="nothing that moves"):
        find_station(make_survey(detected(ELSEWHERE, *WALKS)), ["top"], "rx")


@pytest.mark.parametrize(("steering", "station"), [(["tx"], "rx"), (["rx"], "tx"), (["tx", "rx"], "rx")])
def test_the_station_is_the_end_that_does_not_steer(steering, station):
    assert default_station(replace(make_survey([]), codebooks=dict.fromkeys(steering))) == station


def save(folder, captures):
    """With only the winners of tx."""
    folder.mkdir()
    winners = [PAIRS[sweep.argmax()][0] for sweep in sweeps()]
    tables = {
        "captures": ["capture,group,time_s", *(f"{c.name},{c.group},{c.time_s}" for c in captures)],
        "sweeps": ["capture,tx_beam", *(f"{name},{beam}" for name, beam in zip(NAMES, winners, strict=True))],
        "boxes": ["capture,camera,device,x0,y0,x1,y1"],
    }
    for one in captures:
        tables["boxes"] += [f"{one.name},top,Unknown,{','.join(map(str, box))}" for box in one.unknown["top"]]
    for name, lines in tables.items():
        (folder / f"{name}.csv").write_text("\n".join(lines))
    return folder


def test_labelling_a_frame_keeps_its_detections(tmp_path):
    writer = SurveyWriter(folder := save(tmp_path / "survey", captures := detected(ROUTE, ELSEWHERE)))
    writer.set_boxes({("c000", "top"): {"rx": (1, 2, 30, 40)}})
    first = Survey.load(folder).captures[0]
    assert first.boxes == {"top": {"rx": (1, 2, 30, 40)}} and first.unknown == captures[0].unknown
    writer.unlabel("c000", "top")
    assert Survey.load(folder).captures == captures


@pytest.mark.usefixtures("few_inputs")
def test_build_goes_from_a_detectors_boxes_to_a_bundle_and_its_report(tmp_path, monkeypatch):
    monkeypatch.setattr("beamvis_convert.training.compact.predictor.STEPS", 800)
    folder = save(tmp_path / "survey", detected(ROUTE, *WALKS))
    done = CliRunner().invoke(main, ["build", str(folder), "-o", str(tmp_path / "site.beamvis")])
    assert done.exit_code == 0, done.output
    selector = BeamSelector(tmp_path / "site.beamvis")
    errors = [
        abs(best.tx_beam - PAIRS[snrs_db(at).argmax()][0])
        for at in route(SECONDS, 1)[STEP // 2 :: STEP]
        if (best := selector.predict_from_boxes(boxes(at)).best)
    ]
    assert len(errors) > 280 and np.mean(np.less_equal(errors, 1)) > 0.95
    assert "held out of training" in (tmp_path / "site-report.html").read_text()
    assert len(load_found(tmp_path / "site-run")) > 250 and (tmp_path / "site-run" / TABLE).exists()


def test_a_run_keeps_the_found_boxes_and_their_contact_sheet(tmp_path, filmed, drawn_run):
    found = {"c001": {"corner": {"rx": (10.0, 20.0, 30.0, 45.5)}}}
    run = replace(drawn_run, found=found, sheet=contact_sheet(make_survey(filmed), found))
    run.save(tmp_path / "run")
    run.save(tmp_path / "run")
    assert type(run).load(tmp_path / "run").found == found
    assert read_image(tmp_path / "run/station.jpg").shape == (128, 1280, 3)


def test_a_companion_among_a_detectors_boxes_is_not_mixed_up_with_the_station():
    beside = np.add(ROUTE, (1, 0))
    with pytest.raises(SurveyError, match="two separate things"):
        find_station(make_survey(detected(ROUTE, beside, WALKS[0])), ["top"], "rx")


def test_a_detectors_boxes_never_make_a_drawn_radio_hidden_or_overrule_a_drawn_station(filmed):
    def survey(end, box_at):
        captures = [
            replace(
                one,
                images={"top": filmed[0].images["corner"]},
                boxes={"top": {end: box_at(n)}} if n % 15 == 0 else {},
            )
            for n, one in enumerate(detected(ROUTE, *WALKS))
        ]
        return make_survey(captures)

    with_peer = survey("tx", lambda n: (300, 10, 330, 40))
    found, _ = find_station(with_peer, ["top"], default_station(with_peer))
    labelled = [one.boxes["top"] for one in with_boxes(with_peer, found).captures if one.boxes]
    assert len(labelled) > 15 and all(own.keys() == {"tx", "rx"} for own in labelled)
    with_station = survey("tx", lambda n: boxes(ROUTE[n])["top"]["rx"])
    assert find_station(with_station, ["top"], default_station(with_station)) == ({}, ["top"])


def test_a_long_survey_is_searched_in_stretches():
    captures = [Capture(str(n), "", n / 10) for n in range(54_000)]
    times_s = [capture.time_s for capture in _in_stretches(captures)]
    assert len(times_s) == 1200 and np.median(np.diff(times_s)) < 0.25 and times_s[-1] > 5390
