"""What a command needs from the program that runs it."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from darkloom.files import write_text
from darkloom.training.ranks import ALONE, Ranks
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
    ranks: Ranks = ALONE


def say(text: str, end: str = "\n") -> None:
    """Flushed, since logs are followed through pipes."""
    print(text, end=end, flush=True)


def tell(note: object) -> None:
    print(note, file=sys.stderr, flush=True)


@contextmanager
def silent_unless_first(ranks: Ranks) -> Iterator[None]:
    """Every rank would print the same lines."""
    if not ranks.rank:
        yield
        return
    with (
        Path(os.devnull).open("w", encoding="utf-8", errors="replace") as nowhere,
        redirect_stdout(nowhere),
        redirect_stderr(nowhere),
    ):
        yield


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """A file name that is not valid Unicode must not lose the whole file."""
    text = "".join(f"{line}\n" for line in lines)
    write_text(path, text.encode(errors="backslashreplace").decode())
