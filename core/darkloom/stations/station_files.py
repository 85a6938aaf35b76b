"""Reading and writing a station's TOML file."""

import difflib
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from darkloom.errors import FileError
from darkloom.files import make_folder, read_text, write_text
from darkloom.live.regions import Region
from darkloom.live.rules import Condition, Rule
from darkloom.stations.station import Mqtt, OutputOptions, Station, Webhook

SUFFIX, FORMAT, MOST_MB = ".toml", 1, 1

_KEYWORDS = ("on", "sound", "snapshot", "clip", "collect", "each")
"""The keys whose values are our own words, in which letter case means nothing."""
_LISTS = ("on", "sound", "snapshot", "clip", "collect", "classes", "hidden", "parts")
_RECORDS = Station, Region, Rule, Condition, OutputOptions, Webhook, Mqtt
_HEADER = re.compile(r"\s*(\[\[?)\s*([\w.\s-]+?)\s*\]\]?\s*(#.*)?")


def read_station(path: Path) -> Station:
    text = read_text(path, MOST_MB)
    try:
        fields = _tidied(tomllib.loads(text))
        if not isinstance(version := fields.pop("format", FORMAT), int) or version > FORMAT:
            raise FileError(path, "was made by a newer Darkloom. Update Darkloom to use it.")
        return msgspec.convert(fields, Station)
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).partition(" (at ")
        line = int(found[1]) if (found := re.match(r"line (\d+)", place)) else None
        advice = " Write a path with \\ in single quotes." if re.search("scape|hex", cause) else ""
        raise FileError(path, f"is not TOML: {cause}.{advice}", line) from None
    except RecursionError:
        raise FileError(path, "is nested too deeply to be a station.") from None
    except ValueError as error:
        raise FileError(path, *_explained(str(error), text)) from None


def write_station(path: Path, station: Station) -> None:
    """What has not changed stays as it was typed, with its comments."""
    import tomlkit

    old, new = {}, {"format": FORMAT, **msgspec.to_builtins(station)}
    document = tomlkit.document()
    if path.exists():
        old = msgspec.to_builtins(read_station(path))
        document = tomlkit.parse(read_text(path, MOST_MB))
    spelling = {_plain(key): key for key in document}
    for key in [*new, *(key for key in old if key not in new)]:
        if key not in new:
            del document[spelling[key]]
        elif new[key] != old.get(key):
            document[spelling.get(key, key)] = _as_lists(new[key])
    make_folder(path.parent)
    try:
        write_text(path, document.as_string())
    except UnicodeError:
        raise FileError(path, "cannot hold a file name that is not valid text.") from None


def _as_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_lists(it) for key, it in value.items()}
    return [_as_lists(it) for it in value] if isinstance(value, list | tuple) else value


def _plain(key: str) -> str:
    return key.strip().lower().replace("-", "_").replace("color", "colour")


def _tidied(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        keys = [_plain(it) for it in value]
        if len(set(keys)) < len(keys):
            raise ValueError(f"A key is given twice: `{max(keys, key=keys.count)}`")
        return {key: _tidied(it, key) for key, it in zip(keys, value.values(), strict=True)}
    if isinstance(value, str) and key in _LISTS:
        value = [value]
    if isinstance(value, list):
        return [_tidied(it, "each" if key in _KEYWORDS else "") for it in value]
    if isinstance(value, str) and key in (*_KEYWORDS, "source", "model", "address"):
        return value.strip().lower() if key in _KEYWORDS else value.strip(" ")
    return value


def _explained(message: str, text: str) -> tuple[str, int | None]:
    """msgspec says where as in `$.rules[0].region`."""
    cause, _, place = message.partition(" - at `$")
    place = place.strip("`.")
    if key := re.search(r"(?:unknown field|twice:) `(.*)`", cause):
        place = f"{place}.{key[1]}".lstrip(".")
        if "unknown" in cause:
            known = [name for it in _RECORDS for name in it.__struct_encode_fields__]
            near = "".join(f". Is it {it}?" for it in difflib.get_close_matches(key[1], known, 1))
            cause = f"There is no such key{near}"
    around = {it: n for n, it in _places(text) if f"{place}.".startswith((f"{it}.", f"{it}["))}
    line = around[max(around, key=len)] if around else None
    cause = cause.replace("`", "") + ("" if cause.endswith("?") else ".")
    return f"{place}: {cause}" if place else cause, line


def _places(text: str) -> Iterator[tuple[int, str]]:
    """Each line that opens a table or sets a key, with that one's place. TOML readers keep none."""
    table, counts = "", dict[str, int]()
    for number, line in enumerate(text.split("\n"), 1):
        if header := _HEADER.fullmatch(line.rstrip()):
            table, keys = "", [_plain(it) for it in header[2].split(".")]
            for depth, key in enumerate(keys, 1):
                table = f"{table}.{key}".lstrip(".")
                if depth == len(keys) and header[1] == "[[":
                    counts[table] = counts.get(table, -1) + 1
                table += f"[{counts[table]}]" if table in counts else ""
            yield number, table
        elif found := re.match(r"\s*([\w.-]+)\s*=", line):
            yield number, f"{table}.{_plain(found[1])}".lstrip(".")
