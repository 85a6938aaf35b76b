"""The pictures that `test` and `predict` work on: one given, or any number named on stdin."""

import sys
from collections.abc import Iterator

from webencodings import iter_decode

from darkloom.darknet_commands.data_file import as_typed
from darkloom.darknet_commands.faults import Faults
from darkloom.darknet_commands.host import say
from darkloom.vision.pictures import Pixels, read_picture


def asked_pictures(given: str | None) -> Iterator[tuple[str, Pixels]]:
    """Each with its name. One that cannot be read is an error only if it is the one given."""
    if given is not None:
        yield given, read_picture(as_typed(given))
        return
    faults = Faults()
    say("Enter Image Path: ", end="")
    for name in _typed_names():
        if (picture := faults.read_picture(as_typed(name))) is not None:
            yield name, picture
        say("Enter Image Path: ", end="")
    say("")


def _typed_names() -> Iterator[str]:
    """Each as soon as its line has come, since programs keep a pipe open and wait for answers."""
    pending = ""
    for text in iter_decode(sys.stdin.buffer, "utf-8", "surrogateescape")[0]:
        *lines, pending = (pending + text).replace("\r", "\n").split("\n")
        yield from filter(None, map(_cleaned, lines))
    yield from filter(None, [_cleaned(pending)])


def _cleaned(line: str) -> str:
    return line.replace("\0", "").strip().strip("\"'")
