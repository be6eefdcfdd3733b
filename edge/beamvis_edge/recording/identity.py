"""Whether the station in view is the link's own, and not a look-alike while the link's own is hidden.

Where the survey covers a place, a reading either agrees with the model or contradicts it. Elsewhere the model
says nothing. So the evidence is summed for as long as one object is followed from frame to frame, as in a
tracker's track score, and a station that has proved itself is believed when it leaves the surveyed area.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from beamvis.link.overlap import overlaps
from beamvis.prediction import Detection, End, Reason
from beamvis.selector import Selector
from beamvis.vision.observer import Observation
from beamvis_edge.daemon.policy.readings import Reading
from beamvis_edge.daemon.policy.verdict import Auditor, AuditVerdict

# A reading contradicts the model if its pair loses this much. A neighbouring beam loses less.
CONTRADICTION_DB = 6.0
AGREEMENT = 1
CONTRADICTION = -2  # A contradiction weighs more, since a look-alike sometimes agrees by chance.
CONFIRMED_SCORE = 2  # One chance agreement must not confirm a station.
MIN_SCORE, MAX_SCORE = -6, 4  # Two contradictions end any trust, and eight agreements end any doubt.
# A radio may move this many box sizes between sightings. A walk at 5 frames a second is two.
MAX_STEP_BOXES = 3.0


class TrackScore:
    """The evidence that one object in view is the link's station."""

    def __init__(self) -> None:
        self._score = 0

    def add(self, agrees: bool) -> None:
        change = AGREEMENT if agrees else CONTRADICTION
        self._score = min(max(self._score + change, MIN_SCORE), MAX_SCORE)

    @property
    def is_confirmed(self) -> bool:
        return self._score >= CONFIRMED_SCORE


class Follower:
    """Follows the radios by their nearest detections, and starts a new score if it may have lost one."""

    def __init__(self) -> None:
        self.score = TrackScore()
        self._last_seen: dict[tuple[str, End | None], list[Detection]] = {}
        """The last detections, by camera and radio. A hidden radio's are kept, as it often reappears there.
        """

    def see(self, detections: Sequence[Detection]) -> None:
        """Call it with every frame's detections."""
        if has_look_alikes(detections) or not all(map(self._was_there_before, detections)):
            self.score = TrackScore()
        seen: dict[tuple[str, End | None], list[Detection]] = {}
        for detection in detections:
            seen.setdefault((detection.camera, detection.device), []).append(detection)
        self._last_seen |= seen

    def _was_there_before(self, detection: Detection) -> bool:
        x0, y0, x1, y1 = detection.box
        reach_px = MAX_STEP_BOXES * max(x1 - x0, y1 - y0)
        earlier = self._last_seen.get((detection.camera, detection.device), [])
        return any(math.dist((detection.x, detection.y), (one.x, one.y)) <= reach_px for one in earlier)


def has_look_alikes(detections: Sequence[Detection]) -> bool:
    """Whether any camera shows two things that could be the same radio."""
    named = [(detection.camera, detection.device) for detection in detections if detection.device]
    return len(set(named)) < len(named)


def shows_one_station(selector: Selector, observation: Observation) -> bool:
    """Whether the frames give each radio one place, whether or not the survey covers it."""
    reason = selector.pipeline.reason_to_decline(observation.findings)
    return reason in (None, Reason.OUTSIDE_SURVEY) and not has_look_alikes(observation.detections)


def agrees_with_model(selector: Selector, observation: Observation, reading: Reading) -> bool | None:
    """Whether the reading agrees with the model; `None` outside the survey, or where the model is unsure."""
    if selector.pipeline.reason_to_decline(observation.findings):
        return None
    pair_scores = selector.expect(observation.findings)
    if pair_scores.is_uncertain:
        return None
    (expected,) = selector.ranker.candidates(pair_scores, [int(pair_scores.logits.argmax())])
    # A frame does not show which way a radio faces, so any beam of one that turns is as expected.
    if "tx" in selector.site.turning:
        expected = replace(expected, tx_beam=reading.pair[0])
    if "rx" in selector.site.turning:
        expected = replace(expected, rx_beam=reading.pair[1])
    auditor = Auditor(partial(overlaps, selector), CONTRADICTION_DB)
    finding = auditor.finding(reading, [expected], steered_db={})
    return finding.verdict is not AuditVerdict.BAD if finding else None
