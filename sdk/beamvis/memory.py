"""Limits on input that shrink on a small machine, so that it gives a refusal and not a `MemoryError`."""

import os
import sys

MACHINE_BYTES = (
    sys.maxsize if sys.platform == "win32" else os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
)


def within_memory(limit: int, bytes_each: int) -> int:
    """`limit`, or fewer if the machine lacks `bytes_each` for so many."""
    return min(limit, MACHINE_BYTES // bytes_each)
