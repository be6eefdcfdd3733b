from dataclasses import replace

import cv2
import numpy as np
import pytest

import drawn_site
from beamvis import BeamSelector, BeamTracker, BeamvisError, Reason
from beamvis.evaluation.scoring import predict_captures, score
from beamvis.prediction import ENDS
from beamvis.survey import Capture, Survey
from beamvis.vision.compact.layout import Region
from beamvis_convert.export.bundling import export
from beamvis_convert.training.compact.positions import Positions
from beamvis_convert.training.compact.regions import plan_regions
from beamvis_convert.training.compact.train import train_compact
from beamvis_convert.training.networks import float_selector
from beamvis_convert.training.plan import TrainingPlan
from beamvis_convert.training.split import hold_out
from beamvis_convert.training.train import train
from beamvis_convert.training.view import align_survey
from disturbances import carry, move
from drawn_site import draw, write_survey

RADIOS = [("tx", (150, 160)), ("rx", (302, 90))]
BEST = (59, 0)


@pytest.fixture(scope="module")
def drawn(drawn_bundle):
    return BeamSelector(drawn_bundle)


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return Survey.load(write_survey(tmp_path_factory.mktemp("unseen"), count=50, seed=1))


def scored(selector, survey):
    return score(list(predict_captures(selector, survey, survey.captures)), survey.sweeps)


def test_a_partly_boxed_survey_generalises_to_unseen_positions(drawn, unseen):
    result = scored(drawn, unseen)
    assert result.from_frames == 50 and result.model.within_1db >= 0.94 and result.fixed.within_1db < 0.4
    assert drawn.site.validation.captures == 18 and drawn.site.validation.model.within_1db > 0.8


def test_weights_follow_the_beam_number_and_not_the_codebooks_order(drawn):
    best = drawn.predict({"front": draw(RADIOS)}).best
    assert best.pair == BEST and best.rx_weights is None
    assert best.tx_weights.tobytes() == np.float32(drawn_site.weights(59)).tobytes()


def test_it_works_from_the_cameras_that_it_can_trust(drawn):
    front, back = draw(RADIOS), draw(RADIOS, "back")
    twins = draw([*RADIOS, ("tx", (70, 170))])
    for spoiled in (carry(front), twins, draw(RADIOS[1:])):
        assert drawn.predict({"front": spoiled, "back": back}).best.pair == BEST
    assert drawn.predict({"back": back}).best.pair == BEST
    assert drawn.predict({"front": twins}).reason is Reason.AMBIGUOUS
    assert drawn.predict({"front": draw([]), "back": draw([], "back")}).reason is Reason.NOT_SEEN
    assert drawn.predict({"front": back, "back": front}).reason is Reason.VIEW_CHANGED
    with pytest.raises(BeamvisError, match="by camera name"):
        drawn.predict(front)


@pytest.mark.parametrize("lag_s", [0, 0.05, 3])
def test_a_tracker_takes_each_cameras_frames_as_they_come(drawn, lag_s):
    tracker = BeamTracker(drawn)
    for now_s in (10, 10.1, 10.2):
        tracker.see({"front": draw(RADIOS)}, now_s)
        tracker.see({"back": draw(RADIOS, "back")}, now_s - lag_s)
    prediction = tracker.predict(10.3)
    assert prediction.best.pair == BEST and {d.camera for d in prediction.detections} == {"front", "back"}


def test_cameras_that_disagree_about_a_radio_get_no_answer(drawn):
    elsewhere = draw([RADIOS[0], ("rx", (395, 90))], "back")
    assert drawn.predict({"front": draw(RADIOS), "back": elsewhere}).reason is Reason.OUTSIDE_SURVEY


def winners(values):
    return (values == values.max()) * 1.0


def partial(values):
    return np.where(values >= np.sort(values)[-5], values, np.nan)


