import numpy as np
import pytest

from beamvis.pair_grid import PairGrid
from beamvis.paths import Paths, decompose
from true_map import RX, true_pattern


def hill(beams, summit, width=1.0):
    return (-3 * ((np.arange(beams) - summit) / width) ** 2).astype(np.float32)


def test_the_powers_of_paths_add_for_the_pairs_that_a_site_has():
    grid = PairGrid([(7, 1), (2, 0), (7, 0)])
    paths = Paths(np.float32([20, 17]), np.float32([[0, -3], [-50, 0]]), np.float32([[0, -10], [0, -10]]))
    assert paths.pair_levels_db(grid) == pytest.approx([10.01, 20, 20.01], abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_map_comes_apart_into_its_paths_in_any_order_of_beams(seed):
    direct = np.maximum(hill(32, 10), hill(32, 15) - 13)[:, None] + hill(9, 3) + 25
    reflected = hill(32, 26)[:, None] + hill(9, 7) + 15
    tx, rx = map(np.random.default_rng(seed).permutation, (32, 9))
    levels_db = np.maximum(np.maximum(direct, reflected), -5)[tx][:, rx]
    paths = decompose(levels_db.ravel(), PairGrid(list(np.ndindex(32, 9))))
    assert paths.levels_db[:2].tolist() == [25, 15] and paths.levels_db[2] < -5  # The sidelobe is no path.
    assert tx[paths.tx_db[:2].argmax(axis=1)].tolist() == [10, 26]
    assert rx[paths.rx_db[:2].argmax(axis=1)].tolist() == [3, 7]


def test_a_pattern_gives_back_the_bearing_of_a_profile():
    bearings = np.radians([-40, 7, 25])
    profiles_db = 10 * np.log10([RX.gains((np.cos(one), np.sin(one)), 0) + 1e-3 for one in bearings])
    assert true_pattern().bearings_of(profiles_db) == pytest.approx([320, 7, 25], abs=1)
