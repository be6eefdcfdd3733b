"""`compact`: a small detector on each radio's window, and beams from the radios' positions."""

from collections.abc import Mapping, Sequence

from beamvis.images import Size
from beamvis.prediction import ENDS, Detection, End, Reason
from beamvis.vision.compact.coverage import Coverage
from beamvis.vision.compact.encoding import features, thermometer_code
from beamvis.vision.compact.layout import CompactLayout, Point, Sightings, detector_name, displaced, place
from beamvis.vision.compact.search import RadioSearch
from beamvis.vision.compact.votes import Vote
from beamvis.vision.network import Floats, Network
from beamvis.vision.pipeline import Boxes
from beamvis.vision.view.aligner import AlignedFrame


class CompactPipeline:
    def __init__(
        self, layout: CompactLayout, sizes: Mapping[str, Size], networks: Mapping[str, Network]
    ) -> None:
        self._layout = layout
        self._devices = {region.device for region in layout.regions}
        self._coverage = Coverage(layout)
        self._searches = [
            RadioSearch(region, sizes[region.camera], layout.voting, networks[detector_name(number)])
            for number, region in enumerate(layout.regions)
            if region.window
        ]

    def find_in_frames(
        self,
        frames: Mapping[str, AlignedFrame],
        earlier: tuple[Sequence[Detection], Sightings] | None,
    ) -> tuple[list[Detection], Sightings]:
        """Only a radio that is in none of its windows is sought in their surroundings, which takes longer."""
        detections: list[Detection] = []
        sightings: dict[tuple[str, End], list[Point]] = {}
        detected_before, seen_before = earlier or ((), {})

        def add(search: RadioSearch, vote: Vote) -> None:
            sightings.setdefault(search.key, []).append((vote.x, vote.y))
            detections.append(search.as_detection(vote, frames[search.region.camera]))

        searches = [search for search in self._searches if search.region.camera in frames]
        for search in searches:
            before = seen_before.get(search.key, ())
            # A fixed radio that was in place a moment ago is not sought again.
            if before and search.region.shows_fixed_radio(before):
                sightings[search.key] = list(before)
                detections += [d for d in detected_before if (d.camera, d.device) == search.key]
                continue
            for vote in search.in_window(frames[search.region.camera]):
                add(search, vote)

        sought = self.unseen(sightings)
        # A radio that was hidden a moment ago too is left to the next thorough search.
        if earlier and sought:
            sought = tuple(end for end in sought if end not in self.unseen(seen_before))
        for search in searches:
            if search.region.device in sought:
                camera = search.region.camera
                others = [point for end in ENDS for point in sightings.get((camera, end), ())]
                if stray := search.stray(frames[camera], others):
                    add(search, stray)
        return detections, sightings

    def find_in_boxes(self, boxes: Boxes) -> tuple[list[Detection], Sightings]:
        """Take the boxes of the radios that the survey had from each camera, and ignore any others."""
        detections = []
        sightings: dict[tuple[str, End], list[Point]] = {}
        for region in self._layout.regions:
            for box in boxes.get(region.camera, {}).get(region.device, ()):
                x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
                sightings.setdefault((region.camera, region.device), []).append((x, y))
                detections.append(Detection(region.camera, region.device, 1.0, x, y, box))
        return detections, sightings

    def unseen(self, findings: Sightings) -> tuple[End, ...]:
        seen = {device for (_, device), points in findings.items() if points}
        return tuple(sorted(self._devices - seen, key=ENDS.index))

    def reason_to_decline(self, findings: Sightings) -> Reason | None:
        regions = self._layout.regions
        centres = place(regions, findings)
        unplaced = self._devices - {device for _, device in centres}
        if unplaced and any(points and device in unplaced for (_, device), points in findings.items()):
            return Reason.AMBIGUOUS
        if displaced(regions, findings):
            return Reason.OUTSIDE_SURVEY
        if unplaced or not any(findings.values()):  # At least one radio must be seen, even if all are fixed.
            return Reason.NOT_SEEN
        return None if self._coverage.includes(centres) else Reason.OUTSIDE_SURVEY

    def encode(self, findings: Sightings) -> Floats:
        regions = self._layout.regions
        return thermometer_code(features(regions, place(regions, findings)), self._layout.thermometer_steps)
