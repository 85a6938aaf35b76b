"""Typed options. A section declares each once, as a dataclass field, and is read from that."""

import difflib
import math
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, ClassVar, Self, TypeVar, get_args, get_origin

from darkloom.darknet_files.cfg import Section
from darkloom.errors import FileError

_T = TypeVar("_T")
_LARGEST_INTEGER = 2**31 - 1

DEAD = "it has none in Darknet either"
NEEDLESS = "the compiler plans memory and launches by itself"


def option(
    default: _T,
    doc: str,
    least: float = -math.inf,
    most: float = math.inf,
    choices: Collection[str] = (),
) -> _T:
    """The limits hold for a number, or for each in a list."""
    facts = {"doc": doc, "least": least, "most": most, "choices": choices}
    return field(default=default, metadata=facts)


@dataclass(frozen=True, kw_only=True)
class Options:
    section: Section

    inert: ClassVar[Mapping[str, str]] = {}
    """Darknet's keys that have no effect here, with the reason."""

    @classmethod
    def read(cls, section: Section) -> Self:
        declared = declared_options(cls)
        given = {key: declared[key] for key in section.settings if key in declared}
        values = {it.name: _parse(section, key, it) for key, it in given.items()}
        return cls(section=section, **values)

    def error(self, key: str | None, problem: str) -> FileError:
        return self.section.error(key, problem)

    def warnings(self) -> list[str]:
        """What is probably a slip, such as a key that nobody knows."""
        known = [*declared_options(type(self)), *self.all_inert()]
        notes = []
        for key in self.section.settings:
            if key not in known:
                problem = f"[{self.section.name}] has no option {key}, so it is ignored."
                notes.append(str(self.error(key, problem + suggestion(key, known))))
        return notes

    def inert_keys(self) -> dict[str, str]:
        inert = self.all_inert()
        return {key: inert[key] for key in self.section.settings if key in inert}

    @classmethod
    def all_inert(cls) -> dict[str, str]:
        """This class's own inert keys and those of its bases."""
        inherited = (vars(base).get("inert", {}) for base in reversed(cls.__mro__))
        declared = declared_options(cls)
        return {key: why for keys in inherited for key, why in keys.items() if key not in declared}

    def file(self, key: str) -> Path:
        """Darknet looks only in the working folder. Near the cfg, the file survives a move."""
        named = Path(self.section.settings[key].text.replace("\\", "/"))
        folder = self.section.path.absolute().parent
        for path in (named, folder / named, folder.parent / named, folder / named.name):
            if os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name that is too long.
                return path
        raise self.error(key, f"{named} is neither in the working folder nor beside the cfg.")


def suggestion(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word[:40], known, n=1, cutoff=0.75)
    return f" Did you mean {close[0]}?" if close else ""


def because(reason: str, keys: str) -> dict[str, str]:
    """Entries for `Options.inert`; the keys are separated by spaces."""
    return dict.fromkeys(keys.split(), reason)


def declared_options(options: type[Options]) -> dict[str, Field[Any]]:
    """By key, which is the field's name without the underscore that `from_` needs."""
    return {it.name.removesuffix("_"): it for it in fields(options) if it.metadata}


def _parse(section: Section, key: str, declared: Field[Any]) -> Any:
    text, facts = section.settings[key].text, declared.metadata
    kind: Any = declared.type
    if isinstance(kind, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    try:
        if kind is str:
            return _choice(text, facts["choices"])
        if get_origin(kind) is tuple:
            items = re.split(r"\s*[,;]\s*|\s+", text.rstrip(",; \t"))
            return tuple(_number(item, get_args(kind)[0], facts) for item in items)
        return _number(text.rstrip(",;"), kind, facts)
    except ValueError as error:
        raise section.error(key, f"{key}={text[:60]}: {error}") from error


def _choice(text: str, choices: Collection[str]) -> str:
    if choices and text not in choices:
        hint = suggestion(text, choices) or f" Use one of: {', '.join(sorted(choices))}."
        raise ValueError(f"there is no such choice.{hint}")
    return text


def _number(text: str, kind: type, facts: Mapping[str, Any]) -> Any:
    is_switch = kind is bool or (kind is int and facts["most"] == 2)
    if is_switch and text in ("true", "false"):
        return kind(text == "true")
    match = re.fullmatch(r"([-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?)f?", text)
    if not match or not math.isfinite(number := float(match[1])):
        hint = " Write one number, with a point for decimals." if "," in text else ""
        raise ValueError(f"{text[:40]!r} is not a number.{hint}")
    least, most = (0, 1) if kind is bool else (facts["least"], facts["most"])
    if kind is not float:
        least, most = max(least, -_LARGEST_INTEGER), min(most, _LARGEST_INTEGER)
        if not number.is_integer():
            raise ValueError(f"{text} is not a whole number.")
    if not least <= number <= most:
        limit = f"at least {least:,}" if number < least else f"at most {most:,}"
        raise ValueError(f"it must be {limit}.")
    return kind(number)
