"""Boxes, pictures and video."""
