"""Where the marks go in the plot of quality against measurements. Lengths are in the SVG's own units."""

import math
from typing import Any

from beamvis.evaluation.over_time.comparison import Comparison
from beamvis.evaluation.over_time.judge import LinkScore

LEFT, RIGHT, TOP, BOTTOM = 55, 390, 15, 285
LEAST_MEASUREMENTS = 0.1  # The axis is logarithmic, so any smaller number is drawn at this one.
MEASUREMENT_TICKS = 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000
QUALITY_TICKS = 0, 0.5, 0.8, 0.9, 0.95, 0.99, 1
QUALITY_POWER = 0.4  # The share that is missed is raised to this power, to spread out the last few percent.


def lay_out(comparison: Comparison) -> dict[str, Any]:
    """The plot's frame, ticks and series of points, for the template."""
    links = [*comparison.by_price.values(), comparison.stock, *comparison.periodic, *comparison.following]
    most = 1.3 * max(1.0, *(link.measurements for link in links))

    def x(measurements: float) -> float:
        share = math.log(max(measurements / LEAST_MEASUREMENTS, 1)) / math.log(most / LEAST_MEASUREMENTS)
        return round(LEFT + (RIGHT - LEFT) * share, 1)

    def y(within_1db: float) -> float:
        return round(TOP + (BOTTOM - TOP) * math.pow(1 - within_1db, QUALITY_POWER), 1)

    def point(link: LinkScore) -> tuple[float, float]:
        return x(link.measurements), y(link.within_1db)

    return {
        "frame": (LEFT, RIGHT, TOP, BOTTOM),
        "x_ticks": {f"{tick:g}": x(tick) for tick in MEASUREMENT_TICKS if tick <= most},
        "y_ticks": {f"{tick:.0%}": y(tick) for tick in QUALITY_TICKS},
        "default": point(comparison.probing),
        "series": {
            "tracker, with probes": [point(link) for link in comparison.by_price.values()],
            "tracker, stock radios": [point(comparison.stock)],
            "radio alone, following": [point(link) for link in comparison.following],
            "radio alone, sweeping": [point(link) for link in comparison.periodic],
        },
    }
