"""Short hashes by which a bundle recognises the captures that it was trained on, in any survey.

Bundles store them, so what goes into each must never change. A further kind may be added.
"""

import hashlib
from collections.abc import Iterable

import numpy as np

from beamvis.survey.reader import Capture, Survey
from beamvis.survey.sweeps import Sweeps
from beamvis.survey.table import name_key

STRONGEST_PAIRS = 16  # This many levels tell one sweep from another, and seldom have a lost sample.


def fingerprints(survey: Survey, capture: Capture, cameras: Iterable[str]) -> set[str]:
    """A hash each of a capture's pictures, boxes and sweep. A copy that keeps any of them is recognised."""
    cameras = sorted(cameras)
    pictures = b"".join(capture.images[c].read_bytes() for c in cameras if c in capture.images)
    boxes = [sorted(capture.boxes.get(camera, {}).items()) for camera in cameras]
    parts = [pictures, _describe_sweep(survey.sweeps, capture.name)]
    if any(boxes) or not pictures:
        parts.append(repr((capture.name, boxes)).encode())
    return {hashlib.blake2b(part, digest_size=6).hexdigest() for part in parts if part}


def _describe_sweep(sweeps: Sweeps, name: str) -> bytes:
    """The bytes to hash for a capture's sweep: its name, and the levels of its strongest pairs.

    They are empty for a survey of winners, since unrelated captures often share both a name and a winner.
    """
    if not (sweeps.has_snr and name in sweeps.values):
        return b""
    levels_db = sweeps.values[name].round(2)  # (pairs,)
    # The weakest level may stand for a lost sample, and then it depends on the rest of the survey.
    above_weakest = np.flatnonzero(levels_db > np.nanmin(levels_db))
    strongest = above_weakest[np.argsort(-levels_db[above_weakest], kind="stable")[:STRONGEST_PAIRS]]
    levels = [(sweeps.pairs[at], levels_db.item(at)) for at in strongest]
    return repr((name_key(name), levels)).encode() if levels else b""
