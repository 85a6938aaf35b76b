"""What a command needs from the program that runs it."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from darkloom.files import write_text
from darkloom.vision.video import Source


class LiveRequest(NamedTuple):
    cfg: Path
    weights: Path
    names: Path
    source: Source
    threshold: float


@dataclass(frozen=True)
class Host:
    device: str
    show_live: Callable[[LiveRequest], None]


def say(text: str, end: str = "\n") -> None:
    """Flushed, since logs are followed through pipes."""
    print(text, end=end, flush=True)


def tell(note: object) -> None:
    print(note, file=sys.stderr, flush=True)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """A file name that is not valid Unicode must not lose the whole file."""
    text = "".join(f"{line}\n" for line in lines)
    write_text(path, text.encode(errors="backslashreplace").decode())
