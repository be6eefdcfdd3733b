"""Learning warnings from a drawn hall. The station is found by its colour, so no network is trained."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from beamvis.bundle.site import Site
from beamvis.codebook import Codebook
from beamvis.images import as_jpeg
from beamvis.selector import Selector
from beamvis.survey import Survey
from beamvis.survey.new_rows import NewCapture, Picture
from beamvis.survey.writer import SurveyWriter
from beamvis.vision.compact.layout import Region
from beamvis.vision.view.aligner import SurveyedCamera
from beamvis_convert.training.blockage.train import _timed_captures, with_warnings
from beamvis_convert.training.compact.architecture import make_layout
from beamvis_convert.training.view import align_survey
from hall.channel import sweep
from hall.site import Hall, HallCamera
from small_hall import SIZE, SmallHall

pytestmark = pytest.mark.slow

CORNER = SmallHall()
BESIDE = SmallHall(
    Hall(camera=HallCamera(origin=(3.9, 0.35, 2.7), target=(3.4, 4.2, 0.4), field_of_view_deg=95))
)
FPS, SECONDS = 7, 50
NETWORKS = {"predictor": lambda _: np.zeros(1, np.float32)}


class ByColour(Selector):
    def observe(self, frames):
        (frame,) = frames.values()
        _, _, blobs, _ = cv2.connectedComponentsWithStats(cv2.inRange(frame, (130, 0, 130), (255, 40, 255)))
        x, y, width, height, area = max(blobs[1:].tolist(), key=lambda blob: blob[4], default=[0] * 5)
        return self.observe_boxes({"camera": {"rx": (x, y, x + width, y + height + 3)} if area > 30 else {}})


def to_and_fro(low, high, speed, time_s):
    return high - abs((speed * time_s) % (2 * (high - low)) - (high - low))


def record(folder, hall):
    """As stock radios would: the pair that they chose, and a signal in whole dBm."""
    captures, rng = [], np.random.default_rng(0)
    for n in range(FPS * SECONDS):
        time_s = n / FPS
        station = to_and_fro(1.8, 5, 0.4, time_s), to_and_fro(4.6, 5.6, 0.15, time_s)
        people = [
            (to_and_fro(1.4, 5.4, 1.3, time_s), to_and_fro(1.6, 4, 0.23, time_s)),
            (to_and_fro(0.6, 1.4, 0.3, time_s), to_and_fro(3.5, 6.5, 1, time_s)),  # never in the way
        ]
        levels_db, _ = sweep(hall.hall, np.array([*station, 1]), 0, [np.array(at) for at in people], rng)
        picture = Picture(f"{n}.jpg", as_jpeg(hall.draw(people, [station]), SIZE[0], 95))
        signal = {"rx": round(np.nanmax(levels_db)) - 75}
        captures.append(NewCapture(f"c{n:03d}", "", time_s, {"camera": picture}, (0, None), signal))
    with SurveyWriter.creating(folder) as writer:
        writer.add(captures)
    return Survey.load(folder)


@pytest.fixture(scope="module")
def survey_of(tmp_path_factory):
    return cache(lambda hall: record(tmp_path_factory.mktemp("hall"), hall))


@pytest.fixture(scope="module")
def site(survey_of):
    """Only the station is known, so the access point must be placed from the fades alone."""
    survey = survey_of(CORNER)
    view = align_survey(replace(survey, captures=survey.captures[::40]), ["camera"])[1]["camera"].view
    region = Region(
        camera="camera", device="rx", centre=(160, 90), radius=160, radio_size=(12, 14), window=None
    )
    return Site(
        cameras={"camera": SurveyedCamera(size=SIZE, view=view)},
        pairs=[(0, None)],
        codebooks={"tx": Codebook.of_numbers([0])},
        layout=make_layout([region], [[160, 90]], tolerance=100),
    )


@pytest.fixture(autouse=True)
def by_colour(monkeypatch):
    monkeypatch.setattr("beamvis_convert.training.blockage.train.Selector", ByColour)


@pytest.mark.parametrize("hall", [CORNER, BESIDE], ids=["across the room", "beside the camera"])
def test_a_signal_alone_places_the_camera_and_the_access_point(site, survey_of, hall):
    learned = with_warnings(site, NETWORKS, survey_of(hall), seed=0)
    view, ends, figures = learned.warnings.view, learned.warnings.sightline.ends, learned.warnings.held_out
    assert view.viewpoint.pitch_deg == pytest.approx(hall.viewpoint.pitch_deg, abs=5)
    assert view.viewpoint.height_m == pytest.approx(hall.viewpoint.height_m, rel=0.15)
    assert np.hypot(*(ends["tx"].place_m - hall.from_camera(hall.hall.access_point[:2]))) < 1
    assert figures.blockages >= 14 and figures.foreseen > 0.85 and figures.timing_error_s <= 0.15
    assert figures.false_time < 0.03
    differs = cv2.absdiff(view.room_picture(), hall.room).max(axis=2) > 40
    assert not cv2.erode(differs.astype(np.uint8), np.ones((3, 3))).any()  # nobody is in it
    assert Site.model_validate_json(learned.model_dump_json()) == learned


def test_captures_that_a_daemon_added_seconds_apart_do_not_end_the_warnings(site, survey_of):
    survey = survey_of(CORNER)
    lone = [replace(c, name=f"lone-{c.name}", time_s=1000 + 35 * c.time_s) for c in survey.captures]
    lone += [replace(c, time_s=c.time_s + 1e6) for c in lone]
    grown = replace(survey, captures=[*survey.captures, *lone])
    assert _timed_captures(site, grown) == _timed_captures(site, survey)


def retimed(survey, change):
    return replace(survey, captures=[replace(c, time_s=change(c.time_s)) for c in survey.captures])


def with_other_frames(survey, frames_of):
    captures = survey.captures
    return replace(
        survey, captures=[replace(c, images=captures[frames_of(n)].images) for n, c in enumerate(captures)]
    )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda survey: retimed(survey, lambda _: None), "they need frames with times"),
        (lambda survey: retimed(survey, lambda s: 3.5 * s), "0.5 s apart; record with --rate 10"),
        (lambda survey: replace(survey, folder=survey.folder / "none"), "neither SNR nor signal"),
        (lambda survey: replace(survey, captures=survey.captures[:90]), "of the 10 blockages"),
        (lambda survey: with_other_frames(survey, lambda n: 0), "no camera shows"),
        (lambda survey: with_other_frames(survey, lambda n: (n * 5 // 4 + 9) % 350), "too poor to use"),
    ],
)
def test_a_survey_that_cannot_teach_warnings_says_why_and_spoils_nothing(site, survey_of, spoil, cause):
    learned = with_warnings(site, NETWORKS, spoil(survey_of(CORNER)), seed=0)
    assert cause in learned.about_warnings()
    assert learned == site.model_copy(update={"why_no_warnings": learned.why_no_warnings})
