"""The way round a coming blockage: the best pair of another path, going by any recent reading of it."""

from beamvis.beam_grid import BeamGrid
from beamvis.tracking.moment import Moment
from beamvis.tracking.paths import find_paths
from beamvis.vision.network import Floats

SAME_PATH_BEAMS = 1  # a path's summit moves no further while a reading of it still counts
BLOCKED_DB = 8.0  # under the map, which is never so far out: somebody is in that path too
READING_S = 0.3  # for which a reading of a path counts. A person takes longer to cross it


class Detours:
    def __init__(self, grid: BeamGrid) -> None:
        self._grid = grid
        self._readings: dict[int, tuple[float, float]] = {}
        """By pair: when it was last measured, and its dB."""
        self._summits: tuple[Floats, list[int]] | None = None

    def hear(self, moment: Moment) -> None:
        recent_s = moment.started_s - READING_S
        self._readings = {pair: reading for pair, reading in self._readings.items() if reading[0] >= recent_s}
        for pair, reading_db in moment.readings_db.items():
            self._readings[pair] = moment.started_s, reading_db

    def best(self, clear_db: Floats, now_s: float) -> int | None:
        """`clear_db` is what is expected of every pair, with nobody in the way."""
        levels_db = {}
        for pair in self._other_summits(clear_db):
            reading_db = self._reading_db(pair, now_s)
            if reading_db is None:
                levels_db[pair] = clear_db.item(pair)
            elif reading_db > clear_db[pair] - BLOCKED_DB:
                levels_db[pair] = reading_db
        return max(levels_db, key=levels_db.__getitem__, default=None)

    def is_measured(self, pair: int, now_s: float) -> bool:
        return self._reading_db(pair, now_s) is not None

    def _reading_db(self, pair: int, now_s: float) -> float | None:
        """The newest of that pair's path, and the strongest if there are several."""
        near = (self._readings.get(other) for other in self._grid.around(pair, SAME_PATH_BEAMS))
        recent = [reading for reading in near if reading and now_s - reading[0] <= READING_S]
        return max(recent)[1] if recent else None

    def _other_summits(self, clear_db: Floats) -> list[int]:
        """A bump on the direct path's own hill is no way round. One moment asks of one map several times."""
        if self._summits is None or self._summits[0] is not clear_db:
            paths = find_paths(self._grid.picture(clear_db))
            _, *others = self._grid.pairs_at[paths.tx_db.argmax(axis=1), paths.rx_db.argmax(axis=1)].tolist()
            direct = self._grid.around(int(clear_db.argmax()), SAME_PATH_BEAMS)
            self._summits = clear_db, [pair for pair in others if pair >= 0 and pair not in direct]
        return self._summits[1]