@pytest.mark.parametrize(("reduce", "least"), [(winners, 0.9), (partial, 0.96)])
@pytest.mark.slow
def test_poorer_sweeps_and_no_frames_still_give_a_bundle_for_boxes(tmp_path, unseen, frame, reduce, least):
    survey = Survey.load(write_survey(tmp_path, count=150, cameras=["front"], pictures=False))
    values = {name: reduce(row) for name, row in survey.sweeps.values.items()}
    survey = replace(survey, sweeps=replace(survey.sweeps, values=values, has_snr=reduce is partial))
    selector = BeamSelector(export(train(survey, effort=0.5), survey))
    assert scored(selector, unseen).model.within_1db >= least
    best = selector.predict_from_boxes({"front": {end: drawn_site.box(at) for end, at in RADIOS}}).best
    assert best.snr_db == (pytest.approx(20, abs=1) if reduce is partial else None)
    with pytest.raises(BeamvisError, match="use predict_from_boxes"):
        selector.predict(frame)


def test_one_steering_end_and_one_group(tmp_path):
    write_survey(tmp_path, cameras=["front"], pictures=False)
    rows = [line.split(",") for line in (tmp_path / "sweeps.csv").read_text().split()[1:]]
    drawn_site.write_table(
        tmp_path / "sweeps.csv", "capture rx_beam snr_db", [(c, r, s) for c, _, r, s in rows]
    )
    drawn_site.write_table(tmp_path / "captures.csv", "capture group", [(row[0], "all") for row in rows])
    survey = Survey.load(tmp_path)
    selector = BeamSelector(export(train(survey, effort=0.2), survey))
    best = selector.predict_from_boxes({"front": {end: drawn_site.box(at) for end, at in RADIOS}}).best
    assert (best.pair, best.tx_weights, selector.site.validation) == ((None, 0), None, None)


def test_the_tolerance_of_a_survey_does_not_grow_with_its_groups():
    regions = [
        Region(camera="a", device=end, centre=(0, 0), radius=1, radio_size=(10, 10), window=None)
        for end in ENDS
    ]
    in_turn = [
        (Capture(f"{end}{x}", end), {("a", "tx"): (0, 0), ("a", "rx"): (0, 0), ("a", end): (x, 0)})
        for end in ENDS
        for x in range(50)
    ]
    assert Positions(regions, in_turn).layout().tolerance == 0.75


@pytest.mark.slow
def test_a_seed_repeats_a_run(tmp_path):
    survey = Survey.load(write_survey(tmp_path, count=12, cameras=["front"]))

    def weights(seed):
        models = train(survey, seed=seed, effort=0.01).models.values()
        return b"".join(w.tobytes() for model in models for w in model.get_weights())

    assert weights(1) == weights(1) != weights(2)


def test_validation_owes_nothing_to_the_held_out_boxes(tmp_path):
    survey = Survey.load(write_survey(tmp_path, count=14, cameras=["front"]))
    training, (held_out, *_) = survey.captures[:12], survey.captures[12:]
    held_out.boxes["front"]["tx"] = drawn_site.box((20, 250))
    plan = TrainingPlan(survey, align_survey(survey, ["front"])[1], training, np.random.default_rng(0), 0.001)
    trial, final = (trained.site.layout.regions[0].window for trained in train_compact(plan))
    assert trial.top + trial.rows * trial.step_y < 250 < final.top + final.rows * final.step_y


def test_groups_are_held_out_whole_and_boxes_are_spared():
    captures = [Capture(f"{group}-{n}", str(group)) for group in range(10) for n in range(group + 1)]
    for seed in range(20):
        kept, held = hold_out(captures, 0.2, np.random.default_rng(seed), bool, lambda c: c.group in "89")
        assert not {c.group for c in held} & {"8", "9", *(c.group for c in kept)}
        assert 11 <= len(held) < 20 and len(kept) + len(held) == 55


@pytest.mark.parametrize(
    ("settings", "cameras", "message"),
    [
        ({"count": 5}, [], "at least 10 captures .* found 5"),
        ({"count": 12, "boxed": 2}, [], "(?s)takes 40 captures.*box it in about 20"),
        ({"count": 12}, ["roof"], r"\['back', 'front'\], found 'roof'"),
    ],
)
def test_too_little_to_learn_from_is_refused(tmp_path, settings, cameras, message):
    with pytest.raises(BeamvisError, match=message):
        train(Survey.load(write_survey(tmp_path, **settings)), cameras)


