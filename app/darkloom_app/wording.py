"""Times and places as the window says them."""

from datetime import datetime
from pathlib import Path


def clock(seconds: float) -> str:
    minutes, second = divmod(round(max(seconds, 0)), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def moment(time: datetime) -> str:
    return f"{time:%d %b, %H:%M}"


def short_path(path: Path) -> str:
    home = Path.home()
    return str(Path("~") / path.relative_to(home) if path.is_relative_to(home) else path)
