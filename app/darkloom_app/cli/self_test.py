"""The hidden command with which packaging/smoke.py tries the window of an installed copy."""

from pathlib import Path

from darkloom_app.startup.system_libraries import importing_qt


def command(screenshots: Path | None = None) -> None:
    """Go through the sample in the window. Its home folder should be new."""
    with importing_qt():
        from darkloom_app.startup.self_test import run

    run(screenshots)
