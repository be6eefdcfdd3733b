"""The hall's channel with no pictures: a selector whose stage 2 is the truth, and runs to play through it.

Its camera looks straight down, with a pixel for each centimetre.
"""

import numpy as np

from beamvis.bundle.motion import SurveyedMotion
from beamvis.bundle.site import Site
from beamvis.codebook import Beam, Codebook
from beamvis.evaluation.over_time.timeline import Tick
from beamvis.paths import Accuracy, PathOutputs
from beamvis.pattern import Pattern
from beamvis.ranking import SnrOutputs, Spread
from beamvis.selector import Selector
from beamvis.vision.compact.layout import Region
from beamvis_convert.training.compact.architecture import THERMOMETER_STEPS, make_layout
from hall.channel import RX, TX, sweep, trace
from hall.routes import station_route
from hall.site import FRAMES_PER_S, Hall

HALL = Hall()
PAIRS = list(np.ndindex(TX.beams, RX.beams))
CENTRE, RADIUS, FLOOR_DB, PROFILE_FLOOR_DB = (350, 480), 300, -5.0, -32.0
KINDS = "paths", "unknown pattern", "headings", "turned", "pairs", "logits"
LATE = 2  # frames
CODEBOOKS = {
    end: Codebook(
        beams=[Beam(index=n, azimuth_deg=deg) for n, deg in enumerate(np.degrees(antenna.azimuths))]
    )
    for end, antenna in (("tx", TX), ("rx", RX))
}
NUMBERS = {"tx": Codebook.of_numbers(range(TX.beams)), "rx": Codebook.of_numbers(range(RX.beams))}


class NoNoise:
    def normal(self, *_):
        return 0


def snrs_db(at, heading_deg=0, people=(), hall=HALL, rng=None):
    """(pairs,), for a station at a place on the floor, in metres."""
    levels, _ = sweep(hall, np.array([*at, 1]), np.radians(heading_deg), people, rng or NoNoise())
    return np.nan_to_num(levels, nan=FLOOR_DB).ravel().astype(np.float32)


def best_pair(*arguments, **named):
    return PAIRS[snrs_db(*arguments, **named).argmax()]


def true_pattern():
    bearings = np.radians(np.arange(0, 360, 3))
    gains = np.array([RX.gains((np.cos(bearing), np.sin(bearing)), 0) for bearing in bearings])
    gains_db = np.maximum(10 * np.log10(gains / RX.elements + 1e-9), PROFILE_FLOOR_DB)
    is_known = np.cos(bearings) > 0.3
    return Pattern(end="rx", gains_db=gains_db.tolist(), is_known=is_known.tolist(), is_learned=True)


def path_outputs(at, rx_width):
    """rx has a profile, a bearing or nothing."""
    (levels_db, tx_db, rx_db, _), _ = trace(HALL, np.array([*at, 1]), 0, ())
    tx_peaks_db = tx_db.max(axis=1, keepdims=True)
    rx_peaks_db = rx_db.max(axis=1, keepdims=True) if rx_width != 4 else 10 * np.log10(RX.elements)
    images_x = at[0] * np.array([1, -1, -1]) + (0, 0, 2 * HALL.width_m)
    bearings = np.arctan2((HALL.access_point[0] - images_x) * (1, -1, -1), at[1] - HALL.access_point[1])
    vectors = 12 * np.cos(bearings[:, None] - np.radians([0, 90, 180, 270])) + PROFILE_FLOOR_DB / 2
    rx_values = {0: rx_db[:, :0], 4: vectors, RX.beams: rx_db - rx_peaks_db}[rx_width]
    profiles = np.maximum(np.hstack([tx_db - tx_peaks_db, rx_values]) - PROFILE_FLOOR_DB, 0)
    return np.hstack([levels_db[:, None] + tx_peaks_db + rx_peaks_db, profiles]).astype(np.float32)


