"""A bundle: one zip file with everything that a selector needs, and no code."""

import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamvis.bundle.formats import FORMAT, check_format, migrate
from beamvis.bundle.manifest import Manifest
from beamvis.errors import BundleError
from beamvis.files import replacing
from beamvis.memory import within_memory
from beamvis.schema import read_json, validate
from beamvis.vision.network import Floats, Network

# A bundle takes several times its size in memory, since each interpreter repacks its weights.
MAX_BYTES = within_memory(256 * 2**20, bytes_each=8)
MAX_MEMBERS = 1024
MANIFEST, CHECKSUMS = "manifest.json", "checksums.json"
SAMPLE_TOLERANCE = 0.05
"""How far an output may be from its known answer, as a fraction of the answers' range. Runtimes differ."""


class KnownAnswers(NamedTuple):
    """A few inputs of a network, and what it answered when it was exported."""

    inputs: NDArray[Any]
    outputs: Floats

    def error(self, network: Network) -> float:
        """The largest difference from the known answers, as a share of their range."""
        outputs = np.stack([network(example) for example in self.inputs])
        return float(np.abs(outputs - self.outputs).max() / max(float(np.ptp(self.outputs)), 1.0))


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    models: Mapping[str, bytes]
    """TFLite flatbuffers, by network."""
    samples: Mapping[str, KnownAnswers]
    pictures: Sequence[bytes]
    """A JPEG for each of the example's cameras."""
    stored_format: int = FORMAT
    """The format that its file had. `manifest` has been migrated to the present one."""

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Bundle":
        try:
            members = _read_members(Path(path))
            stored = read_json(members[MANIFEST], f"{path}: {MANIFEST}", BundleError)
            # The format comes first, as a later one may differ in all else.
            stored_format = check_format(stored, path, BundleError)
            _verify_checksums(members)
            models = {name: members[f"{name}.tflite"] for name in stored["networks"]}
            migrate(stored, models, f"{path}: {MANIFEST}", BundleError)
            manifest = validate(Manifest, stored, f"{path}: {MANIFEST}", BundleError)
            samples = {
                name: KnownAnswers(
                    *(_array(members[f"samples/{name}.{part}.npy"]) for part in KnownAnswers._fields)
                )
                for name in manifest.networks
            }
            pictures = [members[f"samples/frame-{n}.jpg"] for n in range(len(manifest.example.cameras))]
        except KeyError as missing:
            raise BundleError(f"{path}: expected a beamvis bundle, but it has no {missing}") from None
        except IsADirectoryError:
            raise BundleError(f"{path}: expected a bundle, found a folder; export a run first") from None
        except OSError as failure:
            raise BundleError(f"{path}: {failure.strerror or failure}") from None
        except (EOFError, RuntimeError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as failure:
            raise BundleError(
                f"{path}: expected a whole, unaltered bundle ({failure}); copy or export it again"
            ) from None
        return cls(manifest, models, samples, pictures, stored_format)

    def facing_ahead(self) -> "Bundle":
        """A copy in which no radio turns, so that its networks can be checked on single frames."""
        return replace(
            self, manifest=self.manifest.model_copy(update={"site": self.manifest.site.facing_ahead()})
        )

    def save(self, path: Path) -> None:
        members = self._members()
        members[CHECKSUMS] = json.dumps(_checksums(members), indent=1).encode()
        with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, content in members.items():
                member = zipfile.ZipInfo(name)  # It has no date, so that the same run gives the same bytes.
                member.external_attr = 0o644 << 16
                archive.writestr(member, content, zipfile.ZIP_DEFLATED)

    @property
    def identity(self) -> str:
        return self.manifest.identity

    def _members(self) -> dict[str, bytes]:
        members = {MANIFEST: self.manifest.model_dump_json().encode()}
        for name, model in self.models.items():
            members[f"{name}.tflite"] = model
            for part, array in self.samples[name]._asdict().items():
                buffer = io.BytesIO()
                np.save(buffer, array, allow_pickle=False)
                members[f"samples/{name}.{part}.npy"] = buffer.getvalue()
        return members | {f"samples/frame-{n}.jpg": picture for n, picture in enumerate(self.pictures)}


def _read_members(path: Path) -> dict[str, bytes]:
    too_large = f"{path}: expected a bundle of at most {MAX_BYTES >> 20} MB and {MAX_MEMBERS} files, found"
    if (size := path.stat().st_size) > MAX_BYTES:
        raise BundleError(f"{too_large} {size >> 20} MB")
    with zipfile.ZipFile(path) as archive:
        listing = [member for member in archive.infolist() if not member.is_dir()]
        if (size := sum(member.file_size for member in listing)) > MAX_BYTES or len(listing) > MAX_MEMBERS:
            raise BundleError(f"{too_large} {size >> 20} MB unpacked, in {len(listing)} files")
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in listing):
            raise ValueError("it is not compressed with deflate")
        # Reading by size stops a member that unpacks to more than it claims.
        return {member.filename: archive.open(member).read(member.file_size + 1) for member in listing}


def _checksums(members: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}


def _verify_checksums(members: Mapping[str, bytes]) -> None:
    listed = dict(json.loads(members[CHECKSUMS]))
    actual = _checksums({name: content for name, content in members.items() if name != CHECKSUMS})
    for name in sorted({*listed, *actual}):
        if listed.get(name) != actual.get(name):
            raise ValueError(f"{name} does not match its checksum")


def _array(content: bytes) -> NDArray[Any]:
    return np.asarray(np.load(io.BytesIO(content), allow_pickle=False))
