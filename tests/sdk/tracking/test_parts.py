import numpy as np
import pytest

from beamvis.beam_grid import BeamGrid
from beamvis.codebook import Beam, Codebook
from beamvis.tracking.checks import Audits, SignalScale
from beamvis.tracking.motion import Sighting
from beamvis.tracking.paths import find_paths
from beamvis.tracking.slides import Slides
from beamvis.tracking.tracks import MAX_TRACKS, Tracks


def hill(beams, summit, width=1.0):
    return (-3 * ((np.arange(beams) - summit) / width) ** 2).astype(np.float32)


@pytest.mark.parametrize(("jitter", "tolerance"), [(0, 0.01), (0.1, 0.09)])
def test_a_track_foresees_steady_motion_and_smooths_a_jittering_box(jitter, tolerance):
    tracks, rng, errors = Tracks(), np.random.default_rng(0), []
    for time_s in np.arange(100) / 10:
        tracks.see([Sighting(2 * time_s + rng.normal(0, jitter), 5, 1)], time_s)
        (track,) = tracks.alive(time_s)
        errors.append(abs(tracks.place(track, time_s + 0.1)[0] - 2 * (time_s + 0.1)))
    assert np.median(errors[20:]) <= tolerance


def test_tracks_pass_through_each_other_and_are_limited_in_number():
    tracks = Tracks()
    for time_s in np.arange(40) / 20:
        xs = sorted([3 * time_s, 6 - 3 * time_s])
        tracks.see([Sighting(x, 0, 1) for x in xs[: 1 if xs[1] - xs[0] < 0.6 else 2]], time_s)
    assert [
        round(tracks.place(track, 2)[0]) for track in sorted(tracks.alive(2), key=lambda t: t.number)
    ] == [6, 0]
    tracks.see([Sighting(10 * n, 9, 1) for n in range(50)], 2)
    assert len(tracks.alive(2)) == MAX_TRACKS


def test_a_map_comes_apart_into_its_paths_and_a_sidelobe_is_not_one():
    direct = np.maximum(hill(32, 10), hill(32, 15) - 13)[:, None] + hill(9, 3) + 25
    reflected = hill(32, 26)[:, None] + hill(9, 7) + 15
    paths = find_paths(np.maximum(np.maximum(direct, reflected), -5))
    assert paths.tx_db.argmax(axis=1).tolist() == [10, 26] and paths.rx_db.argmax(axis=1).tolist() == [3, 7]
    assert paths.tx_db.max(axis=1).tolist() == [25, 15]


def test_with_one_steering_end_a_second_hill_is_a_second_path():
    paths = find_paths(np.maximum(hill(64, 10, 2), hill(64, 40, 2) - 7)[None])
    assert paths.rx_db.argmax(axis=1).tolist() == [10, 40]


def test_a_slide_moves_a_hill_and_a_heading_spreads_as_a_random_walk():
    slides = Slides(13, error=0.1, turning_deg_per_beam=10, has_turned=False)
    at = int(np.abs(slides.offsets - 1.5).argmin())
    assert slides.apply(hill(13, 5)[None])[0, at, 4:10] == pytest.approx(hill(13, 6.5)[4:10], abs=1e-3)
    soon = slides.transition(0.05, has_turned=True)[:, at]
    near = np.abs(slides.offsets - 1.5) < 1.4
    assert soon.sum() == pytest.approx(1)
    assert soon[near] @ (slides.offsets[near] - 1.5) ** 2 == pytest.approx(0.8**2 * 0.05, rel=0.05)


def test_a_grid_orders_beams_by_azimuth_and_skips_the_pairs_that_a_site_lacks():
    codebook = Codebook(beams=[Beam(index=n, azimuth_deg=deg) for n, deg in ((1, 20), (2, -20), (7, 0))])
    grid = BeamGrid([(1, 0), (2, 0), (7, 0), (7, 1)], {"tx": codebook, "rx": Codebook.of_numbers([0, 1])})
    assert [grid.neighbours(pair) for pair in (0, 2)] == [[2], [1, 0, 3]] and grid.steps_deg == [20, 120]
    assert grid.summit(np.float32([9, 7, 10, 0])) == pytest.approx([1.25, 0])


def test_a_signals_scale_is_found_in_spite_of_fades():
    scale, rng = SignalScale(), np.random.default_rng(0)
    for n in range(200):
        scale.learn(20 - 75 + rng.normal(0, 0.3) - 15 * (n % 10 < 6), best_db=20)
    assert scale.snr_db(-60) == pytest.approx(15, abs=0.15)


def test_an_audit_is_asked_for_once_and_put_off_by_a_sweep():
    audits, times_s = Audits(), np.arange(0, 8, 0.25)
    assert [time_s for time_s in times_s if audits.is_due(time_s, 5)] == [0.5, 5.5]
    audits.hear_sweep(9)
    assert not audits.is_due(13, 5) and audits.is_due(14, 5) and audits.is_due(14, 5)
