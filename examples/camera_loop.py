"""Print the beams for a camera or a video, whenever they change.

Usage: camera_loop.py BUNDLE SOURCE
"""

import sys

import cv2

from beamvis import BeamSelector

bundle, source = sys.argv[1:]
selector = BeamSelector(bundle)
camera = cv2.VideoCapture(int(source) if source.isdecimal() else source)

beam, shown = None, ""
while (grabbed := camera.read())[0]:
    # `current` keeps the beam in use through a near tie, so that it does not flap.
    prediction = selector.predict(grabbed[1].astype("uint8", copy=False), current=beam)
    beam = prediction.best
    action = f"steer tx {beam.tx_beam}, rx {beam.rx_beam}" if beam else f"sweep ({prediction.reason})"
    if action != shown:
        print(shown := action)
