"""Files that ship with Darkloom."""
