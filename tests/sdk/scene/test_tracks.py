import numpy as np
import pytest

from beamvis.bundle.motion import SurveyedMotion
from beamvis.scene.tracks import MAX_TRACKS, Sighting, Tracks


@pytest.mark.parametrize(("jitter", "tolerance"), [(0, 0.01), (0.1, 0.09)])
def test_a_track_foresees_steady_motion_and_smooths_a_jittering_box(jitter, tolerance):
    motion = SurveyedMotion(region=0, acceleration=0.1, sighting_error=jitter + 0.01)
    tracks, rng, errors = Tracks(motion), np.random.default_rng(0), []
    for time_s in np.arange(100) / 10:
        tracks.see([Sighting(2 * time_s + rng.normal(0, jitter), 5, 1)], time_s)
        (track,) = tracks.alive(time_s)
        errors.append(abs(track.place(time_s + 0.1)[0] - 2 * (time_s + 0.1)))
    assert np.median(errors[20:]) <= tolerance


def test_tracks_pass_through_each_other_and_are_limited_in_number():
    tracks = Tracks()
    for time_s in np.arange(40) / 20:
        xs = sorted([3 * time_s, 6 - 3 * time_s])
        tracks.see([Sighting(x, 0, 1) for x in xs[: 1 if xs[1] - xs[0] < 0.6 else 2]], time_s)
    assert [round(track.place(2)[0]) for track in sorted(tracks.alive(2), key=lambda t: t.number)] == [6, 0]
    tracks.see([Sighting(10 * n, 9, 1) for n in range(50)], 2)
    assert len(tracks.alive(2)) == MAX_TRACKS


def test_a_new_track_moves_as_things_did_there_in_the_survey():
    velocities = [(2, 0, 9, 0), (8, 0, -9, 0)] * 50
    motion = SurveyedMotion(region=0, acceleration=1, sighting_error=0.03, velocities=velocities)
    tracks = Tracks(motion)
    tracks.see([Sighting(2, 0, 1), Sighting(8, 0, 1)], 0)
    assert [track.place(0.1)[0] for track in tracks.alive(0)] == pytest.approx([2.9, 7.1], abs=0.03)
