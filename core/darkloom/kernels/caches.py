"""Where compiled kernels and downloads are kept, also if the user's cache cannot be written."""

import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from darkloom.files import draft_path


def writable_cache(usual: Path, name: str) -> Path | None:
    """`usual` or, as with a read-only home or a full disk, `name` in a private temporary folder.

    The folder that is returned need not exist yet.
    """
    if can_write(usual):
        return usual
    for temporary in _temporary_folders():
        with suppress(OSError):
            if (private := _private_folder(temporary)) and can_write(private / name):
                return private / name
    return None


def redirect_cache(variable: str, default: Path, name: str) -> None:
    """For a library that takes its cache's place from the environment."""
    # Path.expanduser raises for a user without a home, as in a container.
    usual = Path(os.environ.get(variable) or os.path.expanduser(default))  # noqa: PTH111
    if (folder := writable_cache(usual, name)) not in (None, usual):
        os.environ[variable] = str(folder)


def can_write(folder: Path) -> bool:
    """By trying, since permissions tell nothing of a full disk. A missing folder is not made."""
    # On Windows, `tempfile` would try two billion names in a folder that it may not write to.
    trial = draft_path(nearest_existing(folder) / "trial")
    try:
        trial.write_bytes(b"\0")
    except OSError:
        return False
    finally:
        with suppress(OSError):
            trial.unlink()
    return True


def nearest_existing(path: Path) -> Path:
    return next((it for it in (path, *path.absolute().parents) if os.path.lexists(it)), path)


def _temporary_folders() -> Iterator[Path]:
    with suppress(OSError):
        yield Path(tempfile.gettempdir()).resolve()
    if sys.platform != "win32":
        yield Path("/var/tmp").resolve()


def _private_folder(temporary: Path) -> Path | None:
    """Cached kernels are run as they are found, so nobody else may be able to put any there."""
    if sys.platform == "win32":  # There each user has a temporary folder.
        return temporary / "darkloom-cache"
    folder = temporary / f"darkloom-cache-{os.geteuid()}"
    if any(_others_can_rename_in(it, os.geteuid()) for it in folder.parents):
        return None
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    status = folder.lstat()
    is_own = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid()
    return folder if is_own and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) else None


def _others_can_rename_in(folder: Path, user: int) -> bool:
    status = folder.stat()
    is_open = status.st_mode & stat.S_IWOTH and not status.st_mode & stat.S_ISVTX
    return bool(is_open) or status.st_uid not in (0, user, Path("/").stat().st_uid)
