import json
import shutil

import cv2
import pytest
from click.testing import CliRunner

from beamvis import sample
from beamvis.cli import main
from beamvis.images import write_image
from beamvis.survey import Survey
from beamvis.survey.columns import SIGNAL_COLUMNS
from beamvis.survey.signals import best_levels_db
from beamvis_convert.training.augment import erase
from beamvis_edge import demo
from disturbances import move
from drawn_site import write_table


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_predict_prints_a_line_for_each_image(selector, frame):
    best = selector.predict(frame).best
    lines = run("predict", sample.BUNDLE, sample.FRAME, f"side={sample.FRAME}").stdout.splitlines()
    assert len(lines) == 2 and all(f": tx {best.tx_beam}, rx {best.rx_beam} (" in line for line in lines)
    answer = json.loads(run("predict", sample.BUNDLE, sample.FRAME, "--json").stdout)
    assert answer["candidates"][0]["tx_beam"] == best.tx_beam and answer["reason"] is None


def test_predict_says_which_radio_is_hidden_and_how_the_camera_has_moved(selector, frame, tmp_path):
    erase(frame, selector.predict(frame).detections[1].box)
    write_image(path := tmp_path / "moved.png", move(frame, down=0.02))
    line = run("predict", sample.BUNDLE, path).stdout
    assert "(NOT_SEEN); rx is not in sight; the picture from side is 20 px down" in line
    answer = json.loads(run("predict", sample.BUNDLE, path, "--json").stdout)
    assert answer["unseen"] == ["rx"] and answer["offsets"]["side"]["down_px"] == pytest.approx(20, abs=1)


def test_evaluate_shows_the_fixed_beam_and_owns_up_to_training_captures(room):
    text = run("evaluate", sample.BUNDLE, room.folder).stdout
    assert "best fixed beam" in text and f"trained on {len(room.captures)} of these" in text
    figures = json.loads(run("evaluate", sample.BUNDLE, room.folder, "--json").stdout)
    assert figures["model"]["within_1db"] > figures["fixed"]["within_1db"] + 0.2


def test_evaluate_counts_the_captures_that_it_cannot_predict(room, tmp_path):
    shutil.copy(room.folder / "sweeps.csv", tmp_path)
    (tmp_path / "boxes.csv").write_text(
        f"capture,camera,device,x0,y0,x1,y1\n{room.captures[0].name},side,tx,1,1,9,9\n"
    )
    assert (
        f"{len(room.captures) - 1} captures are left out" in run("evaluate", sample.BUNDLE, tmp_path).stdout
    )


def test_the_report_decodes_each_frame_once_apart_from_its_pictures(room, tmp_path, monkeypatch):
    decoded, decode = [], Survey.frame
    monkeypatch.setattr(Survey, "frame", lambda *arguments: decoded.append(1) or decode(*arguments))
    run("evaluate", sample.BUNDLE, room.folder, "--report", page := tmp_path / "report.html")
    pictures = page.read_text().count("data:image/jpeg")
    assert len(room.captures) <= len(decoded) <= len(room.captures) + pictures


@pytest.mark.slow
def test_also_hands_over_to_another_link_of_the_same_walk(tmp_path):
    """The first link is the demo's, which people cross. The second has the same frames, and never fades."""
    crossed = shutil.copytree(demo.CLIP, tmp_path / "crossed")
    video, names = cv2.VideoCapture(str(demo.VIDEO)), [f"c{n:03d}" for n in range(120)]
    for name in names:
        cv2.imwrite(str(crossed / f"{name}.jpg"), video.read()[1])
    write_table(crossed / "frames.csv", "capture camera image", [(n, demo.CAMERA, f"{n}.jpg") for n in names])
    clear = shutil.copytree(crossed, tmp_path / "clear")
    # Hand-over needs only levels. With a stock radio's signal and no SNR, no replay with probes is made.
    levels_db = best_levels_db(Survey.load(crossed), names)
    for folder, signals_db in (crossed, levels_db), (clear, [20] * len(names)):
        (folder / "sweeps.csv").unlink()
        rows = [(name, n / demo.FRAMES_PER_S, signals_db[n]) for n, name in enumerate(names)]
        write_table(folder / "captures.csv", f"capture time_s {SIGNAL_COLUMNS['rx']}", rows)

    def evaluate(*options):
        return run("evaluate", demo.BUNDLE, crossed, "--json", *options)

    one, two = (
        json.loads(evaluate(*also).stdout)["handover"] for also in ([], ["--also", demo.BUNDLE, clear])
    )
    assert (one["links"], two["links"]) == (1, 2) and one["alone"] == two["alone"]
    assert two["reacting"]["on_backup"] == 0 < one["reacting"]["on_backup"]
    assert two["reacting"]["lost_s_a_minute"] < two["alone"]["lost_s_a_minute"]

    write_table(
        clear / "captures.csv", "capture time_s", [(name, 900 + n / 20) for n, name in enumerate(names)]
    )
    assert "expected frames from the same times" in evaluate("--also", demo.BUNDLE, clear).output


def test_also_needs_a_bundle_that_warns(room):
    result = run("evaluate", sample.BUNDLE, room.folder, "--also", sample.BUNDLE, room.folder)
    assert result.exit_code == 1 and "for --also, expected a bundle that warns" in result.output


def test_inspect_describes_the_bundle():
    text = run("inspect", sample.BUNDLE).stdout
    assert "compact, int8, 169 beam pairs" in text and "side, 1000 x 750" in text and "cases agree" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", sample.BUNDLE, "absent.jpg"], "absent.jpg: No such file"),
        (["predict", sample.BUNDLE, f"roof={sample.FRAME}"], "expected CAMERA=IMAGE"),
        (["inspect", sample.FRAME], "expected a whole, unaltered bundle"),
        (["evaluate", sample.BUNDLE, "absent"], "found no such folder"),
        (["inspect", sample.BUNDLE.parent], "export a run first"),
    ],
)
def test_a_mistake_is_one_line_and_a_failing_exit(arguments, message):
    result = run(*arguments)
    assert result.exit_code == 1 and message in result.output and result.output.count("\n") == 1
