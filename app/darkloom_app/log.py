"""Where the details of unexpected errors go."""

import logging
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

import platformdirs

from darkloom.errors import DarkloomError
from darkloom.files import MEGABYTE
from darkloom_app.wording import short_path

log = logging.getLogger("darkloom_app")


def log_file() -> Path:
    return platformdirs.user_log_path("darkloom", appauthor=False) / "window.log"


def start_log() -> None:
    """If the file cannot be opened, Python's own handler writes to stderr."""
    with suppress(OSError):
        log_file().parent.mkdir(parents=True, exist_ok=True)
        handler = RotatingFileHandler(
            log_file(), maxBytes=MEGABYTE, backupCount=1, encoding="utf-8", errors="replace"
        )
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        log.addHandler(handler)


def explain(error: BaseException) -> str:
    """What to tell the user. An error that we did not foresee also goes to the log."""
    if isinstance(error, DarkloomError):
        return str(error)
    log.error("Unexpected error", exc_info=error)
    gist = f"{type(error).__name__}: {error}".splitlines()[0][:160]
    return f"Something unexpected went wrong ({gist}). The details are in {short_path(log_file())}."
