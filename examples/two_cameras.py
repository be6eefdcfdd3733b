"""Frames go in by camera name, and the selector works from those that it is given and can trust.

Usage: two_cameras.py BUNDLE CAMERA=IMAGE CAMERA=IMAGE
"""

import sys
from pathlib import Path

from beamvis import BeamSelector
from beamvis.images import read_image

selector = BeamSelector(sys.argv[1])
frames = {name: read_image(Path(path)) for name, path in (word.split("=", 1) for word in sys.argv[2:])}

for given in (frames, *({name: frame} for name, frame in frames.items())):
    prediction = selector.predict(given)
    print(" + ".join(given), "->", prediction.best.pair if prediction.best else prediction.reason)
