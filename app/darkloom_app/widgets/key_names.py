"""Keys that several pages speak of, as this system names them."""

import sys

CLASS_KEYS = "1234567890"


def native_keys(words: str) -> str:
    """For our own words, never a user's. On a Mac, Qt's Ctrl is the Command key."""
    return words.replace("Ctrl+", "⌘") if sys.platform == "darwin" else words


UNDO_HINT = native_keys("Ctrl+Z undoes it.")
