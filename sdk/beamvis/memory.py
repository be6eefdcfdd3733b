"""Limits on input that shrink with the memory at hand, so that too much gives a refusal and not a crash."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath


def find_memory(root: Path = Path("/")) -> tuple[int, str]:
    """The bytes that this process may use, and what sets that limit. `root` holds /proc and /sys."""
    if sys.platform == "win32":
        return sys.maxsize, "the address space"
    import resource  # Windows has no such module.

    limits = [(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), "the machine's memory")]
    for kind, setting in ((resource.RLIMIT_AS, "ulimit -v"), (resource.RLIMIT_DATA, "ulimit -d")):
        soft_limit, _ = resource.getrlimit(kind)
        if soft_limit != resource.RLIM_INFINITY:
            limits.append((soft_limit, setting))
    for file in _cgroup_limit_files(root):
        with suppress(OSError, ValueError):  # A group without a limit has no such file, or "max" in it.
            limits.append((int(file.read_text()), "its container or service"))
    return min(limits)


def _cgroup_limit_files(root: Path) -> Iterator[Path]:
    """Those of this process's control group and of all above it, in version 2 and in version 1 of cgroups."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own = PurePosixPath(path.lstrip("/"))
            for group in (own, *own.parents):
                if not controllers:
                    yield root / "sys/fs/cgroup" / group / "memory.max"
                elif "memory" in controllers.split(","):
                    yield root / "sys/fs/cgroup/memory" / group / "memory.limit_in_bytes"


MEMORY_BYTES, LIMITED_BY = find_memory()


def within_memory(limit: int, bytes_each: int) -> int:
    """`limit`, or fewer if this process lacks `bytes_each` for so many."""
    return min(limit, MEMORY_BYTES // bytes_each)


def describe_memory() -> str:
    return f"this process may use {MEMORY_BYTES >> 20} MB, as set by {LIMITED_BY}"
