"""How many processor cores this process can really use."""

import os
from contextlib import suppress
from math import ceil
from pathlib import Path

_CONTROL_GROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, container_quota(_CONTROL_GROUP) or cores or 1)


def container_quota(control_group: Path) -> int | None:
    """A container sees all of its host's cores, but may be given only some of their time."""
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # No limit is written as "max", or as -1.
            words = " ".join((control_group / name).read_text() for name in names).split()
            quota, period = map(int, words)
            return ceil(quota / period) if quota > 0 else None
    return None
