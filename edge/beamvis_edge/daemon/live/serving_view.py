"""What the page is told of a served link: now, and over the last minute."""

from collections import deque
from itertools import islice
from typing import Any, NamedTuple

from beamvis.prediction import describe
from beamvis.scene.tracks import TrackSummary
from beamvis.vision.view.aligner import IN_PLACE
from beamvis_edge.daemon.live.camera_move import move_panel
from beamvis_edge.daemon.live.link_view import SAMPLE_S, LinkView, Status
from beamvis_edge.daemon.live.marks import Marker
from beamvis_edge.daemon.live.status import (
    BLIND,
    STALLED,
    describe_outage,
    is_stalling,
    present_status,
    usual_status,
)
from beamvis_edge.daemon.policy.agent_state import locks_of
from beamvis_edge.daemon.policy.signal import SILENT_S
from beamvis_edge.daemon.serving_link import ServingLink
from beamvis_edge.daemon.station import Station
from beamvis_edge.summaries import describe_blockage, describe_choice, describe_station, describe_tally

KEPT_SAMPLES = round(60 / SAMPLE_S)
SECOND_SAMPLES = round(1 / SAMPLE_S)
TRAIL_SAMPLES = round(2 / SAMPLE_S)
STALL_SAMPLES = round(2 / SAMPLE_S)
LEAST_SHOWN = 0.005  # A less likely pair is left out of the table, since it would show as 0%.


class Sample(NamedTuple):
    time_s: float
    status: Status
    is_steered: bool
    is_warned: bool
    signals_db: dict[str, float]
    probed_db: float | None
    measurements: int
    """The count of measurements since the daemon started."""
    tracks: list[TrackSummary]


class ServingView(LinkView):
    link: ServingLink

    def __init__(self, link: ServingLink, station: Station | None = None) -> None:
        """`station` is the station that the link belongs to, if its traffic is handed over."""
        super().__init__(link)
        self._station = station
        self._samples: deque[Sample] = deque(maxlen=KEPT_SAMPLES)

    def sample(self, now_s: float) -> None:
        super().sample(now_s)
        link = self.link
        locked = [agent for agent in link.agents.values() if agent.applied_beam is not None]
        sample = Sample(
            time_s=now_s,
            status=present_status(link, now_s),
            is_steered=len(locked) == len(link.offers),
            is_warned=link.decider.blockage is not None,
            signals_db=self._signals_db(now_s),
            probed_db=link.decider.probed_db(now_s),
            measurements=link.tally.measurements,
            tracks=link.search.scene.followed(),
        )
        self._samples.append(sample)

    def status(self, now_s: float) -> Status:
        times_s = [sample.time_s for sample in self._latest(STALL_SAMPLES)]
        if self.link.cameras and is_stalling(times_s, self.link.lease.lease_s):
            return STALLED
        return usual_status([sample.status for sample in self._latest(SECOND_SAMPLES)])

    def details(self, now_s: float) -> dict[str, Any]:
        link = self.link
        decision = link.stamped(None)
        gain = describe_tally(link.tally.message())
        if link.decider.prediction:
            gain.append(
                f"The newest decision came {link.latency_s * 1e3:.1f} ms after its frame was decoded."
            )
        if decision.HasField("blockage"):
            blockage = {"is_warned": True, "text": describe_blockage(decision.blockage).capitalize()}
        elif link.model.selector.site.warnings:
            is_watched = link.decider.prediction is not None and link.decider.prediction.reason not in BLIND
            text = "Nobody is seen nearing the path." if is_watched else "The path cannot be watched."
            blockage = {"is_warned": False, "text": text}
        else:
            blockage = {"is_warned": False, "text": "This bundle gives no blockage warnings."}
        return {"blockage": blockage, "pairs": self._pairs(), "gain": gain, "handover": self._handover()}

    def overlay(self, camera: str, now_s: float) -> dict[str, Any]:
        shot, prediction = self.link.cameras[camera].shot, self.link.decider.prediction
        if not shot:
            return {}
        if outage := describe_outage(self.link, camera, now_s):
            return {"caption": outage, "is_unused": True}
        size = self.link.cameras[camera].size
        marks = Marker(self.link, camera, size).marks([s.tracks for s in self._latest(TRAIL_SAMPLES)])
        offset = prediction.offsets.get(camera, IN_PLACE) if prediction else IN_PLACE
        surveyed = self.link.model.selector.site.cameras[camera]
        assert surveyed, "a link's cameras are among those with frames"
        has_picture = self.surveyed_picture(camera) is not None
        return {"marks": marks, "move": move_panel(camera, offset, surveyed.size, size, has_picture)}

    def history(self, now_s: float) -> list[dict[str, Any]]:
        samples = list(self._samples)
        # Signals and probes have different scales, so the chart shows only one kind.
        has_signals = any(sample.signals_db for sample in samples)
        rows = []
        for at, sample in enumerate(samples):
            before = samples[max(at - SECOND_SAMPLES, 0)]
            rate = (sample.measurements - before.measurements) / max(sample.time_s - before.time_s, SAMPLE_S)
            rows.append(
                {
                    "age_s": round(now_s - sample.time_s, 2),
                    "is_steered": sample.is_steered,
                    "is_warned": sample.is_warned,
                    "levels_db": sample.signals_db if has_signals else {"probed": sample.probed_db},
                    "measurements_per_s": round(rate),
                }
            )
        return rows

    def surveyed_picture(self, camera: str) -> bytes | None:
        surveyed = self.link.model.selector.site.cameras.get(camera)
        return surveyed.view.landmarks.picture if surveyed and surveyed.view.landmarks else None

    def _handover(self) -> list[str]:
        if not self._station:
            return []
        info = self._station.info()
        return [f"Station {self._station.name}: {describe_choice(info.choice)}.", *describe_station(info)]

    def _latest(self, count: int) -> list[Sample]:
        return list(islice(reversed(self._samples), count))[::-1]

    def _signals_db(self, now_s: float) -> dict[str, float]:
        return {
            end: agent.signal_db
            for end, agent in self.link.agents.items()
            if agent.signal_db is not None and agent.signal_s > now_s - SILENT_S
        }

    def _pairs(self) -> list[dict[str, Any]]:
        """The rows of the table of pairs. The pair in use is the one that the radios report as locked."""
        prediction, in_use = self.link.decider.prediction, locks_of(self.link.agents.values())
        return [
            {
                "name": describe(c.pair),
                "chance": c.probability,
                "snr_db": c.snr_db,
                "in_use": c.pair == in_use,
            }
            for rank, c in enumerate(prediction.candidates if prediction else ())
            if c.probability >= LEAST_SHOWN or c.pair == in_use or rank == 0
        ]
