"""Holding captures back from training, a whole group at a time."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from beamvis.survey import Capture


def hold_out(
    captures: Sequence[Capture],
    share: float,
    rng: np.random.Generator,
    counts: Callable[[Capture], bool],
    precious: Callable[[Capture], bool] = lambda _: False,
) -> tuple[list[Capture], list[Capture]]:
    """The captures to train on, and those held out: about `share` of the ones that `counts`.

    No group is split, and no more than half is held out, so a single group gives nothing to hold out.
    Groups with a `precious` capture go last, and half of those captures always stay.
    """
    groups: dict[str, list[Capture]] = defaultdict(list)
    for capture in captures:
        groups[capture.group].append(capture)
    tallies = [(name, sum(map(counts, group)), sum(map(precious, group))) for name, group in groups.items()]
    total, spare = sum(tally[1] for tally in tallies), sum(tally[2] for tally in tallies) // 2
    shuffled = [tallies[at] for at in rng.permutation(len(tallies))]
    held, taken = set(), 0
    for name, size, cost in sorted(shuffled, key=lambda tally: tally[2] > 0):
        if size and taken < share * total and taken + size <= max(share, 0.5) * total and cost <= spare:
            held.add(name)
            taken, spare = taken + size, spare - cost
    return [c for c in captures if c.group not in held], [c for c in captures if c.group in held]
