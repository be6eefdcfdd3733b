"""What a trained network needs so that int8 can hold it faithfully."""

import numpy as np

from beamvis.vision.network import Floats

# A logit further than this below the best is clipped, so that int8 has fine steps near the top.
LOGIT_RANGE = 12.0
LARGEST = 127
# This share of the mean variance is added, so that an input that never varies leaves the matrix invertible.
DAMPING = 1e-6


def round_to_int8(kernel: Floats, bias: Floats, inputs: Floats) -> tuple[Floats, Floats]:
    """A dense layer that int8 holds exactly, and that answers `inputs` almost as the given one does.

    Neighbouring beams' logits are small differences of large sums, which plain rounding scrambles. This is
    error-compensated rounding, as in GPTQ: each input's weights are rounded in turn, and those still to come
    make up for the error by least squares.

    kernel: (features, outputs). bias: (outputs,). inputs: (examples, features).
    """
    # The bias is treated as the weight of one more feature, which is always 1.
    inputs = np.column_stack([inputs, np.ones(len(inputs), np.float32)])
    weights = np.vstack([kernel, bias]).astype(np.float64)
    hessian = inputs.T.astype(np.float64) @ inputs
    hessian += DAMPING * hessian.diagonal().mean() * np.eye(len(hessian))
    # Row i of this matrix says how the later rows of weights make up for the error of row i.
    compensation = np.linalg.cholesky(np.linalg.inv(hessian)).T

    step = np.abs(kernel).max(axis=0) / LARGEST + 1e-12  # (outputs,)
    largest_row = np.abs(kernel).argmax(axis=0)
    for row in range(len(kernel)):
        rounded = np.clip(np.round(weights[row] / step), -LARGEST, LARGEST) * step
        # The converter takes its step from the largest weights, so they stay as they are.
        rounded = np.where(largest_row == row, kernel[row], rounded)
        error = weights[row] - rounded
        weights[row:] -= np.outer(compensation[row, row:] / compensation[row, row], error)
    return weights[:-1].astype(np.float32), weights[-1].astype(np.float32)
