import asyncio
import errno
import os
import re
import signal
import stat
from urllib.request import ProxyHandler, build_opener

import cv2
import numpy as np
import pytest

from beamvis import BeamSelector, BeamvisError
from beamvis.evaluation.scoring import Outcome, score
from beamvis.images import as_jpeg
from beamvis.survey import Survey
from beamvis.survey.columns import SIGNAL_COLUMNS
from beamvis.survey.signals import read_by_end
from beamvis.survey.writer import SurveyWriter
from beamvis_convert.export.bundling import export
from beamvis_convert.labelling.choice import well_spread
from beamvis_convert.training.train import train
from beamvis_edge.daemon.policy.readings import ChoiceReading, SweepReading
from beamvis_edge.recording.blank_frames import is_blank
from beamvis_edge.recording.folder import RecordingFolder
from beamvis_edge.recording.recorder import next_frame
from beamvis_edge.recording.views import ViewError
from disturbances import carry, move
from fake_kernel import PEER
from outside import free_port, until
from rig import EDGE, link, strike
from room_clip import CLIP, VIDEO

FRAMES = {"side": np.zeros((30, 40, 3), np.uint8)}
SWEEP = SweepReading({(1, None): 3.25, (2, None): None, (3, None): -1.5})


def read_signals(survey):
    return read_by_end(survey, SIGNAL_COLUMNS, [capture.name for capture in survey.captures])


@pytest.mark.slow
def test_record_box_train_export_and_serve(rig, selector):
    folder, settings = rig.folder / "survey", link(bundle="site.beamvis")
    command = "record", "-o", folder, "--rate", "17", "--group-seconds", "0.5", "--captures", "150"
    rig.replay_agents()
    recorder = rig.serve(settings, command)
    until(lambda: len(list(folder.glob("side/*.jpg"))) > 10)
    strike(recorder)
    recorder.wait()
    kept = {path: path.read_bytes() for path in sorted(folder.glob("side/*.jpg"))[:10]}
    assert rig.serve(settings, command).wait(90) == 0
    assert all(path.read_bytes() == content for path, content in kept.items())

    survey = Survey.load(folder)
    assert len(survey.sweeps.values) == len(survey.captures) == 150 and survey.sweeps.has_snr
    # The shipped bundle stands in for the person who draws the boxes.
    chosen = well_spread(survey, survey.captures, 20)
    found = {c.name: selector.predict(survey.frame(c, "side")).detections for c in chosen}
    SurveyWriter(folder).set_boxes(
        {(name, "side"): {d.device: d.box for d in boxes} for name, boxes in found.items()}
    )
    survey = Survey.load(folder)
    export(train(survey, effort=0.35), survey).save(rig.folder / "site.beamvis")

    ours, clip, video = (
        BeamSelector(rig.folder / "site.beamvis"),
        Survey.load(CLIP),
        cv2.VideoCapture(str(VIDEO)),
    )
    outcomes = [Outcome(capture, ours.predict(video.read()[1]), True) for capture in clip.captures]
    figures = score(outcomes, clip.sweeps).model  # which frames were recorded differs from run to run
    assert figures.within_1db >= 0.85 and figures.mean_loss_db < 1
    daemon = rig.serve(settings)
    until(
        lambda: all(
            end.HasField("applied_beam") for end in rig.ask(lambda client: client.info()).links[0].ends
        )
    )
    strike(daemon, signal.SIGTERM)


@pytest.mark.parametrize(
    ("agents", "has_signal"),
    [
        (("fake_kernel:OnReplay", f"interface = 'wlan0'\npeer = '{PEER}'"), False),
        (("replay", f"survey = {str(CLIP)!r}\nmeasures = ['signal', 'choice']\nair = 'air'"), True),
    ],
)
def test_stock_radios_give_their_choices_and_any_signal(rig, agents, has_signal):
    rig.replay_agents(*agents)
    command = "record", "-o", rig.folder / "survey", "--rate", "17", "--captures", "30"
    assert rig.serve(link(bundle="none"), command).wait(60) == 0
    survey, clip = Survey.load(rig.folder / "survey"), Survey.load(CLIP).sweeps
    winners = {clip.pairs[np.nanargmax(levels_db)] for levels_db in clip.values.values()}
    assert not survey.sweeps.has_snr and len(survey.sweeps.values) == 30
    assert len(winners & set(survey.sweeps.pairs)) >= 3
    signals_db = read_signals(survey)
    assert signals_db.shape == (30, 2)
    assert (np.ptp(signals_db, axis=0) > 0).all() if has_signal else np.isnan(signals_db).all()


def test_a_survey_without_signals_is_continued_with_them(tmp_path):
    add(tmp_path, ChoiceReading((1, None), {}))
    add(tmp_path, ChoiceReading((1, None), {"rx": -61.5}))
    survey = add(tmp_path, ChoiceReading((2, None), {"tx": -58}))
    np.testing.assert_equal(read_signals(survey), [(np.nan, np.nan), (np.nan, -61.5), (-58, np.nan)])


