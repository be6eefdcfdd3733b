"""Appending to several files as one step, with an undo journal against a crash or a full disk."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

JOURNAL = ".unfinished"
"""During an append, as JSON: for each file, its size before and the text that it gets."""
ANY_BYTES = "surrogateescape"  # lets that text hold the bytes of any encoding


def append_to_all(folder: Path, additions: Mapping[str, bytes]) -> None:
    """Append to the named files of a folder. After a crash in here, `undo_unfinished` restores them."""
    entries = {
        name: [(folder / name).stat().st_size, content.decode(errors=ANY_BYTES)]
        for name, content in additions.items()
    }
    try:
        write_durably(folder / JOURNAL, json.dumps(entries).encode(), "wb")
        _sync_listing(folder)
        for name, content in additions.items():
            write_durably(folder / name, content, "ab")
    except OSError:
        with suppress(OSError):
            undo_unfinished(folder)
        raise
    (folder / JOURNAL).unlink()
    _sync_listing(folder)  # or a power cut could bring the journal back, and undo a finished append


def undo_unfinished(folder: Path) -> None:
    """Take an unfinished append out of each file that has not been edited since."""
    if not (journal := folder / JOURNAL).exists():
        return
    try:
        entries = json.loads(journal.read_bytes())
    except ValueError:  # the journal itself was cut short, so nothing else had begun
        entries = {}
    for name, (size, text) in entries.items():
        with suppress(FileNotFoundError), (folder / Path(name).name).open("rb+") as file:
            file.seek(size)
            tail = file.read()
            if tail and text.encode(errors=ANY_BYTES).startswith(tail):
                file.truncate(size)
    journal.unlink()


def write_durably(path: Path, content: bytes, mode: str) -> None:
    with path.open(mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _sync_listing(folder: Path) -> None:
    if os.name != "posix":  # where a folder cannot be opened
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
