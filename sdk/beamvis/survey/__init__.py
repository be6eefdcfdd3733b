"""A survey: the frames, boxes and sweeps of one site, in a folder."""

from beamvis.survey.reader import Capture, Survey

__all__ = ["Capture", "Survey"]
