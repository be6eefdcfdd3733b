import base64
from dataclasses import replace

import numpy as np

from beamvis.bundle.blockage import Anchor, Sightline, Warnings
from beamvis.images import as_jpeg, decode_image
from beamvis.selector import Selector
from beamvis.survey import Survey
from beamvis.vision.people.layout import WatchedView
from beamvis.vision.people.viewpoint import Viewpoint
from beamvis_convert.export.bundling import export
from beamvis_convert.export.example import examples
from disturbances import move

GREEN = 0, 255, 0


def warning(site):
    view = WatchedView(
        camera=site.cameras_with_frames[0],
        zoom=1,
        room=base64.b64encode(as_jpeg(np.zeros((8, 8, 3), np.uint8), 8)),
        viewpoint=Viewpoint(centre_px=(0, 0), focal_px=100, pitch_deg=30, roll_deg=0, height_m=3),
        station_shapes={},
    )
    anchor = Anchor(moves=False, place_m=(0, 0), height_m=1)
    sightline = Sightline(ends={"tx": anchor, "rx": anchor}, half_width_m=0.2)
    return site.model_copy(update={"warnings": Warnings(view=view, sightline=sightline)})


def change_frames(monkeypatch, change):
    frame = Survey.frame
    monkeypatch.setattr(
        Survey,
        "frame",
        lambda survey, capture, camera: change(
            frame(survey, capture, camera), survey.captures.index(capture)
        ),
    )


def green_share(pictures):
    return np.mean(
        [(np.abs(np.subtract(picture, GREEN, dtype=int)).max(axis=-1) < 90).mean() for picture in pictures]
    )


def test_a_bundle_that_warns_holds_no_picture_of_a_passer_by(
    drawn_run, drawn_survey, monkeypatch, few_inputs
):
    def with_passers_by(frame, number):
        for left in range(number * 7 % 100, 480, 100):
            behind = frame[:, left : left + 14]
            behind[np.ptp(behind, axis=2) < 70] = GREEN  # the radios are more colourful, and stay in front
        return frame

    change_frames(monkeypatch, with_passers_by)
    assert green_share([drawn_survey.frame(drawn_survey.captures[0], "front")]) > 0.1
    monkeypatch.setattr("beamvis_convert.export.bundling.check_parity", lambda *_: None)
    bundle = export(replace(drawn_run, site=warning(drawn_run.site)), drawn_survey)
    windows = [w for name, samples in bundle.samples.items() if name != "predictor" for w in samples.inputs]
    assert green_share(map(decode_image, bundle.pictures)) < 0.002 and green_share(windows) < 0.01


def test_its_example_is_sharp_though_the_camera_was_nudged_during_the_survey(selector, room, monkeypatch):
    change_frames(monkeypatch, lambda frame, number: move(frame, right=0.02 * (number // 47 - 1)))
    assert len(examples(room, Selector(warning(selector.site), selector.networks))) > 20
