"""Following people in drawn thumbnails, against where they were drawn."""

import base64
from dataclasses import replace

import cv2
import numpy as np
import pytest

from beamvis import BeamTracker, BeamvisError
from beamvis.bundle.blockage import Anchor, Sightline, Warnings
from beamvis.images import as_jpeg
from beamvis.scene.hazard import foresee
from beamvis.selector import Selector
from beamvis.vision.observer import Observation
from beamvis.vision.people.background import Background
from beamvis.vision.people.layout import WatchedView
from beamvis.vision.people.people_observer import PeopleObserver
from beamvis.vision.people.people_tracker import PeopleTracker
from beamvis.vision.people.sharing import SharedWalkers
from beamvis.vision.people.viewpoint import WAIST_M
from beamvis.vision.view.aligner import IN_PLACE
from disturbances import flicker, move
from hall.blocks import block, paint
from hall.site import Hall, HallCamera
from small_hall import SmallHall

HALL = SmallHall()
FROM_ABOVE = SmallHall(
    Hall(camera=HallCamera(origin=(3.5, 5, 6), target=(3.5, 4.5, 0), field_of_view_deg=80))
)
FPS = 10


def watch(scenes, hall=HALL, stations=lambda n: [], tracker=None, start=0):
    """The walkers after each scene, which is what `draw` takes."""
    tracker = tracker or PeopleTracker(hall.room, hall.viewpoint)
    return [tracker.see(hall.draw(**scene), stations(n), n / FPS) for n, scene in enumerate(scenes, start)]


def walk(start, end, seconds):
    return np.linspace(start, end, round(seconds * FPS) + 1)


@pytest.mark.parametrize("hall", [HALL, FROM_ABOVE], ids=["from a corner", "from above"])
def test_a_walkers_place_and_velocity_are_found_on_the_floor(hall):
    route = walk((2, 4), (4.4, 4.5), seconds=2)
    *_, walkers = watch([{"people": [at]} for at in route], hall)
    (state,) = walkers.states
    assert np.hypot(*(state[:2] - hall.from_camera(route[-1]))) < 0.25
    assert np.hypot(*(state[2:] - (hall.from_camera(route[-1]) - hall.from_camera(route[0])) / 2)) < 0.35


def test_two_people_who_pass_each_other_keep_their_courses():
    left, right = walk((2, 5), (5, 3), seconds=3), walk((4.3, 2), (1.3, 4), seconds=3)
    seen = watch([{"people": pair} for pair in zip(left, right, strict=True)])
    assert [len(walkers.states) for walkers in seen[2:]] == [2] * 29
    for route in (left, right):
        assert np.linalg.norm(seen[-1].places_m - HALL.from_camera(route[-1]), axis=1).min() < 0.3


@pytest.mark.parametrize(
    "light", [lambda n: 1 - n / 50, lambda n: 0.5 + 0.6 * (n % 10 > 4)], ids=["dusk", "switch"]
)
def test_the_light_makes_nobody_appear_or_vanish(light):
    route = walk((2, 4), (5, 4), seconds=3)
    seen = watch([{"people": [at], "light": light(n)} for n, at in enumerate(route)])
    assert {len(walkers.states) for walkers in seen[2:]} == {1}


@pytest.mark.parametrize("gains", [(0.55,) * 3, (1.35,) * 3, (0.7, 1, 1.4)], ids=["off", "on", "coloured"])
def test_a_lamp_over_part_of_the_room_leaves_no_phantoms(gains):
    tracker, counts = PeopleTracker(HALL.room, HALL.viewpoint), []
    for n in range(100):
        picture = HALL.draw(people=[(2 + (n - 80) / 10, 4)] * (n >= 80))
        if n >= 5:
            picture[:, 107:213] = np.minimum(picture[:, 107:213] * gains, 255)
        counts.append(len(tracker.see(picture, [], n / FPS).states))
    assert not any(counts[:80]) and counts[83:] == [1] * 17


