"""Labelled pictures as plain records, and the formats they travel in."""
