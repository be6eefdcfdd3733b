"""Track a link with a late camera and a few probes. The demo's clip stands in for the camera and radios."""

import cv2
import numpy as np

from beamvis import BeamSelector, BeamTracker
from beamvis.survey import Survey
from beamvis_edge.demo import BUNDLE, CLIP, DELAY_MS, FRAMES_PER_S, VIDEO

tracker = BeamTracker(BeamSelector(BUNDLE))
video, sweeps = cv2.VideoCapture(str(VIDEO)), Survey.load(CLIP).sweeps
moments = list(sweeps.values.values())
good = readings = 0

for number, snrs_db in enumerate(moments):
    radio = dict(zip(sweeps.pairs, snrs_db, strict=True))  # what each pair would measure now
    now_s = number / FRAMES_PER_S
    tracker.see(np.asarray(video.read()[1], np.uint8), taken_s=now_s - DELAY_MS / 1000)

    while probes := tracker.probes(now_s):
        tracker.hear({probe.pair: radio[probe.pair] for probe in probes}, now_s)
        readings += len(probes)

    if beam := tracker.predict(now_s).best:
        good += radio[beam.pair] >= np.nanmax(snrs_db) - 1  # a real link would steer here
    else:
        tracker.hear(radio, now_s, swept=True)

print(
    f"within 1 dB at {good} of {len(moments)} moments, with {readings / len(moments):.1f} readings for each"
)
