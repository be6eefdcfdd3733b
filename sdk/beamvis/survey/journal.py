"""Appending to several files as one step, with an undo journal against a crash or a full disk."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

JOURNAL = ".unfinished"
"""This file exists during an append. It holds each file's earlier size and the text to add, as JSON."""
ANY_BYTES = "surrogateescape"  # With this error handler, the journal's text can hold bytes of any encoding.
START_BYTES = 4096  # These hold a table's header, which shows a save even if the file's clock is too coarse.


class Version(NamedTuple):
    """A file's size, time of change and first bytes. If any differs, the file has been saved again."""

    size: int
    changed_ns: int
    start: bytes


def version_of(path: Path) -> Version | None:
    """The file's present version, or `None` if there is no such file."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        return _version_of_open(file)
    return None


def _version_of_open(file: BinaryIO) -> Version:
    status = os.fstat(file.fileno())
    file.seek(0)
    return Version(status.st_size, status.st_mtime_ns, file.read(START_BYTES))


def append_to_all(folder: Path, additions: Mapping[str, bytes], versions: dict[str, Version | None]) -> bool:
    """Append to the named files of a folder. After a crash in here, `undo_unfinished` restores them.

    `versions` has each file's version at the time when its addition was prepared, and is updated in place.
    If any file has changed since then, nothing is added to any of them, and the result is false.
    """
    entries = {
        name: [(folder / name).stat().st_size, content.decode(errors=ANY_BYTES)]
        for name, content in additions.items()
    }
    try:
        write_durably(folder / JOURNAL, json.dumps(entries).encode(), "wb")
        _sync_listing(folder)
        for name, content in additions.items():
            with (folder / name).open("ab+") as file:
                if _version_of_open(file) != versions[name]:
                    undo_unfinished(folder)
                    return False
                file.write(content)
                file.flush()
                versions[name] = _version_of_open(file)
                os.fsync(file.fileno())
    except OSError:
        with suppress(OSError):
            undo_unfinished(folder)
        raise
    (folder / JOURNAL).unlink()
    _sync_listing(folder)  # Otherwise a power cut could bring the journal back, and undo a finished append.
    return True


def undo_unfinished(folder: Path) -> None:
    """Take an unfinished append out of each file that has not been edited since."""
    for name in _read_journal(folder):
        path = folder / Path(name).name
        if (size := size_before_unfinished(path)) is not None:
            os.truncate(path, size)
    (folder / JOURNAL).unlink(missing_ok=True)


def size_before_unfinished(path: Path) -> int | None:
    """Where a file's unfinished append starts. `None` if it has none, or has been edited since.

    A reader stops there. It needs no lock and no right to write, and the append may still be under way.
    """
    if not (entry := _read_journal(path.parent).get(path.name)):
        return None
    size, text = entry
    with suppress(FileNotFoundError), path.open("rb") as file:
        if file.seek(0, os.SEEK_END) < size:
            return None
        file.seek(size)
        if text.encode(errors=ANY_BYTES).startswith(file.read()):
            return size
    return None


def _read_journal(folder: Path) -> dict[str, tuple[int, str]]:
    try:
        entries = json.loads((folder / JOURNAL).read_bytes())
    except (FileNotFoundError, ValueError):  # If the journal itself was cut short, nothing else had begun.
        return {}
    return {name: (size, text) for name, (size, text) in entries.items()}


def write_durably(path: Path, content: bytes, mode: str) -> None:
    """Write to a file that is opened in `mode`, and return only once the bytes are on the disk."""
    with path.open(mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _sync_listing(folder: Path) -> None:
    """Wait until the folder's new and deleted names are on the disk."""
    if os.name != "posix":  # Windows cannot open a folder.
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
