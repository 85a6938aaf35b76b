"""Sorting a command line into arguments and flags, as the Darknets spell them.

Flags may stand anywhere. As in hank-ai's Darknet, their letter case, dashes and underscores do
not matter, and `detector` takes its files in any order and its flags even without a dash.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from darkloom.darknet_commands.data_file import as_typed, exists
from darkloom.darknet_commands.host import tell
from darkloom.errors import DarkloomError
from darkloom.layers.options import suggestion

_FLAG = re.compile(r"--?[A-Za-z][^\s=]*(=.*)?", re.DOTALL)
_OTHER_NAMES = {
    "camera": "-c",
    "color": "-colour",
    "h": "-help",
    "heatmap": "-heatmaps",
    "nmsthresh": "-nms",
    "nocolor": "-nocolour",
    "nofuse": "-dont_fuse",
    "noshow": "-dont_show",
    "showdetails": "-verbose",
    "threshold": "-thresh",
}
_PLACES = {".data": 0, ".cfg": 1, ".weights": 2}


def plain(word: str) -> str:
    """What is the same in all spellings of a word."""
    return word.lower().replace("-", "").replace("_", "")


def split_flags(
    words: Sequence[str], takes_value: Mapping[str, bool]
) -> tuple[list[str], dict[str, str | None]]:
    """The arguments, and each flag's value under the name that it has in `takes_value`."""
    # A script with Windows line endings adds a CR.
    words = [word.removesuffix("\r") for word in words if word != "\r"]
    names = {plain(flag): flag for flag in takes_value} | _OTHER_NAMES
    arguments: list[str] = []
    flags: dict[str, str | None] = {}
    remaining, is_detector = iter(words), "detector" in words
    for word in remaining:
        if _FLAG.fullmatch(word):
            typed, equals, attached = word.partition("=")
        elif is_detector and plain(word) in names and _is_bare_flag(word, arguments):
            typed, equals, attached = word, "", ""
        else:
            arguments.append(word)
            continue
        if not (flag := names.get(plain(typed))):
            raise DarkloomError(f"There is no flag {typed}.{suggestion(typed, takes_value)}")
        if equals and not takes_value[flag]:
            raise DarkloomError(f"{typed} takes no value. Give it alone, or leave it out.")
        value = next(remaining, None) if takes_value[flag] and not equals else attached
        if flags.setdefault(flag, value) != value:
            raise DarkloomError(f"{flag} is given twice, with different values.")
    return arguments, flags


def in_usual_order(files: Sequence[str]) -> list[str]:
    """A detector's .data, .cfg and .weights, then the rest. Without the first two, as given."""
    for unused in (file for file in files if _ending(file) == ".names"):
        tell(f"{unused} has no effect: the names are those that the .data file gives.")
    used = [file for file in files if _ending(file) != ".names"]
    if {".data", ".cfg"} <= set(map(_ending, used)):
        used.sort(key=lambda file: _PLACES.get(_ending(file), len(_PLACES)))
    return used


def _is_bare_flag(word: str, earlier: Sequence[str]) -> bool:
    is_the_command = plain(word) == "map" and len(earlier) < 2
    return not is_the_command and not (exists(as_typed(word)) and as_typed(word).is_file())


def _ending(file: str) -> str:
    return PurePath(file).suffix.lower()
