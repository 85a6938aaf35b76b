"""Bringing up Qt and a window, or saying why that cannot be done here."""
