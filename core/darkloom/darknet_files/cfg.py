"""A .cfg file as sections of `key=value` text. What the keys mean is up to the layers."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from darkloom.errors import FileError
from darkloom.files import read_text

SIZE_LIMIT_MB = 2
SECTION_LIMIT = 5000
_MOST_STRAY_LINES = 100  # Of a title or other text that was pasted in above [net].

# We read names in any letter case, but Darknet knows only these spellings.
SPELLINGS = {
    name.lower(): name for name in ("B1", "B2", "Gaussian_yolo", "workspace_size_limit_MB")
}
_PATH_KEYS = ("map", "tree")
# A semicolon inside a value may be meant as a separator, so it starts a comment only after a space.
_COMMENT = re.compile(r"#|^\s*;|\s;")


@dataclass(frozen=True)
class Setting:
    text: str
    line: int


@dataclass(frozen=True)
class Section:
    """`name`, the keys and all values but paths are in lower case."""

    name: str
    settings: Mapping[str, Setting]
    path: Path
    line: int

    def line_of(self, key: str | None) -> int:
        """Where `key` is set; the section's own line if it is left at its default."""
        return self.settings[key].line if key and key in self.settings else self.line

    def error(self, key: str | None, problem: str) -> FileError:
        return FileError(self.path, problem, self.line_of(key))

    def changed(self, **values: object) -> "Section":
        """A copy with these keys set, or removed where the value is None."""
        settings = dict(self.settings)
        for key, value in values.items():
            if value is None:
                settings.pop(key, None)
            else:
                settings[key] = Setting(str(value), self.line_of(key))
        return replace(self, settings=settings)


@dataclass(frozen=True)
class Cfg:
    path: Path
    sections: tuple[Section, ...]
    notes: tuple[str, ...]
    """Lines that were passed over, and why."""


def read_cfg(path: Path) -> Cfg:
    # Only comments hold anything but ASCII, and they come in every encoding.
    return parse_cfg(read_text(path, SIZE_LIMIT_MB, errors="replace"), path)


def parse_cfg(text: str, path: Path) -> Cfg:
    sections: list[Section] = []
    settings: dict[str, Setting] = {}
    notes: list[str] = []
    strays: list[int] = []
    for number, raw in enumerate(re.split(r"\r\n?|\n", text), start=1):
        line = _COMMENT.split(raw, maxsplit=1)[0].strip()
        if line.startswith("["):
            settings = {}
            sections.append(Section(_section_name(line, path, number), settings, path, number))
        elif line and not sections:
            strays.append(number)
            if "=" in line or len(strays) > _MOST_STRAY_LINES:
                raise FileError(path, "is not a Darknet cfg, which begins with [net].", number)
        elif line and (note := _add_setting(settings, line, path, number)):
            notes.append(f"{path}:{number}: {note}")
    if strays and not sections:
        raise FileError(path, "is not a Darknet cfg, which begins with [net].", strays[0])
    if strays:
        notes.insert(0, f"{path}:{strays[0]}: the text before the first section is passed over.")
    if not sections:
        raise FileError(path, "is empty. A Darknet cfg begins with [net].")
    if len(sections) > SECTION_LIMIT:
        raise FileError(path, f"has {len(sections):,} sections; the limit is {SECTION_LIMIT:,}.")
    return Cfg(path, tuple(sections), tuple(notes))


def format_cfg(sections: Iterable[Section]) -> str:
    """Text that Darknet reads as we do, however the original was spelled."""
    blocks = []
    for section in sections:
        lines = [f"[{SPELLINGS.get(section.name, section.name)}]"]
        lines += [f"{_spelt(section, key)}={it.text}" for key, it in section.settings.items()]
        blocks.append("\n".join(lines) + "\n")
    return "\n".join(blocks)


def _spelt(section: Section, key: str) -> str:
    # hank-ai's Darknet stops at a key that it does not use, but skips a line with a blank in its
    # key. OpenCV and the other Darknets delete the blank.
    if key == "thresh" and section.name in ("yolo", "gaussian_yolo"):
        note = "For OpenCV, which otherwise drops scores under 0.2. The blank hides it from"
        return f"# {note} Darknets that refuse the key.\nthr esh"
    return SPELLINGS.get(key, key)


def _section_name(line: str, path: Path, number: int) -> str:
    match = re.fullmatch(r"\[\s*(\w+)\s*\]", line)
    if match is None:
        raise FileError(path, f"{line[:40]!r} is not a section name such as [net].", number)
    return match[1].lower()


def _add_setting(settings: dict[str, Setting], line: str, path: Path, number: int) -> str | None:
    """Returns why the line was passed over, if it was."""
    key, equals, text = (part.strip() for part in line.partition("="))
    key = "".join(key.lower().split())
    if not equals or not key:
        raise FileError(path, f"{line[:40]!r} is not key=value. Start a comment with #.", number)
    if not text:
        return f"{key} has no value, so its default applies."
    if key in settings:
        return f"{key} is already set on line {settings[key].line}. As in Darknet, the first wins."
    settings[key] = Setting(text if key in _PATH_KEYS else text.lower(), number)
    return None
