"""Darknet's file formats, as plain records."""
