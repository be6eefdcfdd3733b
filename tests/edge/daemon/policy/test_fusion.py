import asyncio
import time

import pytest

from beamvis_edge.cameras.camera import Camera
from beamvis_edge.cameras.shot import Shot
from beamvis_edge.daemon.model import Model
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.daemon.settings import LinkSettings
from beamvis_edge.v1 import beam_service_pb2 as pb
from drawn_site import draw

RX = ("rx", (302, 90))


@pytest.fixture
def show(drawn_bundle):
    """Shows `(camera, radios, age in seconds)` in turn to a link, and gives its state after each."""
    settings = LinkSettings(bundle=drawn_bundle, lease_ms=10_000, max_skew_ms=1000)

    async def play(frames):
        cameras = {name: Camera(name, None) for name in ("front", "back")}
        link, states = ServingLink("lab", settings, Model.load("lab", settings), cameras), []
        for name, radios, age_s in frames:
            pixels = draw(radios, name) if radios is not None else draw([])[:100]
            cameras[name].shot = Shot(pixels, time.monotonic() - age_s)
            cameras[name].listeners[0]()
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
            assert len(asyncio.all_tasks()) == 1, "the model is at work again, with no new frame"
            states.append((link.decision, link.decider.prediction, link.decider.frame_s))
        return states

    return lambda *frames: asyncio.run(play(frames))


def test_only_frames_close_in_time_are_combined_and_the_older_bounds_the_lease(show):
    radios = [("tx", (150, 160)), RX]
    for age_s, cameras in ((0.3, {"front", "back"}), (3, {"front"})):
        (_, _, first_s), (_, prediction, frame_s) = show(("back", radios, age_s), ("front", radios, 0))
        assert {detection.camera for detection in prediction.detections} == cameras
        assert (frame_s == first_s) == ("back" in cameras)


def test_a_quick_camera_that_cannot_see_neither_ends_nor_renews_a_slow_ones_lease(show):
    before, after, blind = show(("front", [("tx", (70, 160)), RX], 3), ("back", [RX], 0), ("front", [RX], 0))
    assert before[0].candidates and after == before and blind[0].reason == pb.REASON_NOT_SEEN


def test_a_camera_of_the_wrong_shape_is_left_out(show):
    (first, _, _), (second, _, _) = show(("front", [("tx", (70, 160)), RX], 0.5), ("back", None, 0))
    assert first.candidates and second.candidates == first.candidates


def test_a_frame_older_than_the_lease_decides_nothing(show):
    assert show(("front", [("tx", (70, 160)), RX], 11))[0][0].reason == pb.REASON_NO_FRAME


def test_cameras_that_disagree_do_not_take_turns_to_steer(show):
    here, elsewhere = [("tx", (150, 160)), RX], [("tx", (150, 160)), ("rx", (395, 90))]
    turns = [(("front", here), ("back", elsewhere))[n % 2] + (9 - 1.5 * n,) for n in range(6)]
    reasons = [decision.reason for decision, _, _ in show(*turns)]
    assert reasons == [pb.REASON_UNSPECIFIED] + [pb.REASON_OUTSIDE_SURVEY] * 5


def test_the_beam_stays_through_a_tie_and_follows_a_real_change_at_once(show):
    def beams(*places):
        frames = [("front", [("tx", (x, 160)), RX], 0) for x in places]
        return [decision.candidates[0].tx.index for decision, _, _ in show(*frames)]

    assert beams(120, 178, 62) == [7, 63, 3]
    places = range(120, 151)
    rightward, leftward = beams(*places), beams(*reversed(places))
    assert rightward.count(7) > leftward.count(7) > 0
