"""Leave a link before it is blocked. The demo's clip stands in for the camera and for stock radios."""

import cv2
import numpy as np

from beamvis import BeamSelector, BeamTracker, Handover
from beamvis.survey import Survey
from beamvis_edge.demo import BUNDLE, CLIP, DELAY_MS, FRAMES_PER_S, VIDEO

tracker = BeamTracker(BeamSelector(BUNDLE))
handover = Handover({"60 GHz": tracker}, backup="Wi-Fi", switch_s=0.1)
video, sweeps = cv2.VideoCapture(str(VIDEO)), Survey.load(CLIP).sweeps
in_use = None

for number, snrs_db in enumerate(sweeps.values.values()):
    now_s = number / FRAMES_PER_S
    tracker.see(np.asarray(video.read()[1], np.uint8), taken_s=now_s - DELAY_MS / 1000)
    signal_db = np.nanmax(snrs_db)  # The radios find their own best pair, and report its level.
    tracker.hear_signal(sweeps.pairs[np.nanargmax(snrs_db)], signal_db, now_s, swept=True)

    if (way := handover.choose(now_s)) != in_use:
        in_use = way  # A real program would move its traffic here.
        print(f"{now_s:5.2f} s: on {way}, with the link at {signal_db:.0f} dB")
