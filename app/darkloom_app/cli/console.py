"""What commands print. Results go to stdout; progress, notes and errors go to stderr."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from darkloom.datasets.code_pages import EXAMPLES, checked_encoding
from darkloom.errors import FileError, UnknownEncoding
from darkloom.progress import OnProgress

if TYPE_CHECKING:
    from rich.progress import Progress

OUR_FAULT, USER_ERROR, INTERRUPTED = 1, 2, 130
"""Exit statuses."""

ProjectFolder = Annotated[Path, typer.Argument(help="The project's folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON value.")]
DeviceName = Annotated[str, typer.Option(metavar="D", help="auto, cpu, cuda or cuda:N.")]
Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="E",
        help="Of labels, class names and names in a zip that are not UTF-8. Such as gbk.",
        callback=lambda name: name if name is None else checked_encoding(name),
    ),
]


def option(metavar: str, help: str, *, least: int | None = None) -> Any:
    """An option that takes a value, which `--help` shows as `metavar`."""
    return typer.Option(metavar=metavar, help=help, min=least)


@contextmanager
def offering_encoding() -> Iterator[None]:
    """For a command that takes `Encoding`."""
    try:
        yield
    except UnknownEncoding as error:
        advice = f"To read it as it is, add --encoding and its code page, such as {EXAMPLES}."
        raise FileError(error.path, f"{error.problem} {advice}", error.line) from error


def say(text: str) -> None:
    """Print a result."""
    _write(text, sys.stdout)


def tell(text: str) -> None:
    """Print a note that is no part of the result."""
    _write(text, sys.stderr)


def say_json(value: object) -> None:
    say(json.dumps(value, allow_nan=False))


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Names in the first column, and numbers aligned right in the others."""
    from rich.cells import cell_len

    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for name, *numbers in lines:
        cells = [name + " " * (widths[0] - cell_len(name))]
        cells += [number.rjust(width) for number, width in zip(numbers, widths[1:], strict=True)]
        say("  ".join(cells))


def _write(text: str, stream: TextIO) -> None:
    # A terminal would obey the escape sequences in a file's name.
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)
    # A name that the terminal cannot show must not end the command.
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def progress_bar() -> "Progress":
    """A bar between a description and a `detail` field, drawn only on a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )


@contextmanager
def showing_progress() -> Iterator[OnProgress]:
    """A progress callback that draws a bar, or names each activity once if stderr is a file."""
    with progress_bar() as bar:
        current = None

        def on_progress(activity: str, done: int, total: int) -> None:
            nonlocal current
            if activity != current:
                current = activity
                for old in bar.task_ids:
                    bar.remove_task(old)
                bar.add_task(activity, total=None, detail="")
                if bar.disable:
                    tell(activity)
            detail = f"{done / total:.0%}" if total else ""
            bar.update(bar.task_ids[0], completed=done, total=total or None, detail=detail)

        yield on_progress
