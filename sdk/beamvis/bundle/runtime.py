"""Running one TFLite network, on LiteRT or on its predecessor, tflite-runtime."""

import ctypes
import os
import weakref
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamvis.errors import BeamvisError, BundleError
from beamvis.vision.network import Floats


def load_runtime() -> ModuleType:
    """Import the interpreter's module from whichever TFLite runtime is installed."""
    if find_spec("ai_edge_litert"):
        package, remedy = "ai_edge_litert", "pip install --force-reinstall ai-edge-litert"
    elif find_spec("tflite_runtime"):
        package, remedy = "tflite_runtime", "pip install --force-reinstall tflite-runtime==2.14.0 'numpy<2'"
    else:
        raise BeamvisError(
            "no TFLite runtime is installed. "
            "Run: pip install ai-edge-litert (on 32-bit Arm: pip install tflite-runtime==2.14.0 'numpy<2')"
        )
    try:
        return import_module(f"{package}.interpreter")
    except (ImportError, OSError) as failure:
        raise BeamvisError(f"{package} does not load ({failure}). Run: {remedy}") from None


class Operators(NamedTuple):
    kinds: list[str]
    partitions: int
    """How many pieces of the network a delegate runs: XNNPACK, unless another was given."""
    undelegated: list[str]


class LiteNetwork:
    """A `Network` that hides its quantisation. It is not safe from several threads."""

    def __init__(
        self,
        model: bytes,
        threads: int = 1,
        delegate: str | None = None,
        delegate_options: Mapping[str, str] | None = None,
        input_shape: Sequence[int] | None = None,
    ) -> None:
        self._model, self._is_delegated = model, bool(delegate)
        self._settings = threads, delegate, delegate_options, input_shape
        self._start()
        if threads > 1:
            _WITH_THREADS.add(self)

    def _start(self) -> None:
        """Make the interpreter."""
        threads, delegate, delegate_options, input_shape = self._settings
        runtime = load_runtime()
        try:
            delegates = [runtime.load_delegate(delegate, dict(delegate_options or {}))] if delegate else []
        except (AttributeError, OSError, ValueError) as failure:
            raise BeamvisError(f"the delegate {delegate} did not load: {_one_line(failure)}") from None
        # Without this the runtime's own delegate would take, unseen, whatever the given one does not.
        resolvers = runtime.OpResolverType
        resolver = resolvers.BUILTIN_WITHOUT_DEFAULT_DELEGATES if delegate else resolvers.AUTO
        try:
            self._interpreter = runtime.Interpreter(
                model_content=self._model,
                num_threads=threads,
                experimental_delegates=delegates,
                experimental_op_resolver_type=resolver,
            )
            if input_shape:
                self._interpreter.resize_tensor_input(
                    self._interpreter.get_input_details()[0]["index"], input_shape
                )
            self._interpreter.allocate_tensors()
            (given,), (taken,) = self._interpreter.get_input_details(), self._interpreter.get_output_details()
        except (ImportError, SystemError):  # A build for NumPy 1 imports under NumPy 2, and fails only here.
            raise BeamvisError(
                f"the runtime was not built for NumPy {np.__version__}. "
                "Run: pip install 'numpy<2' 'opencv-python-headless<4.12'"
            ) from None
        except (RuntimeError, ValueError) as failure:
            culprit = f"the delegate {delegate}" if delegate else "the runtime"
            raise BundleError(f"{culprit} refused a network: {_one_line(failure)}") from None
        if delegate and not self.operators().partitions:
            raise BundleError(
                f"the delegate {delegate} took no part of a network, which would run on the CPU"
            )
        self._input, self._output = (self._interpreter.tensor(t["index"]) for t in (given, taken))
        self._input_scale, self._input_zero = given["quantization"]
        self._takes_pixels = given["quantization"] == (1, -128)
        scale, zero = taken["quantization"]
        # This table dequantises an int8 output, and is indexed by its bits as a uint8.
        levels = np.arange(256, dtype=np.uint8).view(np.int8).astype(np.float32)
        self._values = (levels - zero) * np.float32(scale) if scale else None
        self._has_lost_threads = False

    def abandon_interpreter(self) -> None:
        """Call this in a forked child, which lacks the interpreter's threads. A new one is made on demand.

        Running or freeing the old one would wait for those threads for ever. A reference that is never
        given back keeps it from being freed, even when Python exits.
        """
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._interpreter))
        self._has_lost_threads = True

    def resized(self, rows: int, columns: int) -> "LiteNetwork | None":
        """The same network for another size of picture; `None` unless it is only convolutions on the CPU."""
        if self._is_delegated or not set(self.operators().kinds) <= {"CONV_2D", "DEQUANTIZE"}:
            return None
        return LiteNetwork(self._model, input_shape=(1, rows, columns, 3))

    def operators(self) -> Operators:
        # Neither runtime has a public call that lists the operators.
        nodes = self._interpreter._get_ops_details()
        parts = [node for node in nodes if node["op_name"] == "DELEGATE"]
        plain = [node for node in nodes if node["op_name"] != "DELEGATE"]
        # Walk back from the output. A tensor that a delegate makes hides the operators that it replaced.
        makers = {tensor: node for node in plain + parts for tensor in node["outputs"].tolist()}
        wanted, left = [self._interpreter.get_output_details()[0]["index"]], set()
        while wanted:
            if node := makers.pop(wanted.pop(), None):
                left.add(node["op_name"])
                wanted += node["inputs"].tolist()
        return Operators(sorted({node["op_name"] for node in plain}), len(parts), sorted(left - {"DELEGATE"}))

    def __call__(self, example: NDArray[Any]) -> Floats:
        if self._has_lost_threads:
            self._start()
        if self._takes_pixels and example.dtype == np.uint8:
            # Flipping the top bit subtracts 128, which turns a uint8 into its int8.
            np.bitwise_xor(example, 128, out=self._input()[0].view(np.uint8))
        elif self._input_scale:
            steps = np.rint(example / self._input_scale) + self._input_zero
            self._input()[0] = np.minimum(np.maximum(steps, -128), 127)
        else:
            self._input()[0] = example
        self._interpreter.invoke()
        output = self._output()[0]
        result: Floats = output.copy() if self._values is None else self._values.take(output.view(np.uint8))
        return result


_WITH_THREADS: "weakref.WeakSet[LiteNetwork]" = weakref.WeakSet()


def _abandon_interpreters() -> None:
    for network in _WITH_THREADS:
        network.abandon_interpreter()


if os.name == "posix":
    os.register_at_fork(after_in_child=_abandon_interpreters)


def _one_line(failure: Exception) -> str:
    return " ".join(str(failure).split())
