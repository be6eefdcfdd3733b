"""How long leases are, from how fast the cameras and the model have been."""

from collections import defaultdict, deque
from collections.abc import Collection
from itertools import pairwise
from statistics import median_low

SHORTEST_LEASE_S = 0.15
LONGEST_LEASE_S = 1.0
"""A walking radio leaves its beam within about this time, so no default lease is longer."""
SPARE_PERIODS = 1.5  # A lease survives one dropped frame, with half a period to spare for jitter.
TURN_S = 0.02  # Each further link on the same frames takes about this long while it is blocked.
SAMPLES = 9  # Durations are medians of this many samples, so that one stall does not change them.
MIN_SAMPLES = 3  # No link is called too slow on fewer samples than this.

TOO_SLOW_FROM, TOO_SLOW_UNTIL = 0.9, 0.8
"""A link is too slow once the time between its decisions passes the first fraction of the longest lease.

It stays so until that time falls under the second. The gap is hysteresis.
"""
INLINE_S = 0.02  # A quicker model runs on the event loop, since a thread would mostly wait for the GIL.
STALL_S = 0.06  # One search this slow delays the other links, so the model goes back to its thread.


class LeaseLength:
    """Measures frame periods and inference times, and fits the lease to them unless its length is set."""

    def __init__(self, set_lease_s: float | None, links: int) -> None:
        self._turns_s = TURN_S * (links - 1)
        self._set_lease_s = set_lease_s
        self.shortest_s = set_lease_s or SHORTEST_LEASE_S
        self.longest_s = set_lease_s or LONGEST_LEASE_S
        self._frames_s: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=SAMPLES + 1))
        self._searches_s: deque[float] = deque(maxlen=SAMPLES)
        self._too_slow = False

    def hear_frame(self, camera: str, time_s: float) -> None:
        times_s = self._frames_s[camera]
        if not times_s or time_s > times_s[-1]:
            times_s.append(time_s)

    def hear_search(self, duration_s: float, is_whole: bool) -> None:
        """Note how long a search took. `is_whole` says whether the networks ran."""
        if is_whole or duration_s > STALL_S:  # An unaligned frame skips the networks, and is too quick.
            self._searches_s.append(duration_s)

    def forget_model(self) -> None:
        self._searches_s.clear()

    @property
    def inference_s(self) -> float:
        return median_low(self._searches_s or [0.0])

    def frame_period_s(self, camera: str) -> float:
        times_s = self._frames_s[camera]
        return median_low([later - earlier for earlier, later in pairwise(times_s)] or [0.0])

    @property
    def model_is_quick(self) -> bool:
        """Whether every recent search was quick enough to run on the event loop."""
        proven = len(self._searches_s) == SAMPLES
        return proven and self.inference_s < INLINE_S and max(self._searches_s) < STALL_S

    def wait_s(self, frame_period_s: float) -> float:
        """The time from one frame until the decision from the next frame replaces its decision."""
        inference_s = self.inference_s
        if inference_s <= frame_period_s:
            return frame_period_s + inference_s
        # A frame waits for the busy model and is searched. Only then is the next one searched.
        return frame_period_s + 2 * inference_s

    def needed_s(self, cameras: Collection[str]) -> float:
        """The lease that these cameras need. The slowest counts, since it alone may see a radio."""
        period_s = max(map(self.frame_period_s, cameras))
        return self.wait_s(period_s) + SPARE_PERIODS * max(period_s, self.inference_s) + self._turns_s

    def lease_s(self, cameras: Collection[str]) -> float:
        return self._set_lease_s or min(max(self.needed_s(cameras), SHORTEST_LEASE_S), LONGEST_LEASE_S)

    def is_too_slow(self, cameras: Collection[str]) -> bool:
        """Whether leases would run out between decisions, even by the quickest of these cameras."""
        quickest = min(cameras, key=self.frame_period_s)
        measured = len(self._frames_s[quickest]) >= MIN_SAMPLES and len(self._searches_s) >= MIN_SAMPLES
        fraction = self.wait_s(self.frame_period_s(quickest)) / self.longest_s
        self._too_slow = (
            fraction > TOO_SLOW_UNTIL if self._too_slow else measured and fraction > TOO_SLOW_FROM
        )
        return self._too_slow

    def explain(self, cameras: Collection[str]) -> str:
        """Say why the link is too slow, and what to do."""
        quickest = min(cameras, key=self.frame_period_s)
        period_s, inference_s = self.frame_period_s(quickest), self.inference_s
        remedy = "a quicker bundle or more threads" if inference_s > period_s else "a higher frame rate"
        return (
            f"camera {quickest} gives a frame every {period_s * 1e3:.0f} ms and the model takes "
            f"{inference_s * 1e3:.0f} ms, so a lease of {self.longest_s * 1e3:.0f} ms would run out "
            f"between decisions. Use {remedy} or, if the radios move slowly, set lease_ms to "
            f"{self.needed_s([quickest]) * 1e3:.0f}"
        )
