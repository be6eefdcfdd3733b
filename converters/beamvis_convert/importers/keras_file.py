"""Reading a Keras model that was saved elsewhere, without running anything from it.

Keras's own loader builds whatever a file names. Here the file only gives numbers for a fixed list of layers.
It thereby also ignores the settings of Keras 2 that Keras 3 refuses.
"""

import json
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import h5py
import keras

from beamvis.bundle.archive import MAX_BYTES
from beamvis_convert.training.paper.convolutional import ModelError

# These are the layers that may be built, each with the names of the settings that are read for it.
LAYERS = {
    "Activation": "activation",
    "AveragePooling2D": "pool_size strides padding",
    "BatchNormalization": "axis epsilon center scale",
    "Conv2D": "filters kernel_size strides padding dilation_rate groups activation use_bias",
    "Dense": "units activation use_bias",
    "Dropout": "rate",
    "ELU": "alpha",
    "Flatten": "",
    "GlobalAveragePooling2D": "keepdims",
    "GlobalMaxPooling2D": "keepdims",
    "LeakyReLU": "negative_slope",
    "MaxPooling2D": "pool_size strides padding",
    "ReLU": "max_value negative_slope threshold",
    "Rescaling": "scale offset",
    "Softmax": "",
    "SpatialDropout2D": "rate",
}
ACTIVATIONS = ("elu", "leaky_relu", "linear", "relu", "relu6", "sigmoid", "silu", "softmax", "swish", "tanh")
ZIP_SIGNATURE = b"PK\x03\x04"
MAX_FILE_BYTES = 4 * MAX_BYTES  # A file may hold the optimiser's state as well as the weights.


def load_foreign(path: Path) -> keras.Model:
    """Load an image classifier from a `.keras` or `.h5` file. Its layers must form one chain."""
    try:
        config = _read_config(path)["config"]
        # Before Keras 2.2, the configuration was the list of layers itself.
        entries = config if isinstance(config, list) else config["layers"]
        first = entries[0]["config"]
        shape = first.get("batch_shape") or first.get("batch_input_shape") or config["build_input_shape"]
        names = [entry["config"]["name"] for entry in entries]
        layers = [
            _build(entry, names, at)
            for at, entry in enumerate(entries)
            if entry["class_name"] != "InputLayer"
        ]
        model = keras.Sequential([keras.Input(shape[1:]), *layers])
        _load_weights(model, path)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
    except (AttributeError, LookupError, OSError, TypeError, ValueError, zipfile.BadZipFile) as failure:
        detail = str(failure).strip().partition("\n")[0][:200]
        raise ModelError(f"{path}: expected a whole Keras model as .keras or .h5 ({detail})") from None
    if len(model.input_shape) != 4 or None in model.input_shape[1:] or len(model.output_shape) != 2:
        raise ModelError(
            f"{path}: expected a classifier of images of one size, "
            f"found {model.input_shape} to {model.output_shape}"
        )
    return model


def _is_hdf5(path: Path) -> bool:
    """Whether the file is HDF5. Its content decides, since Keras 2 wrote HDF5 under any name."""
    with path.open("rb") as file:
        return file.read(len(ZIP_SIGNATURE)) != ZIP_SIGNATURE


def _load_weights(model: keras.Model, path: Path) -> None:
    """Load the weights from a copy of the file with the right suffix, by which Keras tells the format."""
    with tempfile.TemporaryDirectory() as folder:
        alias = Path(folder, "model.h5" if _is_hdf5(path) else "model.keras")
        shutil.copyfile(path, alias)
        model.load_weights(alias)


def _read_config(path: Path) -> Any:
    if _is_hdf5(path):
        with h5py.File(path) as file:
            return json.loads(file.attrs["model_config"])
    with zipfile.ZipFile(path) as archive:
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_FILE_BYTES:
            raise ModelError(f"expected at most {MAX_FILE_BYTES >> 20} MB, found {size >> 20} MB")
        return json.loads(archive.read("config.json"))


def _build(entry: dict[str, Any], names: list[str], at: int) -> keras.Layer:
    kind, config = entry["class_name"], dict(entry["config"])
    label = f"the layer {config['name']!r} ({kind})"
    if kind not in LAYERS or not (entry.get("module") or "keras").startswith("keras"):
        raise ModelError(f"{label} is not among {', '.join(LAYERS)}")
    if config.get("activation", "linear") not in ACTIVATIONS:
        raise ModelError(f"{label} has an activation that is not among {', '.join(ACTIVATIONS)}")
    if config.get("data_format") == "channels_first":
        raise ModelError(f"{label} has its channels first")
    if nodes := entry.get("inbound_nodes"):
        sources = [name for name in names if json.dumps(name) in json.dumps(nodes)]
        if len(nodes) > 1 or sources != [names[at - 1]]:
            raise ModelError(f"{label} does not follow the layer before it; expected one chain of layers")
    if kind == "LeakyReLU" and "alpha" in config:
        config["negative_slope"] = config["alpha"]
    if isinstance(config.get("axis"), list):
        (config["axis"],) = config["axis"]
    settings = {key: config[key] for key in LAYERS[kind].split() if key in config}
    if any(isinstance(value, dict) for value in settings.values()):
        raise ModelError(f"{label} has a setting that is not a plain number")
    return getattr(keras.layers, kind)(name=config["name"].replace("/", "_"), **settings)
