"""A bundle and a frame for trying the SDK without a camera or a radio. Both are of a synthetic room.

selector = BeamSelector(sample.BUNDLE)
prediction = selector.predict(cv2.imread(str(sample.FRAME)))
"""

from pathlib import Path

BUNDLE = Path(__file__).with_name("room.beamvis")
"""The path of a `compact` bundle that was trained on the synthetic room."""
FRAME = Path(__file__).with_name("frame.jpg")
"""The path of a JPEG frame of that room, which the bundle was not trained on."""
