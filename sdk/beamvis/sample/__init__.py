"""A bundle for the synthetic sample room, and a frame that it was not trained on."""

from pathlib import Path

BUNDLE = Path(__file__).with_name("room.beamvis")
FRAME = Path(__file__).with_name("frame.jpg")
