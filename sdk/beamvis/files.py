"""Reading users' text files, and writing files that appear whole or not at all."""

import codecs
import io
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from beamvis.errors import BeamvisError
from beamvis.memory import describe_memory, within_memory

MAX_TEXT_BYTES = within_memory(512 * 2**20, bytes_each=5)  # short rows of sweeps take over 3 while sorted
MAX_WHOLE_BYTES = within_memory(MAX_TEXT_BYTES, bytes_each=40)  # for JSON and TOML, which are parsed whole
SCRATCH_PREFIX = ".beamvis-"
ENCODINGS = ["utf-8", "cp1252", "latin-1"]
"""For a file with no byte order mark. Latin-1 accepts every byte, so any code page is written back intact."""
MACINTOSH_ENCODINGS = ["utf-8", "mac-roman"]
"""For one whose lines end in CR alone, as Excel's "CSV (Macintosh)" does."""
FALL_BACK_TO_CP1252 = "beamvis-cp1252"
"""The name under which the decoding error handler below is registered."""


def _decode_as_cp1252(failure: UnicodeError) -> tuple[str, int]:
    """The text for the bytes that failed to decode, and the offset at which decoding goes on."""
    assert isinstance(failure, UnicodeDecodeError)
    return failure.object[failure.start : failure.end].decode("cp1252", "replace"), failure.end


codecs.register_error(FALL_BACK_TO_CP1252, _decode_as_cp1252)

# With these encodings nothing is ever replaced, but the library warns that it was if a file is empty.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)


@dataclass(frozen=True)
class TextFile:
    """A file whose encoding is known, so that it can be read some lines at a time and written back."""

    path: Path
    encoding: str
    byte_order_mark: bytes
    length: int
    """In bytes, with the mark. Whatever is appended later is not read."""
    inode: int
    """Tells the file that had this length from one that has replaced it since."""
    error: type[BeamvisError]

    @classmethod
    def at(
        cls, path: Path, error: type[BeamvisError], max_bytes: int, length: int | None = None
    ) -> "TextFile":
        """The whole file, or only its first `length` bytes."""
        from bs4 import UnicodeDammit  # An access point reads no tables, and does not install it.

        with _explained(path, error):
            inode = path.stat().st_ino
        content = _read_bytes(path, error, max_bytes, length)
        encodings = ENCODINGS if b"\n" in content or b"\r" not in content else MACINTOSH_ENCODINGS
        # The library copies all that it gets, and one byte of an ASCII file gives the same answer.
        sample = content[:1] if content.isascii() else content
        decoded = UnicodeDammit(sample, user_encodings=encodings)
        # A UTF-16 mark settles it, so that damage is reported. Text in a code page may follow a UTF-8 mark.
        marked = decoded.detector.sniffed_encoding
        encoding = decoded.original_encoding if marked in (None, "utf-8") else marked
        mark_length = len(sample) - len(decoded.detector.markup)
        return cls(path, str(encoding), content[:mark_length], len(content), inode, error)

    @contextmanager
    def open(self) -> Iterator[io.TextIOWrapper]:
        """Every kind of line end is read as a line feed."""
        with _explained(self.path, self.error), self.path.open("rb") as file:
            file.seek(len(self.byte_order_mark))
            status = os.fstat(file.fileno())
            end = self.length if status.st_ino == self.inode else status.st_size
            yield io.TextIOWrapper(io.BufferedReader(_FileUpTo(file, end)), self.encoding)


class _FileUpTo(io.RawIOBase):
    """An open file that seems to end at the offset `end`."""

    def __init__(self, file: BinaryIO, end: int) -> None:
        self._file, self._end = file, end

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = self._file.read(min(len(buffer), self._end - self._file.tell()))
        buffer[: len(content)] = content
        return len(content)


def read_text(path: Path, error: type[BeamvisError] = BeamvisError) -> str:
    """A file in UTF-16, or in any of `ENCODINGS`."""
    with TextFile.at(path, error, MAX_WHOLE_BYTES).open() as text:
        return text.read()


def read_unicode(path: Path, error: type[BeamvisError] = BeamvisError) -> str:
    """A file in UTF-8 or UTF-16, such as JSON or TOML. This needs only the standard library.

    A byte that is not UTF-8 is read as Windows-1252, in which Notepad may have saved it.
    """
    content = _read_bytes(path, error, MAX_WHOLE_BYTES)
    encoding = json.detect_encoding(content)
    with _explained(path, error):
        return io.TextIOWrapper(io.BytesIO(content), encoding, errors=FALL_BACK_TO_CP1252).read()


def _read_bytes(path: Path, error: type[BeamvisError], max_bytes: int, length: int | None = None) -> bytes:
    with _explained(path, error), path.open("rb") as file:
        if (size := path.stat().st_size) > max_bytes:
            found = f"found {size >> 20} MB; {describe_memory()}"
            raise error(f"{path}: expected at most {max_bytes >> 20} MB, {found}")
        return file.read(size if length is None else length)


@contextmanager
def _explained(path: Path, error: type[BeamvisError]) -> Iterator[None]:
    try:
        yield
    except OSError as failure:
        raise error(f"{path}: {failure.strerror}") from None
    except UnicodeDecodeError as failure:
        raise error(f"{path}: its {failure.encoding} text is damaged ({failure.reason})") from None


def contents(folder: Path) -> list[Path]:
    """What a folder holds, apart from unfinished writes and a file system's own `lost+found`."""
    return [
        entry
        for entry in sorted(folder.iterdir())
        if entry.name != "lost+found" and not entry.name.startswith(SCRATCH_PREFIX)
    ]


def check_writable(target: Path) -> None:
    """Fail now, and not after long work, if `replacing` could not write there."""
    target = target.resolve()
    if target.is_file() and os.path.ismount(target):
        raise BeamvisError(f"{target} is a mount point, which cannot be replaced; mount its folder instead")
    home = next(place for place in (target, *target.parents) if place.exists())
    try:
        _make_scratch(home.parent if home == target and home.is_file() else home).rmdir()
    except OSError as failure:
        raise BeamvisError(f"cannot write {target}: {failure.strerror}") from None


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path at which to write a file or make a folder; it replaces `target` if the block succeeds.

    A folder that exists stays, and gets the new contents, since it may be a mount point.
    """
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = _make_scratch(target if target.is_dir() else target.parent)
    draft, old = scratch / "new" / target.name, scratch / "old"
    replaced = False
    try:
        draft.parent.mkdir()
        yield draft
        for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        if draft.is_dir() and target.is_dir():
            old.mkdir()
            moves_out = [(entry, old / entry.name) for entry in contents(target)]
            moves_in = [(entry, target / entry.name) for entry in contents(draft)]
            _move_all_or_none(moves_out + moves_in)
        elif target.is_dir():
            raise BeamvisError(f"{target}: expected a file's name, found a folder")
        else:
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        replaced = True
    finally:
        holds_the_only_copy = not replaced and old.exists() and any(old.iterdir())
        if not holds_the_only_copy:
            shutil.rmtree(scratch)


def _make_scratch(folder: Path) -> Path:
    return Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=folder))


def _move_all_or_none(moves: Sequence[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, destination in moves:
            begun.append((source, destination))  # first, since an interrupt may come just after the rename
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(begun):
            if not source.exists():
                destination.rename(source)
        raise
