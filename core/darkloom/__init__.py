"""Darkloom's engine."""
