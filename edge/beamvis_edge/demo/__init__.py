"""The demo, and what it ships: a loop of the synthetic hall, and a bundle that was not trained on it."""

from pathlib import Path

BUNDLE = Path(__file__).with_name("hall.beamvis")
CLIP = Path(__file__).with_name("clip")
"""A survey's sweeps, and its frames as a video."""
CAMERA = "corner"
VIDEO = CLIP / f"{CAMERA}.mp4"
FRAMES_PER_S = 20
DELAY_MS = 100
"""How far the video lags behind the sweeps, as a real camera would."""
NOISE_DB = 1.0
"""The standard deviation of the noise on each of the radios' readings."""
