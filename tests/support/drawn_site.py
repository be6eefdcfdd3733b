"""A small drawn site whose best beams are known exactly, and that has nothing in common with the sample room.

A blue transmitter moves about a table and a yellow receiver along a shelf. Beam numbers have gaps.
"""

import csv
import json

import cv2
import numpy as np

WIDTH, HEIGHT, RADIO = 480, 270, 16
TX_BEAMS, RX_BEAMS = [3, 4, 7, 59, 63], [0, 2, 5]
COLOURS = {"tx": (220, 90, 20), "rx": (30, 210, 230)}
RANGES = {"tx": ((60, 150), (180, 180)), "rx": ((300, 90), (400, 90))}


def backdrop(seed):
    rng, picture = np.random.default_rng(seed), np.full((HEIGHT, WIDTH, 3), 120, np.uint8)
    for _ in range(70):
        corner = rng.integers((0, 0), (WIDTH, HEIGHT))
        shade = rng.integers(30, 200) + rng.integers(-25, 25, 3)
        cv2.rectangle(picture, corner, corner + rng.integers(15, 60, 2), shade.tolist(), -1)
    return picture


def seen_from(camera, at):
    return (WIDTH - at[0], at[1] + 30) if camera == "back" else at


def box(at):
    return (at[0] - RADIO / 2, at[1] - RADIO / 2, at[0] + RADIO / 2, at[1] + RADIO / 2)


def draw(radios, camera="front", light=1.0):
    """`radios` is a list of (device, centre), as the front camera has them."""
    picture = backdrop(1 if camera == "front" else 2)
    for device, at in radios:
        x0, y0, x1, y1 = map(int, box(seen_from(camera, at)))
        picture[y0:y1, x0:x1] = COLOURS[device]
        picture[y0 + 6 : y1 - 6, x0 + 3 : x1 - 3] = 15
    return cv2.convertScaleAbs(cv2.GaussianBlur(picture, (0, 0), 0.6), alpha=light)


def snr_db(tx_at, rx_at):
    """Each beam points at a part of its radio's range."""
    tx = (tx_at[0] - 60) / 120 * (len(TX_BEAMS) - 1)
    rx = (rx_at[0] - 300) / 100 * (len(RX_BEAMS) - 1)
    return {
        (t, r): 20 - 3 * (i - tx) ** 2 - 3 * (j - rx) ** 2
        for i, t in enumerate(TX_BEAMS)
        for j, r in enumerate(RX_BEAMS)
    }


def weights(beam):
    return [[0.5, -0.0], [beam / 64, 1 / 3], [-0.25, beam * 1e-3]]


def write_table(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])


def write_survey(folder, count=60, seed=0, cameras=("front", "back"), boxed=None, pictures=True):
    rng, frames, boxes, sweeps = np.random.default_rng(seed), [], [], []
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        name = f"c{number:03d}"
        radios = {end: rng.integers(low, np.add(high, 1)).tolist() for end, (low, high) in RANGES.items()}
        sweeps += [(name, *pair, round(snr, 2)) for pair, snr in snr_db(radios["tx"], radios["rx"]).items()]
        for camera in cameras:
            shown = [(end, at) for end, at in radios.items() if (camera, end) != ("back", "tx") or at[0] > 90]
            if pictures:
                frames.append((name, camera, f"{camera}-{name}.jpg"))
                cv2.imwrite(str(folder / frames[-1][2]), draw(shown, camera, rng.uniform(0.6, 1.1)))
            if boxed is None or number < boxed:
                boxes += [(name, camera, end, *box(seen_from(camera, at))) for end, at in shown]
    if pictures:
        write_table(folder / "frames.csv", "capture camera image", frames)
    write_table(folder / "boxes.csv", "capture camera device x0 y0 x1 y1", boxes)
    write_table(folder / "sweeps.csv", "capture tx_beam rx_beam snr_db", sweeps)
    beams = [{"index": beam, "weights": weights(beam)} for beam in reversed(TX_BEAMS)]
    (folder / "tx_codebook.json").write_text(json.dumps({"beams": beams}))
    return folder
