"""A network as the rest of the code sees it, whether it runs on TFLite or on Keras."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Network = Callable[[NDArray[Any]], Floats]
"""One example in, one out, without a batch axis. Pixels are uint8; everything else is float32."""


@runtime_checkable
class Resizable(Protocol):
    def resized(self, rows: int, columns: int) -> Network | None:
        """The same convolutions on a picture of another size, if they can be run so."""


PREDICTOR = "predictor"
"""The name of stage 2's network, which rates each beam pair. All others belong to stage 1."""
