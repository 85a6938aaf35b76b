"""The encodings that a user may name for text that does not declare its own."""

import codecs
import re

from darkloom.errors import DarkloomError
from darkloom.files import is_wide

COMMON_ENCODINGS = {
    "cp1252": "Western European",
    "gb18030": "Chinese, simplified",
    "cp950": "Chinese, traditional",
    "cp932": "Japanese",
    "cp949": "Korean",
    "cp1251": "Cyrillic",
    "cp1250": "Central European",
    "cp1254": "Turkish",
    "cp1253": "Greek",
    "cp1256": "Arabic",
    "cp1255": "Hebrew",
    "cp1257": "Baltic",
    "cp1258": "Vietnamese",
    "cp874": "Thai",
    "cp850": "Western European, in zips",
    "cp437": "American, in zips",
    "cp852": "Central European, in zips",
    "cp857": "Turkish, in zips",
    "cp866": "Cyrillic, in zips",
    "mac_roman": "Western European, Mac",
    "euc_jp": "Japanese, Unix",
    "koi8_r": "Cyrillic, Unix",
    "utf-16-le": "Unicode",
    "utf-16-be": "Unicode, big-endian",
}
EXAMPLES = "cp1252, gbk, big5, shift_jis, cp949 or cp1251"
_BEFORE, _AFTER = 20, 40


def checked_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError) as error:
        raise DarkloomError(f'There is no encoding "{name}". Try {EXAMPLES}.') from error
    return name


def preview(sample: bytes, encoding: str) -> str | None:
    """The text around the first character that is not ASCII. None if it is not in `encoding`."""
    if is_wide(encoding) != (b"\0" in sample):
        return None
    start = 0 if is_wide(encoding) else next((i for i, byte in enumerate(sample) if byte > 127), 0)
    start = max(start - _BEFORE, sample.rfind(b"\n", 0, start) + 1)
    try:  # The sample may end in the middle of a character.
        text = codecs.getincrementaldecoder(encoding)().decode(sample[start:])
    except UnicodeError:
        return None
    return re.sub(r"\s+", " ", text)[: _BEFORE + _AFTER].strip()