def test_a_chair_that_somebody_carries_in_is_soon_no_person():
    there, back = walk((2, 4), (4, 4.6), seconds=2), walk((4, 4.6), (6.9, 1), seconds=4)
    carried = [{"people": [at], "chairs": [at + np.array([0.2, 0.2])]} for at in there]
    left = [{"people": [at], "chairs": [(4.2, 4.8)]} for at in back]
    *_, walkers = watch([*carried, *left])
    assert len(walkers.states) == 1 and np.hypot(*(walkers.places_m[0] - HALL.from_camera((4.2, 4.8)))) > 2


def test_a_chair_that_is_left_joins_the_room_and_hides_nobody():
    tracker, chair = PeopleTracker(HALL.room, HALL.viewpoint), [(4, 4.6)]
    seen = watch([{"chairs": chair}] * 100, tracker=tracker)
    assert not any(len(walkers.states) for walkers in seen[12:])
    route = walk((2.5, 4.5), (4.9, 2.7), seconds=2.4)  # behind it
    seen = watch([{"chairs": chair, "people": [at]} for at in route], tracker=tracker, start=100)
    assert [len(walkers.states) for walkers in seen[2:]] == [1] * 23
    assert np.hypot(*(seen[-1].places_m[0] - HALL.from_camera(route[-1]))) < 0.25


def test_somebody_who_stands_does_not_fade_into_the_room_and_is_forgotten_on_leaving():
    scenes = [{"people": [at]} for at in walk((2, 4), (3, 4), seconds=1)]
    seen = watch([*scenes, *scenes[-1:] * 120, *[{}] * 7])
    assert len(seen[130].states) == 1 and len(seen[-1].states) == 0


def test_a_station_as_large_as_a_person_is_not_one():
    route = walk((2, 4), (4, 4), seconds=2)

    def polygons(n):
        waist = HALL.viewpoint.project(HALL.from_camera(route[n : n + 1]), 0.86)
        return [
            waist + [(-1.5, -1.2), (1.5, -1.2), (1.5, 1.2), (-1.5, 1.2)] @ HALL.viewpoint.outlines(waist)[0].T
        ]

    assert not any(len(w.states) for w in watch([{"people": [at]} for at in route], stations=polygons))


def test_an_old_frame_and_a_picture_of_something_else_change_nothing():
    tracker = PeopleTracker(HALL.room, HALL.viewpoint)
    *_, walkers = watch([{"people": [at]} for at in walk((2, 4), (3, 4), seconds=1)], tracker=tracker)
    assert np.array_equal(tracker.see(HALL.draw(), [], 0.5).states, walkers.states)
    noise = np.random.default_rng(0).integers(256, size=HALL.room.shape, dtype=np.uint8)
    assert [len(tracker.see(noise, [], 2 + n / FPS).states) for n in range(3)] == [0] * 3


@pytest.fixture
def warning_site(selector, frame):
    room = base64.b64encode(as_jpeg(frame, 320, 95))
    view = WatchedView(camera="side", zoom=0.32, room=room, viewpoint=HALL.viewpoint, station_shapes={})
    anchor = Anchor(moves=False, place_m=(0, 0), height_m=1)
    warnings = Warnings(view=view, sightline=Sightline(ends={"tx": anchor, "rx": anchor}, half_width_m=0.2))
    return selector.site.model_copy(update={"warnings": warnings})


@pytest.mark.parametrize(
    ("color", "change"),
    [
        ("bgr", lambda frame: move(frame, right=0.02, degrees=1)),
        ("bgr", lambda frame: cv2.resize(frame, None, fx=2, fy=2)),
        ("rgb", lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2RGBA)),
    ],
)
def test_a_thumbnail_shows_the_surveyed_view_whatever_the_frame(selector, warning_site, frame, color, change):
    thumbnail = Selector(warning_site, selector.networks, color=color).observe(change(frame)).thumbnail
    difference = cv2.absdiff(thumbnail, warning_site.warnings.view.room_picture()).max(axis=2)
    assert np.mean(difference[12:-12, 12:-12] > 30) < 0.01