def test_a_misspelt_camera_is_not_taken_for_another(tmp_path):
    boxes = write_survey(tmp_path, count=12, cameras=["front"]) / "boxes.csv"
    boxes.write_text(boxes.read_text().replace("front", "frnt", 1))
    with pytest.raises(BeamvisError, match="camera frnt, which has no frames"):
        train(Survey.load(tmp_path))


def test_a_camera_that_changed_its_size_during_the_survey_is_refused(tmp_path):
    path = write_survey(tmp_path, count=12, cameras=["front"]) / "front-c005.jpg"
    cv2.imwrite(str(path), cv2.resize(cv2.imread(str(path)), None, fx=2, fy=2))
    with pytest.raises(BeamvisError, match="expected 480 x 270"):
        train(Survey.load(tmp_path))


def test_a_moved_cameras_frames_and_boxes_are_aligned_and_the_rest_are_named(tmp_path, capsys):
    survey = Survey.load(write_survey(tmp_path, count=12, cameras=["front"]))
    originals = [(survey.frame(c, "front"), c.boxes["front"]["rx"]) for c in survey.captures]
    for capture, (frame, box) in zip(survey.captures[:4], originals, strict=False):
        cv2.imwrite(str(capture.images["front"]), move(frame, right=0.025))
        capture.boxes["front"]["rx"] = tuple(np.add(box, [12, 0, 12, 0]))
    cv2.imwrite(str(survey.captures[4].images["front"]), carry(originals[4][0], 0.05))

    aligned, _ = align_survey(survey, ["front"])
    for capture, (frame, box) in zip(aligned.captures[:4], originals, strict=False):
        assert capture.boxes["front"]["rx"] == pytest.approx(box, abs=0.3)
        assert cv2.absdiff(aligned.frame(capture, "front"), frame)[:, :460].mean() < 3
    assert aligned.captures[4] == Capture("c004", "c004") and aligned.captures[5:] == survey.captures[5:]
    told = capsys.readouterr().err
    assert "had moved in 4 of its 12 frames" in told and "Was it covered, or carried?\n  c004\n" in told


def test_a_radio_that_rested_only_while_it_was_boxed_is_not_fixed(tmp_path, monkeypatch):
    monkeypatch.setitem(drawn_site.RANGES, "tx", ((150, 160), (150, 160)))
    survey = Survey.load(write_survey(tmp_path, count=20, cameras=["front"], boxed=10))
    plan = TrainingPlan(survey, align_survey(survey, ["front"])[1], survey.captures, None, 1)

    def is_fixed(seen):
        found = {
            c.name: {("front", end): [at] for end, at in RADIOS[n >= seen :]}
            for n, c in enumerate(survey.captures)
        }
        return plan_regions(plan, survey.captures, found)[0].is_fixed

    assert is_fixed(seen=19) and not is_fixed(seen=10)


@pytest.mark.slow
def test_a_fixed_radio_is_learned_as_such_and_captures_without_the_other_are_named(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setitem(drawn_site.RANGES, "tx", ((150, 160), (150, 160)))
    survey = Survey.load(write_survey(tmp_path, count=40, cameras=["front"], boxed=20))
    cv2.imwrite(str(tmp_path / "front-c030.jpg"), draw(RADIOS[:1]))
    cv2.imwrite(str(tmp_path / "front-c035.jpg"), draw(RADIOS[1:]))
    run = train(survey, effort=0.2)
    assert "box it there.\n  c030, c035\n" in capsys.readouterr().err

    selector = float_selector(run.site, run.models)
    hidden = selector.predict(draw(RADIOS[1:]))
    assert (hidden.best.pair, hidden.unseen) == (BEST, ("tx",))
    for place in ((160, 160), (60, 220)):
        assert selector.predict(draw([("tx", place), RADIOS[1]])).reason is Reason.OUTSIDE_SURVEY
    assert selector.predict(draw([])).unseen == ("tx", "rx")
