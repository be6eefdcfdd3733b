"""What the cameras see, rendered by Mitsuba."""

from collections.abc import Iterator
from typing import Any

import cv2
import mitsuba as mi
import numpy as np
from numpy.typing import ArrayLike

from room.lab import CAMERAS, FIRST_X, MARKER, OBSTACLE, RX_Y, SEED, SIZE, TX_Y, Array, Camera, block

WIDTH, HEIGHT = 1000, 750
Thing = dict[str, Any]


def solid(centre: ArrayLike, size: ArrayLike, colour: ArrayLike) -> Thing:
    return {
        "type": "cube",
        "to_world": block(centre, size),
        "bsdf": {
            "type": "twosided",
            "b": {"type": "diffuse", "reflectance": {"type": "rgb", "value": np.ravel(colour).tolist()}},
        },
    }


def furniture() -> list[Thing]:
    rng, (w, length, h) = np.random.default_rng(SEED), SIZE
    things = [
        solid((w / 2, length / 2, h / 2), SIZE, (0.62, 0.6, 0.55)),
        solid((w / 2, length / 2, 0), (w, length, 0.01), (0.16, 0.15, 0.17)),
        solid((*OBSTACLE, 1.0), (0.33, 0.03, 0.88), (0.45, 0.27, 0.1)),
        solid((*OBSTACLE, 0.28), (0.05, 0.05, 0.56), (0.1, 0.1, 0.1)),
    ]
    for y in (TX_Y, RX_Y):
        things.append(solid((FIRST_X + 0.48, y, 0.9), (1.2, 0.07, 0.03), (0.05, 0.05, 0.06)))
        things += [
            solid((FIRST_X + dx, y, 0.45), (0.04, 0.04, 0.9), (0.3, 0.3, 0.32)) for dx in (-0.08, 1.04)
        ]
    for n in range(90):  # Posters and books line three walls. One in ten has the markers' colour.
        colour = MARKER if n % 10 == 0 else rng.uniform(0.03, 0.7, 3)
        a, b, z = *rng.uniform(0.06, 0.4, 2), rng.uniform(0.2, 2.3)
        things.append(
            [
                solid((0.02, rng.uniform(0, length), z), (rng.uniform(0.01, 0.06), a, b), colour),
                solid((rng.uniform(0, w), 0.02, z), (a, rng.uniform(0.01, 0.06), b), colour),
                solid((rng.uniform(0, w), length - 0.01, z), (a, rng.uniform(0.01, 0.03), b), colour),
            ][n % 3]
        )
    return things


def radio(x: float, y: float) -> list[Thing]:
    return [
        solid((x, y, 0.93), (0.1, 0.1, 0.03), (0.2, 0.2, 0.2)),
        solid((x, y, 0.99), (0.07, 0.03, 0.09), (0.55, 0.55, 0.5)),
        solid((x, y, 1.075), (0.1, 0.08, 0.08), MARKER),
    ]


def person(rng: np.random.Generator) -> list[Thing]:
    """Someone beside the link, never in it; now and then in the markers' colour, or carrying a cup of it."""
    x, y = rng.uniform(0.2, FIRST_X - 0.35), rng.uniform(1.3, RX_Y - 0.5)
    shirt = MARKER if rng.random() < 0.3 else rng.uniform(0.03, 0.6, 3)
    cup = MARKER if rng.random() < 0.5 else rng.uniform(0.03, 0.6, 3)
    return [
        solid((x, y, 0.42), (0.18, 0.3, 0.84), (0.04, 0.05, 0.12)),
        solid((x, y, 1.14), (0.2, 0.42, 0.6), shirt),
        solid((x, y, 1.56), (0.17, 0.16, 0.22), (0.55, 0.33, 0.22)),
        solid((x + 0.16, y + 0.25, 1.2), (0.07, 0.07, 0.11), cup),
    ]


def project(camera: Camera, points: Array) -> Array:
    origin, target, fov = (np.array(v, float) for v in camera)
    forward = (target - origin) / np.linalg.norm(target - origin)
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right)
    seen = (points - origin) @ np.array([right, np.cross(forward, right), forward]).T
    return np.asarray(
        seen[:, :2] / seen[:, 2:] * WIDTH / 2 / np.tan(np.radians(fov) / 2) + (WIDTH / 2, HEIGHT / 2)
    )


def box(camera: Camera, x: float, y: float) -> list[float] | None:
    """The radio's box in the picture, or None where the obstacle hides its marker."""
    origin = np.array(camera[0])
    share = (OBSTACLE[1] - y) / (origin[1] - y)
    hit = np.array([x, y, 1.075]) + share * (origin - (x, y, 1.075))
    if 0 < share < 1 and abs(hit[0] - OBSTACLE[0]) < 0.165 and hit[2] < 1.44:
        return None
    corners = project(
        camera,
        np.array([(x + a, y + b, z) for a in (-0.05, 0.05) for b in (-0.04, 0.04) for z in (0.945, 1.115)]),
    )
    return [round(float(v), 1) for v in (*corners.min(0), *corners.max(0))]


def photograph(things: list[Thing], light: float, rng: np.random.Generator) -> Iterator[tuple[str, Array]]:
    lamps = [
        {
            "type": "point",
            "intensity": {"type": "rgb", "value": 4.0},
            "position": [SIZE[0] * rng.uniform(0.45, 0.7), SIZE[1] * rng.uniform(0.3, 0.7), SIZE[2] - 0.6],
        }
    ]
    scene = mi.load_dict({"type": "scene", **{f"o{n}": thing for n, thing in enumerate(things + lamps)}})
    integrator = mi.load_dict(
        {"type": "aov", "aovs": "a:albedo", "i": {"type": "direct", "emitter_samples": 1, "bsdf_samples": 0}}
    )
    tint = rng.uniform(0.85, 1.15, 3)
    for name, (origin, target, fov) in CAMERAS.items():
        sensor = mi.load_dict(
            {
                "type": "perspective",
                "fov": fov,
                "to_world": mi.ScalarTransform4f().look_at(origin, target, [0, 0, 1]),
                "film": {"type": "hdrfilm", "width": WIDTH, "height": HEIGHT, "rfilter": {"type": "box"}},
            }
        )
        layers = np.array(mi.render(scene, integrator=integrator, sensor=sensor, spp=2))
        linear = cv2.GaussianBlur(layers[..., :3] + 0.3 * layers[..., -3:], (0, 0), 0.9) * light * tint
        linear += rng.standard_normal(linear.shape, np.float32) * np.sqrt(4e-5 * linear + 2e-6)
        yield name, (np.clip(linear, 0, 1) ** (1 / 2.2) * 255).astype(np.uint8)[..., ::-1]
