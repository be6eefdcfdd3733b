"""The hall's channel with no pictures: a selector whose stage 2 is the truth, and runs to play through it.

Its camera looks straight down, with a pixel for each centimetre.
"""

import numpy as np

from beamvis.bundle.site import Site
from beamvis.codebook import Beam, Codebook
from beamvis.evaluation.over_time.timeline import Tick
from beamvis.ranking import SnrOutputs, Spread
from beamvis.selector import Selector
from beamvis.vision.compact.layout import Region
from beamvis_convert.training.compact.architecture import THERMOMETER_STEPS, make_layout
from hall.channel import RX, TX, sweep
from hall.routes import station_route
from hall.site import FRAMES_PER_S, Hall

HALL = Hall()
PAIRS = list(np.ndindex(TX.beams, RX.beams))
CENTRE, RADIUS, FLOOR_DB = (350, 480), 300, -5.0
LATE = 2  # frames


class NoNoise:
    def normal(self, *_):
        return 0


def snrs_db(at, heading_deg=0, people=(), hall=HALL, rng=None):
    """(pairs,), for a station at a place on the floor, in metres."""
    levels, _ = sweep(hall, np.array([*at, 1]), np.radians(heading_deg), people, rng or NoNoise())
    return np.nan_to_num(levels, nan=FLOOR_DB).ravel().astype(np.float32)


def best_pair(*arguments, **named):
    return PAIRS[snrs_db(*arguments, **named).argmax()]


def make_selector(has_snr=True, **site):
    def predictor(code):
        x, y, _ = code.reshape(-1, THERMOMETER_STEPS).sum(axis=1) * 2 / THERMOMETER_STEPS - 1
        levels = snrs_db((np.array([x, y]) * RADIUS + CENTRE) / 100) - FLOOR_DB
        return np.append(levels, np.float32(0)) if has_snr else 3 * levels

    region = Region(camera="top", device="rx", centre=CENTRE, radius=RADIUS, radio_size=(30, 30), window=None)
    surveyed = [[x, y] for x in range(110, 580, 30) for y in range(330, 640, 30)]
    spread = Spread(level_db=0.2, pair_db=0.15, beams=(0.1, 0.1))
    snr = SnrOutputs(
        floor_db=FLOOR_DB, logits_per_db=3, risk_zero_level=9, risk_unit=1, max_risk=0.25, spread=spread
    )
    codebooks = {
        end: Codebook(
            beams=[Beam(index=n, azimuth_deg=deg) for n, deg in enumerate(np.degrees(antenna.azimuths))]
        )
        for end, antenna in (("tx", TX), ("rx", RX))
    }
    layout = make_layout([region], surveyed, tolerance=1)
    known = {"cameras": {"top": None}, "pairs": PAIRS, "codebooks": codebooks, "layout": layout}
    return Selector(Site(**known, snr=snr if has_snr else None, **site), {"predictor": predictor})


def boxes(at):
    x, y = np.multiply(at, 100)
    return {"top": {"rx": (x - 15, y - 15, x + 15, y + 15)}}


def observe(selector, *places):
    """An observation with a sighting at each place."""
    each = [selector.observe_boxes(boxes(at)) for at in places]
    nothing = selector.observe_boxes({"top": {}})
    findings = {("top", "rx"): [one.findings["top", "rx"][0] for one in each]}
    return type(nothing)(tuple(one.detections[0] for one in each), findings, ("top",), {}, 0, 0)


def route(seconds, seed):
    return station_route(HALL, seconds * FRAMES_PER_S, np.random.default_rng(seed))


def make_run(selector, places, channel=lambda n, at: snrs_db(at), shown=lambda n, at: [at]):
    """`channel` gives the SNRs at the nth place, and `shown` what the camera sees then."""
    noise = np.random.default_rng(0)
    return [
        Tick(
            n / FRAMES_PER_S,
            (channel(n, places[n]) + noise.normal(0, 0.15, len(PAIRS))).astype(np.float32),
            [(observe(selector, *shown(n - LATE, places[n - LATE])), (n - LATE) / FRAMES_PER_S)],
        )
        for n in range(LATE, len(places))
    ]
