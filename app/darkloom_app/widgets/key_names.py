"""Keys as this system names them."""

import sys


def native_keys(words: str) -> str:
    """For our own words, never a user's. On a Mac, Qt's Ctrl is the Command key."""
    return words.replace("Ctrl+", "⌘") if sys.platform == "darwin" else words
