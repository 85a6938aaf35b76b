"""Finding the system's fonts for a text in any script. Pillow draws with one font at a time."""

import os
import sys
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TypeAlias, cast

from PIL import features
from PIL.ImageFont import FreeTypeFont, Layout, load_default

FontFile: TypeAlias = Path | None
"""None is the font that comes with Pillow, which has little more than ASCII."""

_PREFERRED = (
    *("dejavusans", "segoeui", "arial unicode", "notosans-regular"),
    *("notosanscjk-regular", "msyh", "yugothm", "malgun", "hiragino sans gb", "applesdgothicneo"),
)
_STYLES = ("bold", "italic", "oblique", "light", "thin", "black", "serif", "mono", "condensed")
_NOT_A_CHARACTER = "\U0010ffff"
_JOINERS = "\u200c\u200d"
_VIRAMA = 9
"""The combining class of the sign that fuses two consonants in the scripts of India."""


class TextRun(NamedTuple):
    """Text of one font and one direction."""

    text: str
    font: FreeTypeFont


def legible(text: str) -> str:
    """Without the characters that cannot be drawn, for which a font would draw boxes."""
    return tidied("".join(it for it in _clusters(tidied(text)) if _files_for(it)))


def tidied(text: str) -> str:
    """On one line, and without the characters that have no shape."""
    visible = "".join(it for it in text if it.isspace() or not _is_invisible(it))
    return unicodedata.normalize("NFC", " ".join(visible.split()))


def text_runs(text: str, height: int) -> list[TextRun]:
    """From left to right."""
    found = []
    for (file, _), pieces in groupby(_pieces(legible(text)), lambda piece: piece[1]):
        joined, font = "".join(piece for piece, _ in pieces), _font(file, height)
        # The last space is a run of its own, or text from the right would have it on its left.
        found += [TextRun(joined.rstrip(), font), *[TextRun(" ", font)] * joined.endswith(" ")]
    return found


def _pieces(text: str) -> Iterator[tuple[str, tuple[FontFile, bool]]]:
    """A word has one font if any has all of it. A space goes with the word before."""
    words = text.split()
    for count, word in enumerate(words, 1):
        for piece in [word] if _files_for(word) else _clusters(word):
            style = _files_for(piece)[0], any(map(_is_right_to_left, piece))
            yield piece, style
        if count < len(words):
            yield " ", style


def _clusters(text: str) -> list[str]:
    """Each character, with the marks that sit on it."""
    clusters: list[str] = []
    for character in text:
        if clusters and (unicodedata.category(character)[0] == "M" or character in _JOINERS):
            clusters[-1] += character
        else:
            clusters.append(character)
    return clusters


@lru_cache(maxsize=2**14)
def _files_for(text: str) -> tuple[FontFile, ...]:
    """The best font that has every glyph, or none."""
    if not _can_shape() and any(map(_needs_shaping, text)):
        return ()
    wanted = set(text) - set(f" {_JOINERS}")
    return next(((file,) for file in (*_system_fonts(), None) if _has_glyphs(file, wanted)), ())


def _has_glyphs(file: FontFile, characters: set[str]) -> bool:
    try:
        font = FreeTypeFont(file, 16, layout_engine=Layout.BASIC) if file else _font(None, 16)
        missing, *glyphs = (bytes(font.getmask(it)) for it in (_NOT_A_CHARACTER, *characters))
    except (OSError, ValueError):  # It is damaged, or a bitmap font of another size.
        return False
    return all(glyph != missing and any(glyph) for glyph in glyphs)


@lru_cache(maxsize=64)
def _font(file: FontFile, height: int) -> FreeTypeFont:
    return FreeTypeFont(file, height) if file else cast(FreeTypeFont, load_default(height))


@cache
def _system_fonts() -> list[Path]:
    """The plainest first. macOS's last resort has a box for every character."""
    files = (file for folder in _font_folders() for file in folder.rglob("*.[oOtT][tT][cCfF]"))
    return sorted((file for file in files if file.stem != "LastResort"), key=_rank)


def _rank(file: Path) -> tuple[int, int, Path]:
    name = file.stem.lower()
    place = _PREFERRED.index(name) if name in _PREFERRED else len(_PREFERRED)
    return place, sum(style in name for style in _STYLES), file


def _font_folders() -> list[Path]:
    if sys.platform == "win32":
        places = [r"%WINDIR%\Fonts", r"%LOCALAPPDATA%\Microsoft\Windows\Fonts"]
        return [Path(os.path.expandvars(place)) for place in places]
    if sys.platform == "darwin":
        places = ["/System/Library/Fonts", "/Library/Fonts", "~/Library/Fonts"]
    else:
        own = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
        shared = os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share"
        places = ["~/.fonts", *(f"{it}/fonts" for it in (own, *shared.split(":")) if it)]
    return [Path(os.path.expanduser(place)) for place in places]  # noqa: PTH111 It never raises.


def _can_shape() -> bool:
    """Pillow can if the system has FriBiDi."""
    return bool(features.check_feature("raqm"))


def _needs_shaping(character: str) -> bool:
    """Drawn glyph by glyph from the left, such text would be backwards or misspelt."""
    is_fused = unicodedata.combining(character) == _VIRAMA
    return _is_right_to_left(character) or is_fused or unicodedata.category(character) == "Mc"


def _is_right_to_left(character: str) -> bool:
    return unicodedata.bidirectional(character) in ("R", "AL")


def _is_invisible(character: str) -> bool:
    if character in _JOINERS:
        return not _can_shape()
    is_selector = "VARIATION SELECTOR" in unicodedata.name(character, "")
    return is_selector or unicodedata.category(character) in ("Cc", "Cf")
