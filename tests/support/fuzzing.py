"""Ways to save a file that change nothing, and ways to damage one.

`DARKLOOM_FUZZ=50 pytest -k fuzz` tries fifty times as many files.
"""

import os
import re

from hypothesis import Phase, settings
from hypothesis import strategies as st

ODD_WORDS = [
    *("", "0", "-1", "-0", "0.5", "1e9", "1e308", "-1e308", "1e999", "1e-320", "nan", "inf"),
    *("9" * 30, "9" * 5000, "1,5", "1_0", "0x1", "٣", "²", "true", "null", "x" * 300, "é" * 200),
    *("\0", "\n", "\x85", "\ufeff", '"', "'", "#", ",", ";", "=", ":", "[", "{", "<", "&", "*a"),
    *("\\", "\\ud800", '"\\Uffffffff"', '"\\0.jpg"', "%00.jpg", ".jpg", "a.jpg", "b.txt", "~"),
]
odd_words = st.sampled_from(ODD_WORDS)


def tries(count):
    """The files are small already, and shrinking one takes minutes."""
    factor = int(os.environ.get("DARKLOOM_FUZZ", "1"))
    return settings(max_examples=count * factor, phases=[Phase.explicit, Phase.generate])


@st.composite
def resaved(draw, text):
    """The same text from another editor."""
    text = text.rstrip("\n") + draw(st.sampled_from(["", "\n", "\n\n\n", "\n \n"]))
    text = text.replace("\n", draw(st.sampled_from(["\n", "\r\n", "\r", "  \r\n"])))
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"]))
    return ("\ufeff" * encoding.startswith("utf-16") + text).encode(encoding)


@st.composite
def with_other_words(draw, text):
    words = re.split(r"([\w.]+)", text)
    for _ in range(draw(st.integers(1, 3))):
        words[draw(st.integers(0, len(words) - 1))] = draw(odd_words | st.sampled_from(words))
    return "".join(words).encode()


@st.composite
def with_other_bytes(draw, data):
    """Cut short, or with a stretch overwritten, lost or repeated."""
    start = draw(st.integers(0, len(data)))
    stop = start + draw(st.integers(0, 8) | st.integers(0, len(data)))
    filling = draw(st.binary(max_size=8) | st.just(data[start:stop] * 2) | st.just(b"\xff" * 4))
    if draw(st.booleans()):
        stop = start + len(filling)
    return data[:start] + filling + data[stop:]


def damaged(text):
    return with_other_words(text) | with_other_bytes(text.encode())


_leaves = st.none() | st.booleans() | st.integers() | st.floats() | odd_words
_json_values = st.recursive(
    _leaves,
    lambda it: st.lists(it, max_size=5) | st.dictionaries(odd_words, it, max_size=2),
    max_leaves=6,
)


@st.composite
def with_another_value(draw, value, keys):
    """JSON in which one value, at any depth, is replaced, or has one of `keys` added."""
    if not value or not isinstance(value, list | dict) or draw(st.integers(0, 7)) == 7:
        return draw(_json_values)
    value = value.copy()
    if isinstance(value, dict) and draw(st.integers(0, 3)) == 3:
        return value | {draw(st.sampled_from(keys)): draw(_json_values)}
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value[key] = draw(with_another_value(value[key], keys))
    return value
