"""Write the ray-traced surveys of the sample room.

Usage, from benchmarks/: python -m room OUT [SET ...]

Needs `pip install sionna-rt`, and on recent processors Debian's libllvm19 with DRJIT_LIBLLVM_PATH pointing at
it (LLVM 15 aborts on AVX-512).
"""

import sys
from pathlib import Path

import cv2
import mitsuba as mi
import numpy as np

from beamvis.codebook import Beam, Codebook
from beamvis.survey.columns import BOX_COLUMNS, FRAME_COLUMNS
from beamvis.survey.reader import codebook_path
from beamvis.survey.table import write_table
from room.channel import BEAMS, WEIGHTS, trace
from room.lab import CAMERAS, FIRST_X, RX_Y, SEED, TX_Y, Array
from room.pictures import box, furniture, person, photograph, radio

LOST_BELOW_DB = 0.0
# Each set has its captures, seed, samples per beam pair, range of light, and whether people appear.
SETS = {
    "grid": (25, 10, 50, (1.0, 1.0), False),
    "walk-train": (240, 11, 1, (0.25, 1.5), True),
    "walk-test": (120, 12, 1, (0.12, 1.8), True),
    "empty": (20, 13, 0, (0.25, 1.5), True),
    "glide": (120, 14, 1, (0.9, 1.1), False),
}


def write_sweeps(out: Path, ids: list[str], positions: Array, samples: int, rng: np.random.Generator) -> None:
    snr = trace(positions)[..., None] + rng.normal(
        0, 0.8 if samples > 1 else 0.15, (len(ids), 13, 13, samples)
    )
    rows = (
        [ids[n], BEAMS[t], BEAMS[r], f"{v:.2f}" if v > LOST_BELOW_DB else "NaN"]
        for (n, t, r, _), v in np.ndenumerate(snr)
    )
    write_table(out / "sweeps.csv", ["capture", "tx_beam", "rx_beam", "snr_db"], rows)
    parts = np.stack([WEIGHTS.real, WEIGHTS.imag], axis=-1).round(6).tolist()
    beams = [Beam(index=b, azimuth_deg=-60 + 5 * b, weights=row) for b, row in zip(BEAMS, parts, strict=True)]
    for end in ("tx", "rx"):
        Codebook(beams=beams).save(codebook_path(out, end))


def write_survey(name: str, out: Path) -> None:
    count, seed, samples, lights, people = SETS[name]
    rng = np.random.default_rng([SEED, seed])
    offsets = (
        np.array([(i, j) for i in range(5) for j in range(5)]) * 0.24
        if name == "grid"
        else rng.uniform(0, 0.96, (count, 2))
    )
    if name == "glide":  # This set is one loop of smooth motion, at 30 frames a second.
        turn = np.linspace(0, 2 * np.pi, count, endpoint=False)
        offsets = 0.48 + 0.46 * np.sin(np.stack([turn, 2 * turn + 1], axis=1))
    positions, ids = FIRST_X + offsets, [f"c{n:03d}" for n in range(count)]
    for camera in CAMERAS:
        (out / camera).mkdir(parents=True, exist_ok=True)
    if samples:
        write_sweeps(out, ids, positions, samples, rng)
    mi.set_variant("llvm_ad_rgb")
    fixed, boxes = furniture(), []
    for capture, (tx_x, rx_x) in zip(ids, positions, strict=True):
        ends = {"tx": (tx_x, TX_Y), "rx": (rx_x, RX_Y)} if samples else {}
        things = fixed + [part for at in ends.values() for part in radio(*at)]
        things += person(rng) if people and rng.random() < 0.6 else []
        for camera, picture in photograph(things, np.exp(rng.uniform(*np.log(lights))), rng):
            cv2.imwrite(str(out / camera / f"{capture}.jpg"), picture, [cv2.IMWRITE_JPEG_QUALITY, 82])
            boxes += [
                [capture, camera, end, *b] for end, at in ends.items() if (b := box(CAMERAS[camera], *at))
            ]
    write_table(
        out / "frames.csv",
        FRAME_COLUMNS,
        ([c, cam, f"{cam}/{c}.jpg"] for c in ids for cam in CAMERAS),
    )
    if name == "glide":
        write_table(
            out / "captures.csv", ["capture", "time_s"], ([c, f"{n / 30:.4f}"] for n, c in enumerate(ids))
        )
    if samples:
        write_table(out / "boxes.csv", BOX_COLUMNS, boxes)


for chosen in sys.argv[2:] or SETS:
    write_survey(chosen, Path(sys.argv[1]) / chosen)
    print("wrote", chosen, flush=True)
