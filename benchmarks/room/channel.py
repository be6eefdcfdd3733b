"""The radio paths, traced by Sionna RT."""

import mitsuba as mi
import numpy as np
import sionna.rt as rt

from room.lab import OBSTACLE, RX_Y, SIZE, TX_Y, Array, block

BEAMS = list(range(0, 25, 2))
AZIMUTHS = np.radians([-60 + 5 * b for b in BEAMS])
COLUMNS, ROWS = 4, 3  # The array has 12 elements. Four across give a beam 25 degrees wide.
NOISE_DBM = -72.0


def steering(azimuth: Array, elevation: Array) -> Array:
    across = np.outer(np.sin(azimuth) * np.cos(elevation), np.tile(np.arange(COLUMNS), ROWS))
    up = np.outer(np.sin(elevation), np.repeat(np.arange(ROWS), COLUMNS))
    return np.asarray(np.exp(1j * np.pi * (across + up)))


WEIGHTS = steering(AZIMUTHS, np.zeros_like(AZIMUTHS)).conj() / np.sqrt(COLUMNS * ROWS)


def gains(theta: Array, phi: Array, facing: float) -> Array:
    """Complex gain of every beam toward every path: (paths, beams)."""
    azimuth, elevation = np.angle(np.exp(1j * (phi - facing))), np.pi / 2 - theta
    patch = np.sqrt(np.maximum(np.cos(azimuth) * np.cos(elevation), 0.01))
    return np.asarray(patch[:, None] * (steering(azimuth, elevation) @ WEIGHTS.T))


def trace(positions: Array) -> Array:
    """Wide-band SNR in dB, (positions, tx beams, rx beams). `positions` is (positions, 2): each end's x."""
    mi.set_variant("llvm_ad_mono_polarized")
    panel = mi.ScalarTransform4f().translate([*OBSTACLE, 1.0]).rotate([1, 0, 0], 90).scale([0.165, 0.44, 1])
    scene = rt.Scene(
        mi.load_dict(
            {
                "type": "scene",
                "walls": {
                    "type": "cube",
                    "to_world": block([s / 2 for s in SIZE], SIZE),
                    "face_normals": True,
                    "concrete-like": rt.RadioMaterial("concrete-like", 0.2, 5.24, 1.14),
                },
                "wood": {
                    "type": "cube",
                    "to_world": panel.scale([1, 1, 0.0005]),
                    "face_normals": True,
                    "wood-like": rt.RadioMaterial("wood-like", 0.015, 1.99, 0.8),
                },  # The panel's two faces lose about 30 dB in all.
            },
            optimize=False,
        )
    )
    scene.frequency = 60e9
    scene.tx_array = scene.rx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
    scene.add(rt.Transmitter("tx", [1, TX_Y, 1]))
    scene.add(rt.Receiver("rx", [1, RX_Y, 1]))
    solver, tones, out = rt.PathSolver(), np.linspace(-1e9, 1e9, 256), []
    for tx_x, rx_x in positions:
        scene.get("tx").position = [float(tx_x), TX_Y, 1.0]
        scene.get("rx").position = [float(rx_x), RX_Y, 1.0]
        paths = solver(
            scene, max_depth=3, samples_per_src=20_000, max_num_paths_per_src=20_000, refraction=True
        )
        valid = np.array(paths.valid).ravel()
        fields = *paths.a, paths.tau, paths.theta_t, paths.phi_t, paths.theta_r, paths.phi_r
        real, imaginary, delay, theta_t, phi_t, theta_r, phi_r = (np.array(f).ravel()[valid] for f in fields)
        amplitude, delay = real + 1j * imaginary, delay.astype(float)
        response = amplitude[:, None] * np.exp(-2j * np.pi * np.outer(delay, 60e9 + tones))
        channel = np.einsum(
            "pt,pr,pf->trf",
            gains(theta_t, phi_t, np.pi / 2),
            gains(theta_r, phi_r, -np.pi / 2),
            response,
            optimize=True,
        )
        out.append(12 + 10 * np.log10(np.mean(np.abs(channel) ** 2, axis=2)) - NOISE_DBM)
    return np.array(out)
