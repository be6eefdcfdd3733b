import asyncio
import time
from pathlib import Path

import pytest

from beamvis import sample
from beamvis_edge.cameras.shot import Shot
from beamvis_edge.daemon.daemon import Daemon
from beamvis_edge.daemon.settings import DaemonSettings
from beamvis_edge.v1 import beam_service_pb2 as pb
from drawn_site import draw

RX = ("rx", (302, 90))


@pytest.fixture
def show(drawn_bundle):
    """Shows `(camera, radios, age in seconds)` in turn to a link, and gives its state after each."""

    async def play(frames):
        lab = {"bundle": drawn_bundle, "lease_ms": 10_000, "cameras": {"front": "0", "back": "1"}}
        link, states = Daemon(DaemonSettings(links={"lab": lab})).links["lab"], []
        started_s = time.monotonic()  # Ages count from here, so that a busy machine does not part the frames.
        for name, radios, age_s in frames:
            pixels = draw(radios, name) if radios is not None else draw([])[:100]
            link.cameras[name].shot = Shot(pixels, started_s - age_s)
            link.cameras[name].listeners[0]()
            await asyncio.sleep(0)
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
            assert len(asyncio.all_tasks()) == 1, "the model is at work again, with no new frame"
            states.append(link.decision)
        return states

    return lambda *frames: asyncio.run(play(frames))


def test_a_quick_camera_that_cannot_see_does_not_end_a_slow_ones_decision(show):
    before, after, blind = show(("front", [("tx", (70, 160)), RX], 3), ("back", [RX], 0), ("front", [RX], 0))
    assert before.candidates and after.candidates[0].tx == before.candidates[0].tx
    assert blind.reason == pb.REASON_NOT_SEEN and list(blind.unseen) == [pb.END_TX]


def test_a_camera_of_the_wrong_shape_is_left_out(show):
    first, second = show(("front", [("tx", (70, 160)), RX], 0.5), ("back", None, 0))
    assert first.candidates and second.candidates == first.candidates
    assert show(("back", None, 0))[0].reason == pb.REASON_BAD_FRAME


def test_a_frame_older_than_the_lease_decides_nothing(show):
    assert show(("front", [("tx", (70, 160)), RX], 11))[0].reason == pb.REASON_NO_FRAME


def test_cameras_that_disagree_do_not_take_turns_to_steer(show):
    here, elsewhere = [("tx", (150, 160)), RX], [("tx", (150, 160)), ("rx", (395, 90))]
    turns = [(("front", here), ("back", elsewhere))[n % 2] + (3 - 0.05 * n,) for n in range(6)]
    reasons = [decision.reason for decision in show(*turns)]
    assert reasons == [pb.REASON_UNSPECIFIED] + [pb.REASON_OUTSIDE_SURVEY] * 5


def test_links_share_a_search_if_it_would_be_the_same():
    link = {"bundle": sample.BUNDLE, "cameras": {"side": "0"}}
    links = {
        "a": link,
        "b": {"bundle": Path(sample.BUNDLE.parent, "..", "sample", sample.BUNDLE.name), "mode": "shadow"}
        | {"cameras": {"side": "0"}},
        "c": link | {"cameras": {"side": "1"}},
        "d": link | {"lease_ms": 500},
    }
    a, b, c, d = (link.search for link in Daemon(DaemonSettings(links=links)).links.values())
    assert a is b and len({a, c, d}) == 3 and a.cameras == d.cameras


def test_two_symbolic_links_to_one_bundle_are_read_apart(tmp_path):
    for name in "ab":
        (tmp_path / name).symlink_to(sample.BUNDLE)
    a, b = Daemon(DaemonSettings(links={name: {"bundle": tmp_path / name} for name in "ab"})).links.values()
    assert a.search is not b.search
