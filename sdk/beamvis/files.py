"""Reading users' text files, and writing files that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from beamvis.errors import BeamvisError

MAX_TEXT_BYTES = 512 * 2**20


def read_text(path: Path, error: type[BeamvisError] = BeamvisError) -> str:
    """The text of a file as editors and spreadsheets save it."""
    from bs4.dammit import UnicodeDammit  # slow to import, and the selector reads no text files

    try:
        if (size := path.stat().st_size) > MAX_TEXT_BYTES:
            raise error(f"{path}: expected at most {MAX_TEXT_BYTES >> 20} MB, found {size >> 20} MB")
        return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    except OSError as failure:
        raise error(f"{path}: {failure.strerror}") from None


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path at which to write a file or make a folder; it replaces `target` if the block succeeds."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".beamvis-", dir=target.parent))
    try:
        draft = scratch / "new" / target.name
        draft.parent.mkdir()
        yield draft
        for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        if draft.is_dir() and target.is_dir():
            target.rename(scratch / "old")
        draft.replace(target)
    finally:
        shutil.rmtree(scratch)
