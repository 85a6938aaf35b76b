"""The Label page: the box editor."""
