"""What a command needs from the program that runs it."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from darkloom.files import file_errors, write_text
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
def logged_to(file: str | None) -> Iterator[None]:
    """What is printed in the block is added to the file, if there is one."""
    if file is None:
        yield
        return
    path = Path(os.devnull if file.upper() in ("NUL", "NUL:") else file)
    with file_errors(path, "written"):
        log = path.open("a", encoding="utf-8", errors="backslashreplace")
    with log, redirect_stdout(log), redirect_stderr(log):
        yield


def silent_unless_first(ranks: Ranks) -> AbstractContextManager[None]:
    """Every rank would print the same lines."""
    return logged_to(os.devnull if ranks.rank else None)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """A file name that is not valid Unicode must not lose the whole file."""
    text = "".join(f"{line}\n" for line in lines)
    write_text(path, text.encode(errors="backslashreplace").decode())
