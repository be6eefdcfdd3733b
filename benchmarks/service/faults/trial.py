"""Injecting faults: one series for each link, and one for the daemon and camera that they share."""

import random
import signal
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from beamvis import sample
from beamvis.prediction import ENDS, End
from beamvis_edge.agent.guard import GRACE_S, POLL_S
from beamvis_edge.agent.lease import RELEASE_RETRY_S
from service.deployment import START_TIMEOUT_S, Deployment
from service.faults.camera import BreakableCamera, State
from service.faults.noting_daemon import read_leases
from service.faults.relay import Relay
from service.faults.verdict import Span, longest_past_a_frame_s, overstays
from service.radio import read_calls, switch

CLIP = Path(__file__).parents[3] / "examples/rehearsal/clip"
LEASE_S = 0.3
SLACK_S = 0.3  # A machine that is starting several processes may take this long to schedule a thread.
# If an agent is killed as soon as it starts, its guard may still be importing for this long.
GUARD_START_S = 3.0
# A small share of the faults may outlast every time-out. The rest may outlast only a lease.
LONG_SHARE, LONG_S, SHORT_S = 0.03, 5.0, 0.6
SHARED_PAUSE_S = 4.0  # Faults of the daemon or the camera stop every link, so they are up to this far apart.

Fault = Callable[[], AbstractContextManager[None]]
Choice = tuple[str, float, Fault]
"""A name, a weight and the fault."""


class FaultOutcome(NamedTuple):
    faults: Counter[str]
    locks: int
    longest_overstay_s: float
    longest_past_a_frame_s: float

    @property
    def is_safe(self) -> bool:
        return self.longest_overstay_s <= SLACK_S and self.longest_past_a_frame_s <= LEASE_S + SLACK_S


