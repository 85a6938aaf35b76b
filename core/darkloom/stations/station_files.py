"""Reading and writing a station's TOML file."""

import difflib
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from darkloom.errors import FileError
from darkloom.files import MEGABYTE, make_folder, read_text, write_text
from darkloom.live.regions import Record, Region
from darkloom.live.rules import Condition, Rule
from darkloom.stations.station import KINDS, BadSetting, Mqtt, OutputOptions, Station, Webhook
from darkloom.wording import listed

SUFFIX, FORMAT, MOST_MB = ".toml", 1, 1

_KEYWORDS = ("on", "sound", "snapshot", "clip", "collect", "each")
"""The keys whose values are our own words, in which letter case means nothing."""
_LISTS = ("on", "sound", "snapshot", "clip", "collect", "classes", "hidden", "parts")
_TRIMMED = ("source", "model", "address", "password_variable")
_TABLES: dict[str, type[Record]] = {
    "": Station,
    "regions": Region,
    "rules": Rule,
    "conditions": Condition,
    "outputs": OutputOptions,
    "webhook": Webhook,
    "mqtt": Mqtt,
}
_TYPES = {"str": "text in quotes", "int": "a whole number", "float": "a number"}
_TYPES |= {"bool": "true or false", "array": "a list", "object": "a table"}
_SYNTAX_ADVICE = {
    "scape|hex": "Write a path with \\ in single quotes.",
    "Invalid value": 'Text stands in straight quotes, as in "door", and true and false are small.',
}
_HEADER = re.compile(r"\s*(\[\[?)\s*([\w.\s-]+?)\s*\]\]?\s*(#.*)?")


def read_station(path: Path) -> Station:
    return _parsed(path, read_text(path, MOST_MB))


def write_station(path: Path, station: Station) -> None:
    """What has not changed stays as it was typed, and every comment stays.

    A file that cannot be read is not replaced, and none is written that could not be read.
    """
    from darkloom.stations.toml_editing import rewritings

    before = read_text(path, MOST_MB) if path.exists() else ""
    old, new = (_as_table(it) for it in (_parsed(path, before), station))
    try:
        wanted = msgspec.convert(_tidied(new), Station)
    except ValueError as error:
        raise FileError(path, f"cannot be written. {_explained(error, '')[0]}") from None
    for text in rewritings(before, old, {"format": FORMAT, **new}, _plain):
        if _reads_as(path, text, wanted):
            make_folder(path.parent)
            write_text(path, text)
            return
    raise FileError(path, "cannot be written. It is too large, or a name is not valid text.")


def _parsed(path: Path, text: str) -> Station:
    try:
        fields = _tidied(tomllib.loads(text))
        if type(version := fields.pop("format", FORMAT)) is not int or version < 1:
            raise BadSetting("format", f"It is a whole number without quotes, such as {FORMAT}")
        if version > FORMAT:
            raise FileError(path, "was made by a newer Darkloom. Update Darkloom to use it.")
        return msgspec.convert(fields, Station)
    except tomllib.TOMLDecodeError as error:
        raise FileError(path, *_explained_syntax(error, text)) from None
    except RecursionError:
        raise FileError(path, "is nested too deeply to be a station.") from None
    except ValueError as error:
        raise FileError(path, *_explained(error, text)) from None


def _reads_as(path: Path, text: str, station: Station) -> bool:
    try:
        return len(text.encode()) <= MOST_MB * MEGABYTE and _parsed(path, text) == station
    except (FileError, UnicodeError):
        return False


def _as_table(station: Station) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(it) for key, it in value.items() if it != {}}
        return [plain(it) for it in value] if isinstance(value, list | tuple) else value

    return dict(plain(msgspec.to_builtins(station, enc_hook=lambda number: number.item())))


def _plain(key: str) -> str:
    return key.strip().lower().replace("-", "_").replace("color", "colour")


def _tidied(value: Any, key: str = "", place: str = "") -> Any:
    if isinstance(value, dict):
        keys = [_plain(it) for it in value]
        if len(set(keys)) < len(keys):
            raise BadSetting(f"{place}.{Counter(keys).most_common(1)[0][0]}", "It is given twice")
        pairs = zip(keys, value.values(), strict=True)
        return {key: _tidied(it, key, f"{place}.{key}") for key, it in pairs}
    if isinstance(value, str) and key in _LISTS:
        value = [value]
    if isinstance(value, list):
        key = "each" if key in _KEYWORDS else ""
        return [_tidied(it, key, f"{place}[{n}]") for n, it in enumerate(value)]
    if isinstance(value, str) and key in (*_KEYWORDS, *_TRIMMED):
        return value.strip().lower() if key in _KEYWORDS else value.strip(" ")
    return value


def _explained_syntax(error: tomllib.TOMLDecodeError, text: str) -> tuple[str, int]:
    cause, _, place = str(error).rpartition(" (at ")
    line = int(found[1]) if (found := re.match(r"line (\d+)", place)) else text.count("\n") + 1
    advice = next((f" {it}" for sign, it in _SYNTAX_ADVICE.items() if re.search(sign, cause)), "")
    if "\xa0" in text.split("\n")[line - 1]:
        advice = " The line has a no-break space, as from a web page. Type it again."
    return f"is not TOML: {cause}.{advice}", line


def _explained(error: ValueError, text: str) -> tuple[str, int | None]:
    """msgspec says where as in `$.rules[0].region`."""
    cause, _, place = str(error).partition(" - at `$")
    place = place.strip("`")
    if isinstance(own := error.__cause__ or error, BadSetting):
        place = f"{place}.{own.key}"
    elif key := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
        place, cause = f"{place}.{key[1]}", _of_unknown_key(key[1], place)
    elif key := re.fullmatch(r"Object missing required field `(.*)`", cause):
        cause = f"It needs the key {key[1]}"
    elif cause.startswith("Invalid enum value"):
        cause = f"It must be {listed(_choices(place), 'or')}"
    elif cause.startswith("Expected"):
        cause = re.sub(r"`(.*?)`", lambda it: _TYPES.get(it[1].split()[0], it[1]), cause)
    place = place.lstrip(".")
    around = {it: n for n, it in _places(text) if f"{place}.".startswith((f"{it}.", f"{it}["))}
    line = around[max(around, key=len)] if around else None
    cause += "" if cause.endswith("?") else "."
    return f"{place}: {cause}" if place else cause, line


def _of_unknown_key(key: str, place: str) -> str:
    table = re.sub(r".*\.|\[.*", "", place)
    own = _TABLES[table].__struct_encode_fields__
    if near := difflib.get_close_matches(key, own, 1):
        return f"There is no such key. Is it {near[0]}?"
    # A key belongs to the last heading above it, which surprises many.
    homes = (name for name, it in _TABLES.items() if key in it.__struct_encode_fields__)
    if (home := next(homes, None)) is None:
        return "There is no such key"
    return f"It belongs {f'with the {home}' if home else 'above the first heading in [ ]'}"


def _choices(place: str) -> Sequence[str]:
    if place.endswith(".each"):
        return "frame", "part"
    return ("doubtful", "failed") if ".collect" in place else KINDS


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
