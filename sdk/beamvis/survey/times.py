"""The column `time_s`: reading it as one clock in seconds, and the signs that it cannot be read so."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from statistics import median

UNIX_S = 1e9, 1e11  # These are the Unix times of 2001 and 5138. A larger number counts milliseconds.
PAUSE_S = 60.0  # This gap is put between two passes. It is longer than a fade, or a tracker's memory.
MIN_PASS = 10  # A pass has this many captures or more. In shuffled names, time rises for only about two.
MAX_TIED_SHARE = 0.1  # If a larger share of the times repeat, the clock has probably been rounded.
MIN_STEP_MS = 5  # Frames come at least this many milliseconds apart, and seldom this many seconds.
MIN_FILMED = 60  # Two seconds of video have this many captures. A survey by hand has fewer, minutes apart.
MIN_TIMED = 10  # Fewer times than this are used for nothing.


def on_one_clock(times: Mapping[str, float], groups: Mapping[str, str]) -> dict[str, float]:
    """Each capture's time in seconds. If the clock restarts in each pass, the passes are laid end to end."""
    times_s = {name: time / 1000 if time >= UNIX_S[1] else time for name, time in times.items()}
    passes = _find_passes(times_s, groups)
    if not _overlap(passes, times_s):
        return times_s
    start_s = min(times_s.values())
    for names in passes:
        shift_s = start_s - min(times_s[name] for name in names)
        times_s |= {name: times_s[name] + shift_s for name in names}
        start_s = max(times_s[name] for name in names) + PAUSE_S
    return times_s


def _find_passes(times_s: Mapping[str, float], groups: Mapping[str, str]) -> list[list[str]]:
    """The names of the captures in each pass.

    A pass is a stretch of captures, sorted by name, in which time never falls. If such stretches are too
    short, the names say nothing about the order of recording, and each group is taken as a pass.
    """
    stretches: list[list[str]] = []
    by_group = defaultdict(list)
    for name in sorted(times_s, key=_natural_order):
        if not stretches or times_s[name] < times_s[stretches[-1][-1]]:
            stretches.append([])
        stretches[-1].append(name)
        by_group[groups[name]].append(name)
    if len(stretches) <= max(1, len(times_s) / MIN_PASS):
        return stretches
    return list(by_group.values())


def _natural_order(name: str) -> str:
    """A sort key that puts c9 before c10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _overlap(passes: Sequence[Sequence[str]], times_s: Mapping[str, float]) -> bool:
    """Whether the passes' times interleave. One link records one pass at a time, so the clock restarted."""
    if len(passes) < 2:
        return False
    by_time = sorted((times_s[name], number) for number, names in enumerate(passes) for name in names)
    ranks = defaultdict(list)
    for rank, (_, number) in enumerate(by_time):
        ranks[number].append(rank)
    return any(median(_steps(own)) > 1 for own in ranks.values() if len(own) > 2)


def doubt_about_times(times: Iterable[float | None]) -> str | None:
    """A message that says why these times cannot be trusted and what to do, or `None` if they can."""
    times_s = sorted(time for time in times if time is not None)
    if len(times_s) < MIN_TIMED:
        return None
    steps_s = _steps(times_s)
    if (tied := steps_s.count(0)) > MAX_TIED_SHARE * len(steps_s):
        return (
            f"{tied} of {len(times_s)} captures repeat the time_s of another, as if it had been rounded. "
            "Write each capture's own time in seconds, with three decimals, or delete the column"
        )
    is_unix_time = times_s[len(times_s) // 2] >= UNIX_S[0]
    if len(times_s) >= MIN_FILMED and not is_unix_time and median(steps_s) >= MIN_STEP_MS:
        return (
            f"time_s rises by {median(steps_s):g} from one capture to the next. If that is milliseconds, "
            "divide the column by 1000. If it is seconds, delete the column: such slow times are of no use"
        )
    return None


def _steps(values: Iterable[float]) -> list[float]:
    return [later - earlier for earlier, later in pairwise(values)]
