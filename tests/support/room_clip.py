"""A loop of the sample room, for the shipped bundle: its sweeps, and the camera `side` as a video."""

from pathlib import Path

CLIP = Path(__file__).parents[2] / "examples/rehearsal/clip"
VIDEO = CLIP / "side.mp4"
