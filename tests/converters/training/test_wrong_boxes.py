from dataclasses import replace

import cv2
import numpy as np
import pytest

from beamvis.errors import SurveyError
from beamvis.survey import Survey
from beamvis.survey.writer import SurveyWriter
from beamvis_convert.labelling.answers import UNANSWERED, change_answers
from beamvis_convert.training import train
from beamvis_convert.training.label_notes import Answers
from beamvis_convert.training.wrong_boxes import without_wrong_boxes
from drawn_site import write_survey
from hall import surveys
from hall.play import perform
from hall.site import Hall
from releases import WARNING

POSTER = (400, 200, 416, 216)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """Both radios move."""
    return Survey.load(write_survey(tmp_path_factory.mktemp("drawn"), count=20, cameras=["front"]))


@pytest.fixture(scope="module")
def hall():
    """The transmitter is fixed, the camera sways, and people walk about."""
    return WARNING.survey()


@pytest.fixture(scope="module")
def rails(room):
    """The markers are identical, and the light changes in strength and tint."""
    return replace(room, captures=room.captures[::4])


def reboxed(survey, names, change):
    """`change` is from a frame's boxes to some new ones."""
    (camera,) = survey.cameras
    captures = [
        replace(c, boxes={camera: c.boxes[camera] | change(c.boxes[camera])}) if c.name in names else c
        for c in survey.captures
    ]
    return replace(survey, captures=captures)


def some(survey, count):
    return {capture.name for capture in survey.captures[1::2][:count]}


@pytest.mark.parametrize("site", ["drawn", "hall", "rails"])
def test_right_boxes_are_not_questioned(request, capsys, site):
    survey = request.getfixturevalue(site)
    assert without_wrong_boxes(survey, survey.cameras) == (survey, {})
    assert not capsys.readouterr().err


@pytest.mark.parametrize("count", [1, 7])
@pytest.mark.parametrize(("site", "device"), [("drawn", "rx"), ("hall", "tx")], ids=["moving", "fixed"])
def test_boxes_on_a_poster_are_named_and_left_out(request, capsys, site, device, count):
    survey = request.getfixturevalue(site)
    wrong = some(survey, count)
    kept, causes = without_wrong_boxes(reboxed(survey, wrong, lambda _: {device: POSTER}), survey.cameras)
    assert causes.keys() == wrong == {capture.name for capture in kept.captures if not capture.boxes}
    told = capsys.readouterr().err
    assert ", ".join(sorted(wrong)) in told and f"the {device} box" in told


def test_swapped_radios_disagree_with_the_sweeps_even_with_identical_markers(rails):
    wrong = some(rails, 1)
    swapped = reboxed(rails, wrong, lambda boxes: {"tx": boxes["rx"], "rx": boxes["tx"]})
    _, causes = without_wrong_boxes(swapped, rails.cameras)
    assert causes.keys() == wrong and all("sweeps" in cause for cause in causes.values())


@pytest.mark.parametrize("count", [10, 14])
def test_it_stops_if_the_right_boxes_are_no_clear_majority(drawn, count):
    wrong = {capture.name for capture in drawn.captures[:count]}
    with pytest.raises(SurveyError, match="rx boxes from camera front are not all on the same thing"):
        without_wrong_boxes(reboxed(drawn, wrong, lambda _: {"rx": POSTER}), ["front"])


def test_a_radio_that_nobody_was_asked_about_is_not_taken_to_be_hidden(tmp_path):
    survey = Survey.load(write_survey(tmp_path, count=3, cameras=["front"], boxed=0))
    for name, boxes in {"c000": {"tx": POSTER}, "c001": {"tx": POSTER, "rx": None}}.items():
        change_answers(survey, (name, "front"), UNANSWERED, Answers(boxes=boxes, is_labelled=True), ["tx"])
    assert without_wrong_boxes(Survey.load(tmp_path), ["front"])[1] == {}

    SurveyWriter(tmp_path).set_boxes({("c002", "front"): {"rx": POSTER}})
    assert list(without_wrong_boxes(Survey.load(tmp_path), ["front"])[1]) == ["c000"]


def test_the_trainer_is_not_given_the_wrong_boxes(drawn, monkeypatch):
    def stop(plan):
        raise InterruptedError(plan)

    monkeypatch.setitem(train.TRAINERS, "compact", stop)
    wrong = some(drawn, 7)
    with pytest.raises(InterruptedError) as stopped:
        train.train(reboxed(drawn, wrong, lambda _: {"rx": POSTER}))
    (plan,) = stopped.value.args
    assert plan.left_out.keys() == wrong == {c.name for c in plan.survey.captures if not c.boxes}


def test_a_radio_that_is_faint_in_grey_is_not_taken_for_the_floor(tmp_path):
    def in_grey(moment):
        return moment._replace(frame=cv2.cvtColor(moment.frame, cv2.COLOR_BGR2GRAY))

    route = np.linspace((1.5, 4), (5.5, 5), 8)
    moments = perform(Hall(), route, walks=[], rng=np.random.default_rng(0))
    surveys.write_survey(tmp_path / "grey", map(in_grey, moments), boxed=None)
    assert without_wrong_boxes(Survey.load(tmp_path / "grey"), ["corner"])[1] == {}
