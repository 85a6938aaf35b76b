"""Keys that several pages speak of, as this system names them."""

import sys

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QKeySequence

CLASS_KEYS = "1234567890"
_SAME_AS = {"Return": "Enter", "Backspace": "Del", "PgDown": "PgDn", "=": "+"}


def key_name(event: QKeyEvent) -> str:
    """Such as `W` or `Ctrl+0`. Shift is left out: some keyboards need it for digits and `?`."""
    if event.text() in ("[", "]"):
        return event.text()  # Many keyboards need AltGr for these, which may come as Ctrl+Alt.
    name = QKeySequence(event.key()).toString()
    name = _SAME_AS.get(name, name)
    modifier = Qt.KeyboardModifier
    held = (("Ctrl+", modifier.ControlModifier), ("Alt+", modifier.AltModifier))
    return "".join(prefix for prefix, key in held if event.modifiers() & key) + name


def native_keys(words: str) -> str:
    """For our own words, never a user's. On a Mac, Qt's Ctrl is the Command key."""
    return words.replace("Ctrl+", "⌘") if sys.platform == "darwin" else words


UNDO_HINT = native_keys("Ctrl+Z undoes it.")
