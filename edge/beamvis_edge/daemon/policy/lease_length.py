"""How long leases are, from how fast the cameras and the model have been."""

from collections import defaultdict, deque
from collections.abc import Collection
from itertools import pairwise
from statistics import median_low

SHORTEST_LEASE_S = 0.15
LONGEST_LEASE_S = 1.0
"""A walking radio leaves its beam within about this time, so no default lease is longer."""
SPARE_PERIODS = 1.5  # a lease survives one dropped frame, with half a period for jitter
TURN_S = 0.02  # for each further link on the same frames: its tracker and its messages, while it is blocked
SAMPLES = 9  # figures are medians of this many, so that one stall moves nothing
MIN_SAMPLES = 3  # before a link is called too slow

TOO_SLOW_FROM, TOO_SLOW_UNTIL = 0.9, 0.8
"""The fraction of the longest lease that passes between decisions. They differ so that the verdict holds."""
INLINE_S = 0.02  # below this, a thread would lose more in waiting for the interpreter's lock than it saves
STALL_S = 0.06  # one search this slow holds other links up, and sends the model back to its thread


class LeaseLength:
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
        if is_whole or duration_s > STALL_S:  # a frame that cannot be aligned skips the networks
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
        """Whether the model has been quick enough, every time of late, to run on the event loop."""
        proven = len(self._searches_s) == SAMPLES
        return proven and self.inference_s < INLINE_S and max(self._searches_s) < STALL_S

    def wait_s(self, frame_period_s: float) -> float:
        """From a frame to the decision that replaces its own."""
        inference_s = self.inference_s
        if inference_s <= frame_period_s:
            return frame_period_s + inference_s
        return frame_period_s + 2 * inference_s  # it waits for the model, has its turn, and then the next has

    def needed_s(self, cameras: Collection[str]) -> float:
        """For a decision from these cameras, of which only the slowest may see a radio."""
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
        """Why it is too slow, and what to do."""
        quickest = min(cameras, key=self.frame_period_s)
        period_s, inference_s = self.frame_period_s(quickest), self.inference_s
        remedy = "a quicker bundle or more threads" if inference_s > period_s else "a higher frame rate"
        return (
            f"camera {quickest} gives a frame every {period_s * 1e3:.0f} ms and the model takes "
            f"{inference_s * 1e3:.0f} ms, so a lease of {self.longest_s * 1e3:.0f} ms would run out "
            f"between decisions. Use {remedy} or, if the radios move slowly, set lease_ms to "
            f"{self.needed_s([quickest]) * 1e3:.0f}"
        )
