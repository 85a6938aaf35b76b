"""A .data file, and the lists of pictures that it names."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from darkloom.darknet_commands.host import tell
from darkloom.darknet_files.cfg import Setting
from darkloom.datasets.formats.parsing import MAX_DATA_FILE_MB, MAX_LIST_MB, numbered_lines
from darkloom.errors import FileError
from darkloom.layers.options import suggestion

_DEFAULTS = {
    "train": ("data/train.txt", "data/train.list"),
    "names": ("data/names.list",),
    "labels": ("data/labels.list",),
}
_KEYS = (
    *_DEFAULTS,
    *("classes", "valid", "backup", "saveweights", "savelast", "top", "eval", "results"),
    *("difficult", "map", "leaves", "test"),
)
_COMMENT = re.compile(r"""(?P<quoted>=\s*(?:"[^"]*"|'[^']*'))|(?:^|\s)[#;].*""")


class Listed(NamedTuple):
    """A picture's path as the list spells it, and where the picture was found."""

    name: str
    path: Path


class DataFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._settings: dict[str, Setting] = {}
        for number, raw in numbered_lines(path, MAX_DATA_FILE_MB):
            if line := _COMMENT.sub(r"\g<quoted>", raw):
                self._add(line, number)

    def _add(self, line: str, number: int) -> None:
        if "\0" in line:
            raise FileError(self.path, "is not UTF-8 text. Save it again as UTF-8.", number)
        key, equals, text = (part.strip() for part in line.partition("="))
        key, text = key.lower(), _unquoted(text)
        if not equals or not key:
            problem = f"{line[:40]!r} is not key=value, as the lines of a .data file are."
            raise FileError(self.path, problem, number)
        if key not in _KEYS:
            note = f"there is no key {key}, so it is ignored.{suggestion(key, _KEYS)}"
        elif not text:
            note = f"{key} has no value, so its default applies."
        elif key in self._settings:
            note = f"{key} is already set on line {self._settings[key].line}. The first wins."
        else:
            self._settings[key] = Setting(text, number)
            return
        tell(FileError(self.path, note, number))

    def __contains__(self, key: str) -> bool:
        return key in self._settings

    def error(self, key: str, problem: str) -> FileError:
        return FileError(self.path, problem, self._settings[key].line if key in self else None)

    def text(self, key: str, default: str) -> str:
        return self._settings[key].text if key in self else default

    def count(self, key: str, default: int) -> int:
        text = self.text(key, str(default))
        match = re.fullmatch(r"\+?0*([1-9][0-9]{0,8})(\.0*)?([#;].*)?", text)
        if key in self and not match:
            raise self.error(key, f"{key}={text[:40]} is not a whole number above 0.")
        return int(match[1]) if match else default

    def folder(self, key: str) -> Path:
        """For output, so always from the working folder. By default, it is named as its key."""
        return as_typed(self.text(key, key))

    def file(self, key: str) -> Path:
        names = (self._settings[key].text,) if key in self else _DEFAULTS.get(key, ())
        for name in names:
            if (path := locate(name, self.path)).is_file():
                return path
        if key not in self:
            raise self.error(key, f"has no {key}=, which this command needs.")
        places = f"the working folder ({Path.cwd()}) nor from this file's"
        raise self.error(key, f'{key} names "{names[0]}", which is found neither from {places}.')

    def names_file(self) -> Path:
        return self.file("labels" if "labels" in self and "names" not in self else "names")

    def pictures(self, key: str) -> list[Listed]:
        if key == "valid" and key not in self:
            tell(self.error(key, "has no valid=, so the training pictures are scored."))
            key = "train"
        file = self.file(key)
        pictures = read_list(file)
        if not any(exists(picture.path) for picture in pictures):
            problem = f'lists no picture that exists. The first is "{pictures[0].name[:200]}".'
            raise FileError(file, f"{problem} Paths start from the working folder.")
        return pictures

    def check_classes(self, classes: int, cfg: Path) -> None:
        if (stated := self.count("classes", classes)) != classes:
            problem = f"classes={stated}, but {cfg.name} has {classes}. Make them the same."
            raise self.error("classes", problem)


def read_list(file: Path) -> list[Listed]:
    """A missing picture stays in, to be reported when it is read."""
    lines = [(number, _unquoted(line)) for number, line in numbered_lines(file, MAX_LIST_MB)]
    if not lines:
        raise FileError(file, "lists no pictures.")
    for number, name in lines:
        if "\0" in name:
            raise FileError(file, "is not UTF-8 text. Save it again as UTF-8.", number)
    return [Listed(name, locate(name, file)) for _, name in lines]


def locate(name: str, named_in: Path) -> Path:
    """From the working folder as in Darknet; failing that, from the naming file's or its parent."""
    plain = as_typed(name)
    if exists(plain):
        return plain
    folder = named_in.parent.resolve()
    return next(filter(exists, (folder / plain, folder.parent / plain)), plain)


def as_typed(name: str) -> Path:
    """With either kind of slash. Its bytes are the file's name in any locale, as for Darknet."""
    path = Path(os.fsdecode(name.replace("\\", "/").encode(errors="surrogateescape")))
    return path.expanduser() if path.parts[:1] == ("~",) else path


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises if a name is too long.)


def _unquoted(text: str) -> str:
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] in "\"'" else text