def test_only_a_bundle_that_warns_makes_thumbnails_and_its_tracker_drops_them(selector, warning_site, frame):
    assert selector.observe(frame).thumbnail is None
    tracker = BeamTracker(Selector(warning_site, selector.networks))
    observation = tracker.selector.observe(frame)
    tracker.see(observation, 0)
    assert all(kept.thumbnail is None for _, kept in tracker._scene._newest.values())
    with pytest.raises(BeamvisError, match="another's"):
        BeamTracker(selector).see(observation, 0)


def watched_view(hall, viewpoint=None):
    room = base64.b64encode(as_jpeg(hall.room, 320, 95))
    return WatchedView(
        camera="c", zoom=1, room=room, viewpoint=viewpoint or hall.viewpoint, station_shapes={}
    )


@pytest.mark.parametrize(
    ("size_m", "bgr"),
    [((1, 0.6, 1.4), (40, 90, 140)), ((2.2, 1.1, 2), (30, 180, 220)), ((4, 1.8, 2), (225, 230, 230))],
    ids=["a trolley", "a forklift", "a van of the floor's hue"],
)
def test_whatever_is_tall_enough_to_block_is_warned_of(size_m, bgr):
    ends = {
        end: Anchor(moves=False, place_m=FROM_ABOVE.from_camera((3.2, y)), height_m=1.2)
        for end, y in (("tx", 0.3), ("rx", 6))
    }
    warnings = Warnings(view=watched_view(FROM_ABOVE), sightline=Sightline(ends=ends, half_width_m=0.17))
    tracker, chances = PeopleTracker(FROM_ABOVE.room, FROM_ABOVE.viewpoint), []
    for n in range(-25, round(size_m[0] / 0.12)):  # Its front reaches the link at 0, at 1.2 m/s.
        picture = FROM_ABOVE.draw()
        paint(
            picture,
            FROM_ABOVE.camera,
            [block((3.2 + 0.12 * n - size_m[0] / 2, 3, size_m[2] / 2), size_m, bgr)],
        )
        chances.append(foresee(warnings, tracker.see(picture, [], n / FPS), {}, n / FPS).probability)
    assert max(chances[:10]) < 0.5 < min(chances[22:27]) and np.mean(np.greater(chances[25:], 0.5)) > 0.7


def test_two_bundles_search_a_camera_once_and_each_gets_its_own_floor():
    higher = HALL.viewpoint.model_copy(update={"height_m": 4.0})
    shared, views = SharedWalkers(), [watched_view(HALL), watched_view(HALL, higher)]
    first, second = (PeopleObserver(view, shared=shared) for view in views)
    for n, at in enumerate(walk((2, 4), (4.4, 4.5), seconds=2)):
        observation = Observation((), {}, ("c",), {"c": IN_PLACE}, 0, 0, thumbnail=HALL.draw([at]))
        found = first.see(observation, n / FPS).walkers
        assert not second.is_due(n / FPS)
        passed_on = second.see(replace(observation, thumbnail=None), n / FPS).walkers
    scale = (4.0 - WAIST_M) / (HALL.viewpoint.height_m - WAIST_M)
    np.testing.assert_allclose(passed_on.states, scale * found.states, rtol=1e-3)
    assert len(found.states) == 1 and second.is_due(3.0)


@pytest.mark.parametrize(("bands", "depth"), [(3, 0.04), (3, 0.15), (6.5, 0.25)])
def test_rolling_bands_of_flicker_are_nobody_and_hide_nobody(bands, depth):
    tracker, route = PeopleTracker(HALL.room, HALL.viewpoint), walk((2, 4), (4.4, 4.5), seconds=2)
    for n, at in enumerate(route):
        walkers = tracker.see(flicker(HALL.draw(people=[at]), n / FPS, bands, depth), [], n / FPS)
        assert len(walkers.states) == 1 or n < 2
    assert np.hypot(*(walkers.places_m[0] - HALL.from_camera(route[-1]))) < 0.25
    background = Background(HALL.room)
    assert background.foreground(background.relight(flicker(HALL.room, 0, bands, depth))).mean() < 0.002