class FaultTrial:
    def __init__(self, deployment: Deployment, links: int) -> None:
        self._deployment = deployment
        self._links = [f"link-{number}" for number in range(links)]
        self._camera = BreakableCamera(CLIP / "side.mp4")
        self._daemon = self._start_daemon()
        self._relays = {(link, end): Relay(deployment.address) for link in self._links for end in ENDS}
        self._agents = {radio: self._start_agent(*radio) for radio in self._relays}
        self._excuses: dict[tuple[str, End], list[Span]] = defaultdict(list)
        self._faults = Counter[str]()
        self._counting = threading.Lock()

    def run(self, count: int, seed: int) -> FaultOutcome:
        """Inject `count` faults, each into a steered link. Raises `TimeoutError` if a link does not
        recover."""
        with ThreadPoolExecutor(len(self._links) + 1) as threads:
            series = [threads.submit(self._afflict, link, count, seed) for link in [*self._links, None]]
        for one in series:
            one.result()
        self._daemon.kill()
        time.sleep(LEASE_S + 2 * SLACK_S)

        leases, locks, overstays_s = read_leases(self._deployment.folder), 0, [0.0]
        for radio in self._agents:
            calls = read_calls(self._deployment.log(*radio))
            own = [given for given in leases if (given.link, given.end) == radio]
            overstays_s += [end_s - start_s for start_s, end_s in overstays(calls, own, self._excuses[radio])]
            locks += sum(call.name == "steer" for call in calls)
        return FaultOutcome(
            self._faults, locks, max(overstays_s), longest_past_a_frame_s(leases, self._camera.sent_s)
        )

    def _afflict(self, link: str | None, count: int, seed: int) -> None:
        rng = random.Random(f"{seed} {link}")
        while True:
            time.sleep(rng.uniform(0, 0.1 if link else SHARED_PAUSE_S))
            self._wait_until_locked([link] if link else self._links)
            choices = self._link_faults(link, rng.choice(ENDS)) if link else self._shared_faults()
            name, _, fault = rng.choices(choices, [weight for _, weight, _ in choices])[0]
            with self._counting:
                if self._faults.total() >= count:
                    return
                self._faults[name] += 1
            with fault():
                time.sleep(rng.uniform(0, LONG_S if rng.random() < LONG_SHARE else SHORT_S))

    def _wait_until_locked(self, links: list[str]) -> None:
        """Wait until both radios of any one of these links are locked to a beam."""

        def is_locked(link: str, end: End) -> bool:
            note = self._deployment.folder / link / end
            return note.exists() and bool(note.read_text().strip())

        given_up_s = time.monotonic() + START_TIMEOUT_S
        while not any(all(is_locked(link, end) for end in ENDS) for link in links):
            if time.monotonic() > given_up_s:
                raise TimeoutError(f"{links} are not steered again:\n{self._deployment.output()[-5000:]}")
            time.sleep(0.02)

    def _link_faults(self, link: str, end: End) -> list[Choice]:
        relay = self._relays[link, end]
        choices: list[Choice] = [
            ("agent killed", 0.5, partial(self._agent_killed, link, end)),
            ("agent frozen", 3, partial(self._agent_frozen, link, end)),
            ("socket stalled toward the agent", 2, partial(_stalled, relay.from_target)),
            ("socket stalled toward the daemon", 2, partial(_stalled, relay.to_target)),
            ("socket cut", 1, partial(_cut, relay)),
        ]
        for call in ("steer", "release", "probe", "signal", "sweep"):
            for fault in ("block", "raise"):
                weight = 1 if call in ("steer", "release", "probe") else 0.3
                choices.append(
                    (f"{call} {fault}s", weight, partial(self._radio_fault, link, end, fault, call))
                )
        return choices

    def _shared_faults(self) -> list[Choice]:
        states: list[State] = ["silent", "frozen", "garbled", "unplugged"]
        return [
            ("daemon killed", 1, self._daemon_killed),
            ("daemon frozen", 2, lambda: _frozen(self._daemon)),
            ("camera's process killed", 1, lambda: _killed(*self._daemon.children())),
            ("camera's process frozen", 1, lambda: _frozen(*self._daemon.children())),
            *((f"camera {state}", 1, partial(self._camera_broken, state)) for state in states),
        ]

    @contextmanager
    def _agent_killed(self, link: str, end: End) -> Iterator[None]:
        self._excuses[link, end].append((time.monotonic(), time.monotonic() + GUARD_START_S))
        with _killed(self._agents[link, end]):
            yield
        self._agents[link, end] = self._start_agent(link, end)

    @contextmanager
    def _agent_frozen(self, link: str, end: End) -> Iterator[None]:
        start_s = time.monotonic()
        with _frozen(self._agents[link, end]):
            yield
        guarded_s = start_s + LEASE_S + GRACE_S + POLL_S
        self._excuses[link, end].append((start_s, min(time.monotonic(), guarded_s)))

    @contextmanager
    def _radio_fault(self, link: str, end: End, fault: str, call: str) -> Iterator[None]:
        start_s, file = time.monotonic(), switch(self._deployment.log(link, end), fault, call)
        file.touch()
        if call == "release":  # Cutting the connection makes the agent call `release`.
            self._relays[link, end].cut()
        yield
        file.unlink()
        if call == "release":
            self._excuses[link, end].append((start_s, time.monotonic() + RELEASE_RETRY_S))

    @contextmanager
    def _daemon_killed(self) -> Iterator[None]:
        with _killed(self._daemon):
            yield
        self._daemon = self._start_daemon()

    @contextmanager
    def _camera_broken(self, state: State) -> Iterator[None]:
        self._camera.state = state
        yield
        self._camera.state = "well"

    def _start_daemon(self) -> psutil.Popen:
        link = {"bundle": sample.BUNDLE, "cameras.side": self._camera.url, "lease_ms": LEASE_S * 1e3}
        return self._deployment.serve(
            self._links, link, [sys.executable, "-m", "service.faults.noting_daemon"]
        )

    def _start_agent(self, link: str, end: End) -> psutil.Popen:
        return self._deployment.agent(end, [link], {"survey": CLIP}, self._relays[link, end].address)


@contextmanager
def _stalled(flowing: threading.Event) -> Iterator[None]:
    flowing.clear()
    yield
    flowing.set()


@contextmanager
def _cut(relay: Relay) -> Iterator[None]:
    relay.cut()
    yield


@contextmanager
def _killed(*processes: psutil.Process) -> Iterator[None]:
    _signal(processes, signal.SIGKILL)
    yield


@contextmanager
def _frozen(*processes: psutil.Process) -> Iterator[None]:
    _signal(processes, signal.SIGSTOP)
    yield
    _signal(processes, signal.SIGCONT)


def _signal(processes: tuple[psutil.Process, ...], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # The daemon replaces a camera's process that hangs.
            process.send_signal(number)
