"""Telling a network share from a local disk."""

import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from darkloom.errors import FileError
from darkloom.files import read_text

_SHARED_KINDS = re.compile(
    r"nfs|cifs|smb|afp|afs|9p|ceph|lustre|gpfs|beegfs|fuse\.|macfuse|.*dav|drvfs|vboxsf|virtiofs"
)


def is_on_a_share(folder: Path) -> bool:
    """When in doubt it is, because treating a disk as a share costs only a little speed."""
    folder = folder.resolve()  # On Windows this also turns a mapped drive into its UNC path.
    if sys.platform == "win32":
        return folder.drive.startswith("\\\\")
    try:
        return is_below_a_share(folder, _mounts())
    except (FileError, OSError, subprocess.SubprocessError):
        return True


def is_below_a_share(folder: Path, mounts: Iterable[tuple[str, str]]) -> bool:
    """`mounts` pairs each mount point with its kind of file system."""
    kinds = {Path(point): kind for point, kind in mounts}
    nearest = next((path for path in (folder, *folder.parents) if path in kinds), None)
    return nearest is None or bool(_SHARED_KINDS.match(kinds[nearest]))


def _mounts() -> list[tuple[str, str]]:
    if sys.platform == "linux":
        table = read_text(Path("/proc/self/mounts"), limit_mb=10, errors="replace")
        found = re.findall(r"^\S+ (\S+) (\S+)", table, re.MULTILINE)
        return [(point.replace(r"\040", " "), kind) for point, kind in found]
    table = subprocess.check_output(["/sbin/mount"], text=True, errors="replace", timeout=5)
    return re.findall(r" on (.+) \((\w+)", table)
