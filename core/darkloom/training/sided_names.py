"""What the names of classes say about flipping their pictures."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from darkloom.grouping import grouped


def _pairs(text: str) -> dict[str, str]:
    """Both ways round."""
    pairs = [pair.split("/") for pair in text.split()]
    return {word: other for a, b in pairs for word, other in ((a, b), (b, a))}


_SIDES = _pairs(
    "left/right leftward/rightward leftwards/rightwards lefthand/righthand "
    "clockwise/counterclockwise "
    "links/rechts linke/rechte linker/rechter linkes/rechtes linken/rechten "
    "gauche/droite izquierda/derecha izquierdo/derecho esquerda/direita esquerdo/direito "
    "sinistra/destra sinistro/destro vanster/hoger venstre/hojre vasen/oikea "
    "lewy/prawy lewa/prawa lewo/prawo kiri/kanan "
    "лево/право влево/вправо налево/направо левыи/правыи левая/правая левое/правое "
    "左/右 왼쪽/오른쪽 يسار/يمين"
)
_SHORT_SIDES = _pairs("l/r lh/rh cw/ccw sol/sag sx/dx")
"""Sided only in a pair of classes: alone, they may mean anything."""
_PERHAPS_SIDES = _pairs(
    "east/west northeast/northwest southeast/southwest ne/nw se/sw eastbound/westbound "
    "port/starboard nearside/offside driver/passenger forehand/backhand slash/backslash "
    "fl/fr rl/rr lf/rf tl/tr bl/br ul/ur ll/lr lt/rt od/os"
)
"""A pair of these is changed by a flip, but perhaps not into each other."""
_SPELLINGS = (
    (r"\b(anti|counter) ?clock ?wise\b", "counterclockwise"),
    (r"\bclock wise\b", "clockwise"),
    (r"\bacw\b", "ccw"),
    (r"\bdroit\b", "droite"),
)
_GLUED = re.compile("left|right|links|rechts")

_NUMBERS = "zero|one|two|three|four|five|six|seven|eight|nine|ten"
_KINDS = "digit|letter|char|character|number|num|numeral|capital|upper|lower|uppercase|lowercase"
_WRITING = re.compile(
    rf"\d+( \d+)*( km ?h| mph| kph)?|({_KINDS}) (\w|\d+|{_NUMBERS})|\w ({_KINDS})|{_NUMBERS}"
    r"|.*\b(speed|limit)\b.* \d+.*|\w+ of (clubs|diamonds|hearts|spades)|(10|[2-9]) [cdhs]"
)


def partners(names: Sequence[str]) -> list[int | None]:
    """For each class, the one that a flip makes of it. None if it is sided and has no partner."""
    spelt = [_words(name) for name in names]
    numbers = grouped(("".join(words), number) for number, words in enumerate(spelt))

    def named(words: list[str], others: list[list[str]]) -> set[int]:
        return {n for other in others if other != words for n in numbers.get("".join(other), ())}

    def partner(number: int, words: list[str]) -> int | None:
        if found := named(words, list(_flipped(words))):
            return found.pop() if len(found) == 1 else None
        is_sided = sorted(_swapped(words, _SIDES)) != sorted(words)
        return None if is_sided or named(words, [_swapped(words, _PERHAPS_SIDES)]) else number

    found = [partner(number, words) for number, words in enumerate(spelt)]
    return [it if it is not None and found[it] == n else None for n, it in enumerate(found)]


def writing(names: Sequence[str]) -> list[int]:
    """The classes that are letters, digits or the like."""
    return [
        number
        for number, name in enumerate(names)
        if _is_glyph(name) or _WRITING.fullmatch(" ".join(_words(name)))
    ]


def _is_glyph(name: str) -> bool:
    """One ideograph is a whole word."""
    if len(name) != 1:
        return False
    is_word = unicodedata.category(name) == "Lo" and unicodedata.east_asian_width(name) == "W"
    return bool(unicodedata.mirrored(name)) or name in "/\\" or (name.isalnum() and not is_word)


def _words(name: str) -> list[str]:
    """In lower case and without accents. An arrow or an emoji is spelt out."""
    name = re.sub(
        r"[←-⯿\U0001f300-\U0001faff]", lambda it: f" {unicodedata.name(it[0], '')} ", name
    )
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    letters = (it for it in unicodedata.normalize("NFKD", name) if not unicodedata.combining(it))
    name = unicodedata.normalize("NFC", "".join(letters)).lower().replace("ø", "o")
    name = " ".join(re.findall(r"[左右上下]|\d+|[^\W\d_左右上下]+", name))
    for pattern, spelling in _SPELLINGS:
        name = re.sub(pattern, spelling, name)
    return name.split()


def _flipped(words: list[str]) -> Iterator[list[str]]:
    """What a partner may be called."""
    yield _swapped(words, _SIDES)
    yield _swapped(words, _SIDES | _SHORT_SIDES)
    yield [_GLUED.sub(lambda it: _SIDES[it[0]], word) for word in words]


def _swapped(words: list[str], pairs: dict[str, str]) -> list[str]:
    return [pairs.get(word, word) for word in words]
