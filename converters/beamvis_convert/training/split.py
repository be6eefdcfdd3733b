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
    sizes = {name: sum(map(counts, group)) for name, group in groups.items()}
    costs = {name: sum(map(precious, group)) for name, group in groups.items()}
    wanted = share * sum(sizes.values())
    most = max(share, 0.5) * sum(sizes.values())
    spare = sum(costs.values()) // 2

    names = list(groups)
    shuffled = [names[at] for at in rng.permutation(len(names))]
    held_out = set()
    taken = 0
    for name in sorted(shuffled, key=lambda name: costs[name] > 0):
        if sizes[name] and taken < wanted and taken + sizes[name] <= most and costs[name] <= spare:
            held_out.add(name)
            taken += sizes[name]
            spare -= costs[name]
    return [c for c in captures if c.group not in held_out], [c for c in captures if c.group in held_out]
