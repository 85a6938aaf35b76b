"""Boxes that a model suggests while the user labels."""
