"""Checking each radio's locks against the leases that were given, and those against the camera's frames."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

from service.faults.noting_daemon import Given
from service.radio import Call

Span = tuple[float, float]


def overstays(calls: Sequence[Call], leases: Sequence[Given], excuses: Sequence[Span]) -> Iterator[Span]:
    """The times for which one radio was on a beam with no lease for it. One that is left locked never ends.

    `excuses` are the times in which nothing could release it.
    """
    covers: dict[int, list[Span]] = {}
    for given in leases:
        covers.setdefault(given.beam, []).append((given.time_s, given.expiry_s))
    covers = {beam: _merged([*spans, *excuses]) for beam, spans in covers.items()}
    changes = [call for call in calls if call.name in ("steer", "release")]
    for call, following in pairwise([*changes, Call(math.inf, "", None)]):
        if call.name == "steer":
            yield from _uncovered((call.time_s, following.time_s), covers.get(call.value, []))


def longest_past_a_frame_s(leases: Sequence[Given], frames_s: Sequence[float]) -> float:
    """The longest time from the last good frame that the camera had sent to the end of a lease."""
    ordered_s = sorted(frames_s)
    return max(given.expiry_s - ordered_s[bisect_right(ordered_s, given.time_s) - 1] for given in leases)


def _merged(spans: Sequence[Span]) -> list[Span]:
    merged: list[Span] = []
    for start_s, end_s in sorted(spans):
        if merged and start_s <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end_s)
        else:
            merged.append((start_s, end_s))
    return merged


def _uncovered(span: Span, covers: Sequence[Span]) -> Iterator[Span]:
    at_s, end_s = span
    for cover_start_s, cover_end_s in covers:
        if cover_end_s > at_s and cover_start_s < end_s:
            if cover_start_s > at_s:
                yield at_s, cover_start_s
            at_s = cover_end_s
    if at_s < end_s:
        yield at_s, end_s
