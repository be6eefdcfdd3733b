"""A run of ticks through `BeamTracker`. When it declines, the radios sweep, and find the best pair."""

import math
from collections.abc import Iterator, Sequence

from beamvis.evaluation.over_time.timeline import Step, Tick
from beamvis.prediction import Pair
from beamvis.tracker import BeamTracker


def with_probes(tracker: BeamTracker, run: Sequence[Tick], pairs: Sequence[Pair]) -> Iterator[Step]:
    numbers = {pair: number for number, pair in enumerate(pairs)}
    in_use = None
    for now_s, snrs_db, arrivals in run:
        for observation, taken_s in arrivals:
            tracker.see(observation, taken_s)
        rounds = []
        while asked := [probe.pair for probe in tracker.probes(now_s)]:
            tracker.hear(
                {pair: snrs_db.item(numbers[pair]) if pair in numbers else math.nan for pair in asked}, now_s
            )
            rounds.append(sum(pair != in_use for pair in asked))
        beam = tracker.predict(now_s).best
        in_use = beam.pair if beam else pairs[int(snrs_db.argmax())]
        if not beam:  # a sweep tries each end's beams in turn, so it shows the row and column of its choice
            shown = (pair for pair in pairs if pair[0] == in_use[0] or pair[1] == in_use[1])
            tracker.hear({pair: snrs_db.item(numbers[pair]) for pair in shown}, now_s, swept=True)
        yield Step(numbers.get(in_use), [count for count in rounds if count], swept=not beam)


def with_signal(tracker: BeamTracker, run: Sequence[Tick], pairs: Sequence[Pair]) -> Iterator[Step]:
    """For stock radios, which report only their signal and their own choice."""
    numbers = {pair: number for number, pair in enumerate(pairs)}
    for now_s, snrs_db, arrivals in run:
        for observation, taken_s in arrivals:
            tracker.see(observation, taken_s)
        if beam := tracker.predict(now_s).best:
            signal_db = snrs_db.item(numbers[beam.pair]) if beam.pair in numbers else float(snrs_db.min())
            tracker.hear_signal(beam.pair, signal_db, now_s)
            beam = tracker.predict(now_s).best
        if beam:
            yield Step(numbers.get(beam.pair))
        else:
            best = int(snrs_db.argmax())
            tracker.hear_signal(pairs[best], snrs_db.item(best), now_s, swept=True)
            yield Step(best, swept=True)
