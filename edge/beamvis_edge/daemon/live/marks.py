"""What is drawn on a served camera's picture: surveyed areas, sightings, tracks, people and the path."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from beamvis.bundle.blockage import Warnings
from beamvis.images import Size
from beamvis.prediction import ENDS, End
from beamvis.scene.hazard import HORIZON_S
from beamvis.scene.tracks import TrackSummary
from beamvis.vision.compact.layout import CompactLayout, Point
from beamvis.vision.people.viewpoint import Array
from beamvis.vision.view.aligner import IN_PLACE
from beamvis_edge.daemon.live.camera_move import Mark, outline, survey_to_frame
from beamvis_edge.daemon.serving_link import ServingLink


class Marker:
    """Makes the marks for one camera's present frame, in that frame's pixels."""

    def __init__(self, link: ServingLink, camera: str, size: Size) -> None:
        self._link, self._camera = link, camera
        self._site = link.model.selector.site
        surveyed = self._site.cameras[camera]
        assert surveyed, "a link's cameras are among those with frames"
        self._areas = link.model.areas[camera]
        prediction = link.decider.prediction
        self._detections = [d for d in prediction.detections if d.camera == camera] if prediction else []
        offset = prediction.offsets.get(camera, IN_PLACE) if prediction else IN_PLACE
        self._is_aligned = prediction is not None and offset is not None and offset.is_aligned
        self._to_frame = survey_to_frame(offset or IN_PLACE, surveyed.size, size)

    def marks(self, earlier: Sequence[Collection[TrackSummary]]) -> list[Mark]:
        """`earlier` are the tracks of the last few moments, oldest first."""
        if not self._is_aligned:
            return []
        marks = [self._mark("area", outline(area)) for _, area in self._areas]
        tracks = [track for track in self._link.search.scene.followed() if track.camera == self._camera]
        marks += [*self._path(tracks), *self._people(), *self._tracks(tracks, earlier)]
        for seen in self._detections:
            points = np.round(outline(seen.box), 1).tolist()
            marks.append({"kind": f"sighting {seen.device or ''}", "points": points, "label": ""})
        return marks

    def _tracks(
        self, tracks: Sequence[TrackSummary], earlier: Sequence[Collection[TrackSummary]]
    ) -> Iterator[Mark]:
        for track in tracks:
            trail = [past.place for moment in earlier for past in moment if past.key == track.key]
            points = [track.place, *reversed(trail)]
            has_rival = any(other.device == track.device and self._is_ours(other) for other in tracks)
            if has_rival and not self._is_ours(track):
                yield self._mark("track other", points, "look-alike")
            else:
                label = f"{track.device}, hidden" if track.is_hidden else track.device
                yield self._mark(f"track {track.device}", points, label)

    def _is_ours(self, track: TrackSummary) -> bool:
        return track.is_fixed or track.key in self._link.decider.tracker.own_tracks

    def _path(self, tracks: Sequence[TrackSummary]) -> Iterator[Mark]:
        places = self._fixed_places() | {
            t.device: t.place for t in tracks if not t.is_fixed and self._is_ours(t)
        }
        if len(places) == len(ENDS):
            coming = self._link.decider.blockage
            kind = "path" if not coming else "path warned" if coming.in_s else "path blocked"
            yield self._mark(kind, list(places.values()))

    def _fixed_places(self) -> dict[End, Point]:
        """The fixed radios' places in the survey's pixels. One out of view is placed by its fades."""
        places: dict[End, Point] = {}
        if warnings := self._warnings():
            for end, anchor in warnings.sightline.ends.items():
                if not anchor.moves:
                    places[end] = tuple(_project(warnings, np.array(anchor.place_m), anchor.height_m))
        if isinstance(layout := self._site.layout, CompactLayout):
            places |= {r.device: r.centre for r in layout.regions if r.is_fixed and r.camera == self._camera}
        return places

    def _people(self) -> Iterator[Mark]:
        """A line for each person, from where they stand to where they will be at the warnings' horizon."""
        if warnings := self._warnings():
            for state in self._link.search.scene.walkers.states:
                course_m = np.array([state[:2], state[:2] + HORIZON_S * state[2:]])
                yield self._mark("person", _project(warnings, course_m, height_m=0))

    def _warnings(self) -> Warnings | None:
        warnings = self._site.warnings
        return warnings if warnings and warnings.view.camera == self._camera else None

    def _mark(self, kind: str, surveyed_px: ArrayLike, label: str = "") -> Mark:
        points = self._to_frame(np.asarray(surveyed_px, float))
        return {"kind": kind, "points": points.round(1).tolist(), "label": label}


def _project(warnings: Warnings, places_m: Array, height_m: float) -> Array:
    """Project places on the floor plan, in metres and at this height, into the survey's pixels."""
    return warnings.view.viewpoint.project(places_m, height_m) / warnings.view.zoom
