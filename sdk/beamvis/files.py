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
    from charset_normalizer import from_bytes  # slow to import, and the selector reads no text files

    try:
        if (size := path.stat().st_size) > MAX_TEXT_BYTES:
            raise error(f"{path}: expected at most {MAX_TEXT_BYTES >> 20} MB, found {size >> 20} MB")
        text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    except OSError as failure:
        raise error(f"{path}: {failure.strerror}") from None
    if text is None:
        raise error(f"{path}: expected text; save it as UTF-8")
    return str(text)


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
        if draft.is_dir() and target.is_dir():
            target.rename(scratch / "old")
        draft.replace(target)
    finally:
        shutil.rmtree(scratch)