def make_selector(kind="paths", noise_db=0.15, numbers=None, **site):
    """Its stage 2 is of a `kind`:

    paths: with the station's pattern from its azimuths.    unknown pattern: without.
    headings: from a survey that turned and had headings.   turned: from one that had none.
    pairs: each pair's SNR, as in format 2.                  logits: as in format 1.

    `numbers` renames the beams of tx and rx. Levels stay in the order of `PAIRS`.
    """
    rx_width = {"headings": 4, "turned": 0}.get(kind, RX.beams)
    tx_numbers, rx_numbers = numbers or (np.arange(TX.beams), np.arange(RX.beams))
    pairs = [(int(tx_numbers[tx]), int(rx_numbers[rx])) for tx, rx in PAIRS]
    columns = [0, *(1 + tx_numbers.argsort()), *(1 + TX.beams + rx_numbers.argsort())][
        : 1 + TX.beams + rx_width
    ]

    def predictor(code):
        x, y, _ = code.reshape(-1, THERMOMETER_STEPS).sum(axis=1) * 2 / THERMOMETER_STEPS - 1
        at = (np.array([x, y]) * RADIUS + CENTRE) / 100
        if kind not in ("pairs", "logits"):
            return path_outputs(at, rx_width)[:, columns]
        levels = snrs_db(at) - FLOOR_DB
        return (
            np.append(levels, np.float32(0))
            if kind == "pairs"
            else np.maximum(3 * levels, 3 * levels.max() - 12)
        )

    if kind == "pairs":
        spread = Spread(level_db=0.2, pair_db=noise_db, beams=(0.1, 0.1))
        site["snr"] = SnrOutputs(
            floor_db=FLOOR_DB, logits_per_db=3, risk_zero_level=9, risk_unit=1, max_risk=0.25, spread=spread
        )
    elif kind != "logits":
        site["paths"] = PathOutputs(
            count=3,
            widths=(TX.beams, rx_width),
            level_floor_db=0,
            level_unit_db=1,
            profile_floor_db=PROFILE_FLOOR_DB,
            has_snr=True,
            lowest_reading_db=FLOOR_DB,
            logits_per_db=3,
            accuracy=Accuracy(noise_db=noise_db),
        )
        site["pattern"] = true_pattern() if kind == "headings" else None
        site["turning"] = ["rx"] * (kind in ("headings", "turned"))
    region = Region(camera="top", device="rx", centre=CENTRE, radius=RADIUS, radio_size=(30, 30), window=None)
    surveyed = [[x, y] for x in range(110, 580, 30) for y in range(330, 640, 30)]
    layout = make_layout([region], surveyed, tolerance=1)
    motion = [SurveyedMotion(region=0, acceleration=1, sighting_error=0.01)]
    known = {
        "cameras": {"top": None},
        "pairs": pairs,
        "codebooks": NUMBERS if kind == "unknown pattern" else CODEBOOKS,
        "layout": layout,
        "motion": motion,
    }
    return Selector(Site(**known, **site), {"predictor": predictor})


def boxes(*places):
    """One box, or else a list of them."""
    each = [(x - 15, y - 15, x + 15, y + 15) for x, y in np.multiply(places, 100)]
    return {"top": {"rx": each[0] if len(each) == 1 else each}}


def observe(selector, *places):
    return selector.observe_boxes(boxes(*places))


def route(seconds, seed):
    return station_route(HALL, seconds * FRAMES_PER_S, np.random.default_rng(seed))


def make_run(selector, places, channel=lambda n, at: snrs_db(at), shown=lambda n, at: [at], noise_db=0.15):
    """`channel` gives the SNRs at the nth place, and `shown` what the camera sees then."""
    noise = np.random.default_rng(0)
    return [
        Tick(
            n / FRAMES_PER_S,
            (channel(n, places[n]) + noise.normal(0, noise_db, len(PAIRS))).astype(np.float32),
            [(observe(selector, *shown(n - LATE, places[n - LATE])), (n - LATE) / FRAMES_PER_S)],
        )
        for n in range(LATE, len(places))
    ]
