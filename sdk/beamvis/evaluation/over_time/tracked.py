"""Playing a run of ticks through `BeamTracker`. When it declines, the radios sweep."""

import math
from collections.abc import Iterator, Mapping, Sequence

from beamvis.evaluation.over_time.meter import Meter
from beamvis.evaluation.over_time.timeline import Step, Tick
from beamvis.pair_grid import PairGrid
from beamvis.prediction import End, Pair
from beamvis.scene.scene import Scene
from beamvis.selector import Selector
from beamvis.tracker import BeamTracker

Headings = Mapping[float, Mapping[End, float]]
"""The headings that the stations reported, in degrees, by the time of each tick and then by end."""


def with_probes(
    tracker: BeamTracker,
    run: Sequence[Tick],
    pairs: Sequence[Pair],
    noise_db: float = 0.0,
    headings: Headings | None = None,
) -> Iterator[Step]:
    """Play a run with radios that measure any pair that the tracker asks for.

    `pairs` names the entries of each tick's `snrs_db`, and `noise_db` is the standard deviation of a reading.
    """
    numbers, meter = {pair: number for number, pair in enumerate(pairs)}, Meter(PairGrid(pairs), noise_db)
    in_use = None
    for tick in run:
        now_s, snrs_db, _ = tick
        _tell(tracker, tick, headings or {})
        rounds, free = [], in_use  # Traffic gives one reading of the pair in use at no cost.
        while asked := [probe.pair for probe in tracker.probes(now_s)]:
            read_db = {
                pair: meter.read(snrs_db, numbers[pair]) if pair in numbers else math.nan for pair in asked
            }
            tracker.hear(read_db, now_s)
            rounds.append(sum(pair != free for pair in asked))
            free = None if free in asked else free
        if beam := tracker.predict(now_s).best:
            in_use = beam.pair
        else:
            read_db = {pairs[number]: level_db for number, level_db in meter.sweep(snrs_db).items()}
            tracker.hear(read_db, now_s, swept=True)
            in_use = max(read_db, key=read_db.__getitem__)
        yield Step(numbers.get(in_use), [count for count in rounds if count], swept=not beam)


def with_signal(
    tracker: BeamTracker,
    run: Sequence[Tick],
    pairs: Sequence[Pair],
    noise_db: float = 0.0,
    headings: Headings | None = None,
) -> Iterator[Step]:
    """Play a run as `with_probes` does, but with stock radios, which report only their signal and choice."""
    numbers, meter = {pair: number for number, pair in enumerate(pairs)}, Meter(PairGrid(pairs), noise_db)
    for tick in run:
        now_s, snrs_db, _ = tick
        _tell(tracker, tick, headings or {})
        if beam := tracker.predict(now_s).best:
            number = numbers.get(beam.pair, int(snrs_db.argmin()))
            tracker.hear_signal(beam.pair, meter.read(snrs_db, number), now_s)
            beam = tracker.predict(now_s).best
        if beam:
            yield Step(numbers.get(beam.pair))
        else:
            read_db = meter.sweep(snrs_db)
            choice = max(read_db, key=read_db.__getitem__)
            tracker.hear_signal(pairs[choice], meter.read(snrs_db, choice), now_s, swept=True)
            yield Step(choice, swept=True)


def side_by_side(
    selector: Selector,
    run: Sequence[Tick],
    pairs: Sequence[Pair],
    noise_db: float,
    headings: Headings,
    prices_db: Sequence[float],
) -> Iterator[list[Step]]:
    """Play a run on stock radios and with probes at each price. Each tick gives their steps in that order.

    The trackers share one scene, as the daemon's links do, so that radios and people are tracked only once.
    """
    scene = Scene(selector)
    without_frames = [tick._replace(arrivals=()) for tick in run]
    links = [with_signal(BeamTracker(selector, scene=scene), without_frames, pairs, noise_db, headings)]
    for price_db in prices_db:
        tracker = BeamTracker(selector, price_db=price_db, scene=scene)
        links.append(with_probes(tracker, without_frames, pairs, noise_db, headings))
    for tick in run:
        for observation, taken_s in tick.arrivals:
            scene.see(observation, taken_s)
        yield [next(link) for link in links]


def _tell(tracker: BeamTracker, tick: Tick, headings: Headings) -> None:
    """Give the tracker the frames and headings that arrive at a tick."""
    for observation, taken_s in tick.arrivals:
        tracker.see(observation, taken_s)
    for end, heading_deg in headings.get(tick.time_s, {}).items():
        tracker.hear_heading(end, heading_deg, tick.time_s)
