"""Numbers, lines, JSON and XML as label files hold them, with errors that name the line."""

import math
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

import msgspec
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from darkloom.datasets.formats.nesting import MAX_NESTING, TOO_DEEP, is_too_deep
from darkloom.errors import FileError, UnknownEncoding
from darkloom.files import decode_text, read_bytes, read_text

MAX_DATA_FILE_MB = 1
MAX_LABEL_FILE_MB = 20
MAX_LIST_MB = 200
MAX_JSON_MB = 2_000

_XML_DECLARATION = re.compile(rb"""\s*<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)""", re.IGNORECASE)
_NO_NUMBER = re.compile(rb"(?:NaN|nan|Infinity|inf)\s*[,\]}]")
_STRING_OR_NO_NUMBER = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|-?(?:NaN|nan|Infinity|inf)')
_PLAIN_SIGNS = str.maketrans("\u2212\uff0d\uff0b\uff0e\uff0c", "--+.,")
"""The minus sign, and the full-width signs of East Asian keyboards."""
_WIDE_XML = {b"<\0": "utf-16-le", b"\0<": "utf-16-be"}

Content = TypeVar("Content")


def numbered_lines(path: Path, limit_mb: int, encoding: str | None = None) -> list[tuple[int, str]]:
    """Stripped, and without blank lines and comments."""
    text = read_text(path, limit_mb, encoding=encoding)
    lines = (line.strip() for line in re.split(r"\r\n?|\n", text))
    return [(n, line) for n, line in enumerate(lines, 1) if line and not line.startswith("# ")]


def parse_number(value: object) -> float:
    """With a decimal point or comma. Raises ValueError, also for 1,234, which could be either."""
    if type(value) is float and math.isfinite(value):
        return value
    text = str(value).strip()
    if not text.isascii():
        text = text.translate(_PLAIN_SIGNS)
    if "_" in text or ("," in text and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text)):
        raise ValueError(text)
    if not math.isfinite(number := float(text.replace(",", "."))):
        raise ValueError(text)
    return number


def parse_score(value: object) -> float | None:
    """None for anything but a number or a percentage, as a person's label has no score."""
    if value is None or isinstance(value, bool):
        return None
    text = str(value).strip()
    with suppress(ValueError):
        return parse_number(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    return None


def is_true(value: object) -> bool:
    return str(value).strip().lower() in ("1", "1.0", "true", "yes")


def as_text(value: object) -> str:
    """A name from JSON, where it may have been written as a number. Empty if it is no name."""
    return str(value).strip() if isinstance(value, str | int | float) else ""


def as_keyword(value: object) -> str:
    """Equal for `rect`, `Rect.` and the same in full-width letters."""
    return unicodedata.normalize("NFKC", as_text(value)).casefold().rstrip(".")


def as_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def read_json(
    file: Path, layout: type[Content], title: str, encoding: str | None = None
) -> Content:
    """Decoding skips all that `layout` does not name."""
    data = _without_nan(read_text(file, MAX_JSON_MB, encoding=encoding).encode())
    if is_too_deep(data):
        raise FileError(file, TOO_DEEP)
    try:
        return msgspec.json.decode(data, type=layout)
    except msgspec.ValidationError as error:
        raise FileError(file, f"is not laid out as {title}: {error}.") from error
    except msgspec.DecodeError as error:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        line = data.count(b"\n", 0, int(offset[1])) + 1 if offset else None
        raise FileError(file, f"is not valid JSON: {error}.", line) from error


def parse_json(cell: str, layout: type[Content]) -> Content:
    """For JSON inside a table. Raises ValueError."""
    if is_too_deep(data := _without_nan(cell.replace("\xa0", " ").encode())):
        raise ValueError(TOO_DEEP)
    try:
        return msgspec.json.decode(data, type=layout)
    except msgspec.DecodeError as error:
        raise ValueError(error) from error


def _without_nan(data: bytes) -> bytes:
    """Python writes NaN and Infinity, which JSON lacks. As null, each spoils only its own item."""
    if not _NO_NUMBER.search(data):
        return data
    return _STRING_OR_NO_NUMBER.sub(lambda match: match[1] or b"null", data)


class XmlFile(TreeBuilder):
    """Names of tags and attributes are in lower case, and without their namespace."""

    def __init__(self, file: Path, limit_mb: int, encoding: str | None = None) -> None:
        super().__init__()
        self.lines: dict[Element, int] = {}
        text = re.sub(r"\r\n?", "\n", _xml_text(file, limit_mb, encoding))
        self._blank_lines = text.count("\n", 0, len(text) - len(text.lstrip()))
        self._file, self._depth = file, 0
        self._parser: Any = XMLParser(target=self)
        self._parser.parser.AttlistDeclHandler = self._refuse_defaults
        try:
            self._parser.feed(text.lstrip())
            self.root: Element = self._parser.close()
        except ParseError as error:
            problem = f"is not valid XML ({str(error).partition(':')[0]})."
            raise FileError(file, problem, error.position[0] + self._blank_lines) from error
        except DefusedXmlException as error:
            raise FileError(file, "declares XML entities, which are not read.") from error

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        plain = {_plain(name): value for name, value in attributes.items()}
        element = super().start(_plain(tag), plain)
        self.lines[element] = self._parser.parser.CurrentLineNumber + self._blank_lines
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise FileError(self._file, TOO_DEEP, self.lines[element])
        return element

    def _refuse_defaults(self, *_: object) -> None:
        """Like entities, they let a short file stand for a huge one."""
        raise FileError(self._file, "declares XML attributes, which are not read.")

    def end(self, tag: str, /) -> Element:
        self._depth -= 1
        return super().end(tag)


def _xml_text(file: Path, limit_mb: int, encoding: str | None) -> str:
    """Expat would heed the declaration itself, but knows no multi-byte encoding such as GBK."""
    data = read_bytes(file, limit_mb)
    if declared := _WIDE_XML.get(data[:2]) or _declared_encoding(data):
        with suppress(LookupError, UnknownEncoding):  # Then it is no better than none.
            return decode_text(file, data, encoding=declared)
    return decode_text(file, data, encoding=encoding)


def _declared_encoding(data: bytes) -> str | None:
    """.NET declares UTF-16 in files that it saves as UTF-8."""
    name = match[1].decode().lower() if (match := _XML_DECLARATION.match(data)) else ""
    if name.startswith(("utf", "ucs")):
        return None
    name = name.removeprefix("x-").removesuffix("-i")  # As Java and browsers spell some.
    return {"windows-31j": "cp932"}.get(name, name.replace("windows-", "cp"))


def _plain(name: str) -> str:
    return name.rpartition("}")[2].lower()
