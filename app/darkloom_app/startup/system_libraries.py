"""What Qt expects Linux to have, and the command that installs the libraries that are missing."""

import ctypes
import os
import platform
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from darkloom.errors import DarkloomError


class Library(NamedTuple):
    """A file, and the packages that hold it. Fedora and SUSE find theirs by the file's name."""

    file: str
    debian: str
    arch: str


LIBRARIES = (
    Library("libEGL.so.1", "libegl1", "libglvnd"),
    Library("libGL.so.1", "libgl1", "libglvnd"),
    Library("libX11.so.6", "libx11-6", "libx11"),
    Library("libX11-xcb.so.1", "libx11-xcb1", "libx11"),
    Library("libdbus-1.so.3", "libdbus-1-3", "dbus"),
    Library("libfontconfig.so.1", "libfontconfig1", "fontconfig"),
    Library("libfreetype.so.6", "libfreetype6", "freetype2"),
    Library("libglib-2.0.so.0", "libglib2.0-0", "glib2"),
    Library("libgthread-2.0.so.0", "libglib2.0-0", "glib2"),
    Library("libxcb-cursor.so.0", "libxcb-cursor0", "xcb-util-cursor"),
    Library("libxcb-icccm.so.4", "libxcb-icccm4", "xcb-util-wm"),
    Library("libxcb-image.so.0", "libxcb-image0", "xcb-util-image"),
    Library("libxcb-keysyms.so.1", "libxcb-keysyms1", "xcb-util-keysyms"),
    Library("libxcb-randr.so.0", "libxcb-randr0", "libxcb"),
    Library("libxcb-render.so.0", "libxcb-render0", "libxcb"),
    Library("libxcb-render-util.so.0", "libxcb-render-util0", "xcb-util-renderutil"),
    Library("libxcb-shape.so.0", "libxcb-shape0", "libxcb"),
    Library("libxcb-shm.so.0", "libxcb-shm0", "libxcb"),
    Library("libxcb-sync.so.1", "libxcb-sync1", "libxcb"),
    Library("libxcb-util.so.1", "libxcb-util1", "xcb-util"),
    Library("libxcb-xfixes.so.0", "libxcb-xfixes0", "libxcb"),
    Library("libxcb-xkb.so.1", "libxcb-xkb1", "libxcb"),
    Library("libxkbcommon.so.0", "libxkbcommon0", "libxkbcommon"),
    Library("libxkbcommon-x11.so.0", "libxkbcommon-x11-0", "libxkbcommon-x11"),
    Library("libzstd.so.1", "libzstd1", "zstd"),
)


def screen_settings() -> list[str]:
    names = "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"
    return [f"{name}={os.environ[name]}" for name in names if os.environ.get(name)]


def has_screen() -> bool:
    return sys.platform != "linux" or bool(screen_settings())


@contextmanager
def importing_qt() -> Iterator[None]:
    """Libraries are looked for only after a failure, since some builds of Qt bring their own."""
    try:
        yield
    except ImportError as error:
        raise DarkloomError(advice() or f"The window cannot be loaded: {error}.") from error


def advice() -> str | None:
    """What to install, if anything is missing. It names them all, where Qt stops at the first."""
    missing = [it for it in LIBRARIES if sys.platform == "linux" and not _loads(it.file)]
    if not missing:
        return None
    problem = "The window needs system libraries that are missing."
    if command := install_command(missing, _distributions()):
        return f"{problem} Install them with:\n  {command}"
    return f"{problem} Install the packages that hold {', '.join(it.file for it in missing)}."


def install_command(missing: Sequence[Library], distributions: Sequence[str]) -> str | None:
    by_file = [f"'{it.file}()(64bit)'" for it in missing]
    for name in distributions:
        match name:
            case "debian" | "ubuntu":
                words = ["apt install", *(it.debian for it in missing)]
            case "arch":
                words = ["pacman -S --needed", *(it.arch for it in missing)]
            case "fedora" | "rhel":
                words = ["dnf install", *by_file]
            case "suse" | "opensuse":
                words = ["zypper install", *by_file]
            case _:
                continue
        return " ".join(["sudo", *dict.fromkeys(words)])
    return None


def _distributions() -> list[str]:
    """This one's name, and those that it derives from."""
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        return [release["ID"], *release.get("ID_LIKE", "").split()]
    return []


def _loads(file: str) -> bool:
    try:
        ctypes.CDLL(file)
    except OSError:
        return False
    return True
