import cv2
import pytest
from click.testing import CliRunner

from beamvis import Detection, Prediction, sample
from beamvis.bundle.figures import Figures, Score
from beamvis.cli import main
from beamvis.evaluation.noise import Noise
from beamvis.evaluation.over_time.comparison import Comparison
from beamvis.evaluation.over_time.judge import LinkScore
from beamvis.evaluation.report.statistics import find_trials, share
from beamvis.evaluation.report.verdict import of_scored
from beamvis.evaluation.scoring import Outcome
from beamvis.survey import Capture


def test_intervals_are_wilsons_and_widen_when_groups_succeed_together():
    hits = [True] * 80 + [False] * 20
    alone, grouped = share(hits, list(map(str, range(100)))), share(hits, [str(n // 10) for n in range(100)])
    assert (alone.low, alone.high) == pytest.approx((0.7112, 0.8666), abs=1e-3)
    assert (grouped.low, grouped.high) == pytest.approx((0.4902, 0.9433), abs=1e-3)


@pytest.mark.parametrize(("groups", "low"), [(100, 0.963), (10, 0.7225), (1, 0.2065)])
def test_a_perfect_score_is_only_as_sure_as_its_groups_are_many(groups, low):
    assert share([True] * 100, [str(n % groups) for n in range(100)]).low == pytest.approx(low, abs=1e-3)


@pytest.mark.parametrize(
    ("group", "step_s", "step_px", "trials"),
    [
        (None, 1 / 30, 50, 1),
        (None, 0.25, 50, 3),
        (None, 60, 0, 120),
        (None, None, 1, 6),
        (None, None, 50, 120),
        (lambda n: f"pass {n // 30}", 1 / 30, 0, 4),
    ],
)
def test_consecutive_frames_are_not_separate_trials(group, step_s, step_px, trials):
    """There are 120 captures of a radio that is 20 pixels wide."""
    outcomes = []
    for n in range(120):
        x = n * step_px
        prediction = Prediction((), None, (Detection("side", "rx", 1, x, 10, (x - 10, 0, x + 10, 20)),), {})
        capture = Capture(str(n), group(n) if group else str(n), step_s and n * step_s)
        outcomes.append(Outcome(capture, prediction, from_frames=True))
    assert len(set(find_trials(outcomes))) == trials


def test_draw_marks_the_detections(tmp_path, selector, frame):
    CliRunner().invoke(
        main, ["predict", str(sample.BUNDLE), str(sample.FRAME), "--draw", str(tmp_path / "a.png")]
    )
    changed = (cv2.imread(str(tmp_path / "a.png")) != frame).any(axis=2)
    assert all(changed[round(d.y), round(d.box[0]) - 2] for d in selector.predict(frame).detections)
    assert changed[:80, :150].any() and not changed[500:].any()


def ride(within_1db, measurements):
    return LinkScore.model_construct(within_1db=within_1db, measurements=measurements)


@pytest.mark.parametrize(
    ("ours", "fixed", "groups", "probing", "stock", "seen", "tone", "words"),
    [
        (95, 0.4, 100, None, None, 0, "good", "beamvis beats a fixed beam"),
        (95, 0.4, 100, None, None, 5, "mixed", "that it was trained on"),
        (95, 0.4, 1, None, None, 0, "mixed", "too short to be sure"),
        (70, 0.4, 100, None, None, 0, "mixed", "often misses"),
        (30, 0.4, 100, None, None, 0, "bad", "A fixed beam does better"),
        (100, 1.0, 100, None, None, 0, "bad", "A fixed beam does as well"),
        (95, 0.4, 100, (0.99, 1), (0.99, 4), 0, "good", "and the radio alone"),
        (95, 0.4, 1, (0.99, 1), (0.99, 4), 0, "mixed", "too short to be sure"),
        (89, 0.4, 100, (0.99, 1), (0.99, 4), 0, "mixed", "often misses"),
        (95, 0.4, 100, (0.99, 1), (0.9, 4), 0, "mixed", "only with probes"),
        (95, 0.4, 100, (0.99, 9), (0.9, 4), 0, "bad", "The radio alone does as well"),
        (95, 1.0, 100, (0.97, 1), (0.9, 4), 0, "bad", "A fixed beam does better"),
    ],
)
def test_the_verdict(ours, fixed, groups, probing, stock, seen, tone, words):
    """The radio alone reaches 90% for 3 measurements, and 99% for 8."""
    figures = Figures(top1=0, top3=0, top5=0, within_1db=fixed, mean_loss_db=0, unmeasured=0)
    score = Score.model_construct(fixed=figures, declined={}, captures=100, from_frames=100)
    hits = share([n < ours for n in range(100)], [str(n % groups) for n in range(100)])
    over_time = probing and Comparison.model_construct(
        noise=Noise(noise_db=0.1, second_sweep_within_1db=1),
        probing=ride(*probing),
        stock=ride(*stock),
        following=[ride(0.9, 3)],
        periodic=[ride(0.99, 8)],
    )
    verdict = of_scored(score, hits, over_time, seen, takes_frames=True)
    assert verdict.tone == tone and words in verdict.headline


@pytest.mark.parametrize(
    ("from_frames", "takes_frames", "tone", "words"),
    [
        (0, True, "mixed", "stage 1, which finds them in frames, is untested"),
        (0, False, "good", "stage 1, which finds them in frames, is untested"),
        (10, True, "mixed", "In 90 of the 100 captures, boxes took the place of stage 1"),
    ],
)
def test_a_verdict_from_boxes_says_that_stage_1_is_untested(from_frames, takes_frames, tone, words):
    figures = Figures(top1=0, top3=0, top5=0, within_1db=0.4, mean_loss_db=0, unmeasured=0)
    score = Score.model_construct(fixed=figures, declined={}, captures=100, from_frames=from_frames)
    verdict = of_scored(score, share([True] * 100, list(map(str, range(100)))), None, 0, takes_frames)
    assert verdict.tone == tone and words in verdict.reasons[-1]
