"""Boxes and classes that a model suggests while the user labels."""