def test_a_recording_says_what_it_waits_for_and_stops_on_a_signal(rig):
    recorder = rig.serve(link(bundle="none"), ("record", "-o", "survey"))
    until(lambda: "waiting for the agent of tx" in recorder.output())
    rig.replay_agents()
    until(lambda: (rig.folder / "survey/captures.csv").exists())
    strike(recorder, signal.SIGINT)
    assert recorder.wait(10) == 0 and "Next: beamvis-convert build survey" in recorder.output()
    assert (
        Survey.load(rig.folder / "survey").codebooks["rx"].identity
        == Survey.load(CLIP).codebooks["rx"].identity
    )


def test_a_covered_lens_is_an_obstacle_and_no_capture(rig, camera, frame):
    camera.picture = as_jpeg(frame // 128, 1000)
    recorder = rig.serve(
        link(camera=camera.table, bundle="none"), ("record", "-o", "survey", "--captures", "1")
    )
    rig.replay_agents()
    until(lambda: "is its lens covered" in recorder.output() or recorder.poll() is not None)
    assert not list(rig.folder.glob("survey/side/*"))
    camera.picture = as_jpeg(frame, 1000)
    assert recorder.wait(30) == 0 and len(Survey.load(rig.folder / "survey").captures) == 1


def test_refused_captures_do_not_starve_the_camera_and_its_failure_is_named(rig, camera, frame, monkeypatch):
    """Each frame that the recorder keeps holds one of the few slots in the camera's shared memory."""
    # A garbage collection would free any frames that were kept by mistake, and so hide the fault.
    monkeypatch.setattr("rig.EDGE", [*EDGE[:-1], f"import gc; gc.disable(); {EDGE[-1]}"])
    camera.picture = as_jpeg(frame // 128, 1000)
    metrics = f"127.0.0.1:{free_port()}"
    settings = f"metrics = '{metrics}'\n" + link(camera=camera.table, bundle="none")
    recorder = rig.serve(settings, ("record", "-o", "survey", "--max-gap-ms", "1000"))
    rig.replay_agents()

    def frames_so_far():
        with build_opener(ProxyHandler({})).open(f"http://{metrics}/metrics") as reply:
            return float(re.search(r"^beamvis_camera_frames_total\S+ (\S+)", reply.read().decode(), re.M)[1])

    until(lambda: "is its lens covered" in recorder.output())
    enough = frames_so_far() + 90
    until(lambda: frames_so_far() > enough)
    assert "is down" not in recorder.output()

    camera.flowing.clear()
    until(lambda: "waiting for camera side: it sends no new frames" in recorder.output())
    assert "the radios measure nothing" not in recorder.output()
    camera.flowing.set()


def test_a_blank_frame_is_told_from_a_dim_one(frame):
    noisy_black = np.random.default_rng(0).normal(16, 6, frame.shape).clip(0).astype(np.uint8)
    with_clock = cv2.putText(noisy_black.copy(), "2027-01-02 11:51:13", (20, 50), 0, 1.5, (255,) * 3, 3)
    glow = np.broadcast_to(np.linspace(20, 160, frame.shape[1])[:, None], frame.shape).astype(np.uint8, "C")
    assert all(map(is_blank, [frame * 0, noisy_black, with_clock, glow, np.full_like(frame, 255)]))
    assert not any(map(is_blank, [frame, frame // 8]))


def add(folder, measured=SWEEP, frames=FRAMES):
    with RecordingFolder(folder) as writer:
        writer.add(frames, measured, "pass", 1.0)
    return Survey.load(folder)


@pytest.mark.parametrize("blow", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("at", range(6))
def test_a_failure_at_any_write_loses_no_finished_capture(tmp_path, monkeypatch, blow, at):
    add(tmp_path)
    fates = iter([None] * at + [blow])

    def fsync(descriptor):
        if next(fates, None):
            if stat.S_ISREG((status := os.fstat(descriptor)).st_mode):  # the write is torn
                os.ftruncate(descriptor, status.st_size - 4)
            raise blow

    with monkeypatch.context() as patch, pytest.raises(type(blow)):
        patch.setattr(os, "fsync", fsync)
        add(tmp_path)
    survey = add(tmp_path)
    assert [(c.group, survey.frame(c, "side").shape) for c in survey.captures] == [("pass", (30, 40, 3))] * 2
    assert [row.tolist() for row in survey.sweeps.values.values()] == [[3.25, -1.5, -1.5]] * 2
    assert {path.name for path in tmp_path.rglob(".*")} <= {".lock"}


def test_a_survey_that_a_spreadsheet_saved_is_continued_without_writing_it_again(tmp_path):
    add(tmp_path)
    (path := tmp_path / "sweeps.csv").write_text("Note;SNR_dB;tx_beam;capture\r\nfine;7,5;1;c00000", "utf-16")
    before, identity = path.read_bytes(), path.stat().st_ino
    values = add(tmp_path).sweeps.values
    assert (values["c00000"][0], values["c00001"][0]) == (7.5, 3.25)
    assert path.read_bytes().startswith(before) and path.stat().st_ino == identity


@pytest.mark.parametrize(
    "edit",
    [
        lambda name, text: text.replace("\nc0", "\nmonday-0"),
        lambda name, text: text if name == "captures.csv" else re.sub(r"c00002,.*\n", "", text),
        lambda name, text: text.partition("\n")[0],
    ],
    ids=["renamed", "last deleted", "all deleted"],
)
def test_no_picture_is_replaced_whatever_became_of_the_rows(tmp_path, edit):
    for _ in range(3):
        add(tmp_path)
    pictures = {path: path.read_bytes() for path in tmp_path.glob("side/*")}
    for table in tmp_path.glob("*.csv"):
        table.write_text(edit(table.name, table.read_text()))
    kept = len(Survey.load(tmp_path).captures)
    survey = add(tmp_path, frames={"side": FRAMES["side"] + 99})
    assert len(survey.captures) == kept + 1 and "c00003" in survey.sweeps.values
    assert len(pictures) == 3 and all(path.read_bytes() == old for path, old in pictures.items())


def test_a_killed_recorders_drafts_are_removed_and_no_others(tmp_path):
    for draft in (
        ".beamvis-a/new/sweeps.csv",
        "side/.beamvis-b/new/c00007-0.jpg",
        ".beamvis-c/new/boxes.csv",
    ):
        (tmp_path / draft).parent.mkdir(parents=True)
        (tmp_path / draft).touch()
    add(tmp_path)
    assert [path.name for path in tmp_path.rglob(".beamvis*")] == [".beamvis-c"]


def test_a_measurement_that_comes_too_long_after_its_frame_is_an_obstacle(rig):
    rig.replay_agents()
    recorder = rig.serve(link(bundle="none"), ("record", "-o", "survey", "--max-gap-ms", "1"))
    until(lambda: "raise --max-gap-ms" in recorder.output())


def test_a_sweep_over_the_limit_is_refused_and_not_cut(rig):
    rig.replay_agents("fake_radios:WideSweep")
    recorder = rig.serve(link(bundle="none"), ("record", "-o", "survey", "--max-gap-ms", "5000"))
    assert recorder.wait(30) == 1 and not (rig.folder / "survey/sweeps.csv").exists()
    assert "at most 16,384 beam pairs, and the radios have measured 16,900" in recorder.output()


def test_a_moved_cameras_frames_are_aligned_with_the_survey_or_not_stored(tmp_path, frame):
    add(tmp_path, frames={"side": frame})
    survey = add(tmp_path, frames={"side": move(frame, right=0.03, degrees=2)})
    first, second = (survey.frame(capture, "side")[60:-60, 60:-60] for capture in survey.captures)
    assert cv2.absdiff(first, second).mean() < 1
    for spoiled, cause in ((carry(frame), "carried"), (frame * 0, "covered")):
        with pytest.raises(ViewError, match=f"camera side .*{cause}"):
            add(tmp_path, frames={"side": spoiled})
    assert len(Survey.load(tmp_path).captures) == len(list(tmp_path.glob("side/*"))) == 2


@pytest.mark.parametrize(
    ("motion", "advice"),
    [
        ({"right": 0.3}, "(turn it right)"),
        ({"right": -0.22, "down": 0.15}, "(turn it left and tilt it down)"),
        ({"right": 0.6}, "(turn it right)"),
    ],
)
def test_a_camera_that_points_elsewhere_is_told_which_way_to_turn(tmp_path, frame, motion, advice):
    add(tmp_path, frames={"side": frame})
    with pytest.raises(ViewError, match=re.escape(f"Put it back {advice}, or record into a new folder")):
        add(tmp_path, frames={"side": move(frame, **motion)})


def test_no_direction_is_guessed_for_a_view_that_shares_nothing_with_the_survey(tmp_path, frame):
    add(tmp_path, frames={"side": frame})
    with pytest.raises(ViewError, match="Put it back, or record into a new folder"):
        add(tmp_path, frames={"side": frame[::-1].copy()})


def test_what_would_spoil_a_survey_is_refused(tmp_path):
    add(tmp_path)
    with pytest.raises(BeamvisError, match="record into a new folder"):
        add(tmp_path, ChoiceReading((1, None), {}))
    with pytest.raises(BeamvisError, match="expected 40 x 30"):
        add(tmp_path, frames={"side": np.zeros((60, 80, 3), np.uint8)})
    with RecordingFolder(tmp_path), pytest.raises(BeamvisError, match="another process"):
        add(tmp_path)
    assert len(Survey.load(tmp_path).captures) == 1


def test_a_stop_that_comes_together_with_a_frame_is_not_lost():
    async def stop_after(passes):
        waiting = asyncio.create_task(next_frame(has_come := asyncio.Event()))
        await asyncio.sleep(0)  # One pass of the loop lets the task start waiting.
        has_come.set()
        for _ in range(passes):
            await asyncio.sleep(0)
        was_waiting = waiting.cancel()
        await asyncio.wait([waiting])
        return waiting.cancelled() == was_waiting

    assert all(asyncio.run(stop_after(passes)) for passes in range(4))
